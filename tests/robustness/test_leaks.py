"""A million calls leave no object, reference or memory behind."""

import os

from processes import linux_only, run

# AddressSanitizer would hold freed memory back.
_NO_QUARANTINE = (
    os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
)
_PROGRAM = """
import gc, os, sys, numpy as np, xtensor as xt
from xtensor.autograd import variable

x, host, w = xt.ones((2, 3)), np.ones(3), variable([1.0, 2.0])
deep, row, key = xt.ones((1,) * 9), x[0], xt.asarray([1, 0])

def failing(function, *args):
    def attempt():
        try:
            function(*args)
        except (TypeError, ValueError, IndexError, MemoryError, BufferError):
            return
        raise AssertionError(function)
    return attempt

operations = [
    lambda: x + 1.5, lambda: x[::-1], lambda: x.T, lambda: x.__imul__(1), lambda: xt.sum(x),
    lambda: x[0, 0].item(), lambda: deep * deep, lambda: x @ row, lambda: x[key],
    lambda: memoryview(x), lambda: xt.zeros(3), lambda: x < row,
]
exchanges = [x.__dlpack__, lambda: np.from_dlpack(x), lambda: xt.from_dlpack(host), x.__array__]
failures = [
    failing(xt.add, x, key), failing(x.__getitem__, key + 5), failing(xt.empty, 2**60),
    failing(xt.reshape, deep, (2,) * 9), failing(xt.concat, [x, row]), failing(w.__dlpack__),
]
calls = operations * 15 + exchanges * 3 + failures + [lambda: xt.sum(w * w).backward(), x.tolist]

def measure(count):
    for _ in range(count // len(calls)):
        for call in calls:
            call()
    resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
    held = x, host, w, deep, row, key, x.dtype, x.device, xt.Array, None
    return resident, sys.getallocatedblocks(), sum(map(sys.getrefcount, held))

gc.disable()
before = measure(20_000)
print(*[after - first for after, first in zip(measure(1_000_000), before)])
"""


@linux_only
def test_a_million_operations_exports_and_failures_leak_nothing():
    resident, objects, references = map(int, run(_PROGRAM, ASAN_OPTIONS=_NO_QUARANTINE).split())
    # The rarest calls run 5,000 times each.
    assert resident < 2**18 and objects < 500 and abs(references) < 500


@linux_only
def test_the_plans_of_ffts_are_bounded_and_empty_cache_frees_them():
    program = """
        import os
        import xtensor as xt

        def resident_mib():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

        xt.set_cache_limit(0)
        before = resident_mib()
        for prime in 1_000_003, 1_000_033, 1_000_037, 1_000_039, 1_000_081:  # 50 MB of plan each
            xt.fft.fft(xt.ones(prime))
        kept = resident_mib()
        xt.empty_cache()
        print(kept - before, resident_mib() - before)
    """
    # Nothing else may stay in memory: neither malloc's freed blocks, nor the compiler of `fuse`.
    printed = run(
        program, ASAN_OPTIONS=_NO_QUARANTINE, MALLOC_MMAP_THRESHOLD_="131072", XTENSOR_FUSE="0"
    )
    kept, left = map(int, printed.split())
    assert 48 < kept < 176 and left < 48
