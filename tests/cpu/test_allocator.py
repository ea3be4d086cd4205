"""The allocator's blocks, and requests that it cannot meet."""

import numpy as np
import pytest
from processes import linux_only, run

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.mark.parametrize("size", [1, 1000, 3_000_000])
def test_blocks_are_aligned_reused_and_cleared(size):
    address = xt.ones(size).data_ptr
    again = xt.zeros(size)
    assert address % 64 == 0 and again.data_ptr == address
    assert not xt.any(again)


@linux_only
def test_the_cache_gives_way_before_memory_runs_out():
    assert "cannot allocate 2147483648 bytes on device cpu\n6.0" in run("""
        import resource, xtensor as xt
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
        for mebibytes in range(100, 220, 20):
            xt.empty(mebibytes << 20, dtype=xt.uint8)
        xt.fft.rfft(xt.ones(2**21))
        try:
            xt.empty(2**28)
        except MemoryError as error:
            print(error)
        print(xt.sum(xt.ones(6)))
    """)


def test_huge_broadcasts_fail_at_once():
    with pytest.raises(ValueError, match="too big"):
        xt.broadcast_to(xt.ones((), dtype=xt.int8), 2**63 - 1)
    huge = xt.broadcast_to(xt.ones((), dtype=xt.int64), 2**50)
    with pytest.raises(MemoryError):
        huge**huge
    with pytest.raises(MemoryError):
        xt.ones(3)[xt.broadcast_to(xt.ones((), dtype=xt.uint64), 2**50)]
    with pytest.raises(ValueError, match="3 != 4"):
        xt.broadcast_to(xt.ones((), dtype=xt.int8), (2**40, 3)) @ xt.ones((4, 4))


@pytest.mark.parametrize("size", [2**22 - 1, 2**22, 2**22 + 1, 9 * 2**20 + 4099, 20 * 2**20])
def test_zeros_from_a_large_block_that_was_hardly_written(size):
    """Such a block gives its pages back, and only a few of them are looked at to tell."""
    for places in ([], [0, 8, 4095], [4096, 2**21 - 1], [2**21], [size // 2], [size - 1]):
        xt.empty_cache()
        used = np.asarray(xt.empty(size, dtype=xt.uint8))
        used[places] = 255
        address = used.ctypes.data
        del used
        again = np.asarray(xt.zeros(size, dtype=xt.uint8))
        assert again.ctypes.data == address and not again.any(), places
        del again
