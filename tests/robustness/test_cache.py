"""How much freed memory is kept, and what tells the limit."""

import resource

import pytest
from processes import linux_only, run

import xtensor as xt
from xtensor._cpu.resources import cgroup_memory_limits

MIB = 2**20


@pytest.fixture(autouse=True)
def _a_fresh_cache():
    limit = xt.memory_stats().cache_limit
    xt.set_cache_limit(1024 * MIB)
    xt.empty_cache()
    yield
    xt.set_cache_limit(limit)
    xt.empty_cache()


def block(nbytes):
    return xt.empty(nbytes, dtype=xt.uint8)


def kept():
    """What is cached, beyond the share of the arrays that other tests have left alive."""
    stats = xt.memory_stats()
    return stats.cached - stats.allocated


def test_the_stats_follow_a_block():
    before = xt.memory_stats()
    x = block(4 * MIB)
    assert xt.memory_stats()[:2] == (before.allocated + 4 * MIB, 0)
    del x
    assert xt.memory_stats() == (before.allocated, 4 * MIB, before.peak + 4 * MIB, 1024 * MIB)
    xt.empty_cache()
    assert xt.memory_stats() == before


def test_an_array_that_grows_leaves_little_behind():
    for _ in range(2):
        for step in range(1, 401):
            x = block(step * 36 * MIB // 400)
            assert kept() <= 32 * MIB
        del x


def test_what_was_used_once_goes_back():
    blocks = [block(16 * MIB) for _ in range(40)]
    del blocks
    assert kept() <= 32 * MIB


@pytest.mark.parametrize("sizes", [[256], [64, 64, 64], [96, 40, 4, 80, 1]], ids=str)
@pytest.mark.parametrize("together", [True, False])
def test_a_loop_finds_its_temporaries_cached(sizes, together):
    def one_round():
        held, found = [], []
        for size in sizes:
            cached = xt.memory_stats().cached
            held.append(block(size * MIB))
            found.append(xt.memory_stats().cached == cached - size * MIB)
            if not together:
                held.clear()
        return all(found)

    rounds = [one_round() for _ in range(200)]
    assert all(rounds[2:])


def test_a_loop_gives_up_its_blocks_once_the_work_is_smaller():
    for _ in range(5):
        block(256 * MIB)
    assert xt.memory_stats().cached == 256 * MIB
    before = xt.memory_stats().allocated
    for _ in range(100 * (256 + before // MIB)):
        block(MIB)
    assert xt.memory_stats().cached <= 36 * MIB + 4 * before


@pytest.mark.parametrize("limit", [0, 1000, 20 * MIB])
def test_the_limit_holds_at_once_and_in_loops(limit):
    block(24 * MIB)
    xt.set_cache_limit(limit)
    for size in [8, 8 * MIB, 16 * MIB, 24 * MIB] * 5:
        assert xt.memory_stats().cached <= limit
        block(size)


def test_bad_limits_change_nothing():
    with pytest.raises(ValueError, match="negative"):
        xt.set_cache_limit(-1)
    with pytest.raises(TypeError):
        xt.set_cache_limit(1.5)
    assert xt.memory_stats().cache_limit == 1024 * MIB


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def test_cgroup_limits_of_both_versions(tmp_path):
    files = {
        "pod/memory.max": 900,
        "pod/job/memory.max": "max",
        "pod/job/memory.high": 700,
        "other/memory.max": 5,
        "memory/box/memory.limit_in_bytes": 300,
        "memory/other/memory.limit_in_bytes": 6,
    }
    write(tmp_path, files)
    assert list(cgroup_memory_limits(str(tmp_path), ["0::/pod/job"])) == [900, 700]
    assert list(cgroup_memory_limits(str(tmp_path), ["4:memory:/box/a:b", "1:cpu:/other"])) == [300]
    assert list(cgroup_memory_limits(str(tmp_path), ["0::/"])) == []


def test_the_cache_and_the_arrays_together_stay_within_a_cgroups_limit(tmp_path):
    write(tmp_path, {"cgroup": "0::/job", "job/memory.max": 512 * MIB})
    program = f"""
        import xtensor as xt
        from xtensor._cpu import resources
        resources._CGROUPS, resources._MEMBERSHIPS = "{tmp_path}", "{tmp_path}/cgroup"
        resources.limit_the_cache()
        print(xt.memory_stats().cache_limit >> 20)
        for _ in range(5):
            [xt.empty(2**20) for _ in range(12)]
        print(xt.memory_stats().cached >> 20)
        held = xt.empty(480 << 20, dtype=xt.uint8)
        print(xt.memory_stats().cached >> 20)
    """
    assert run(program).split() == ["64", "64", "16"]


_CAP = f"""
import resource, numpy as np, xtensor as xt
xt.set_num_threads(1)
def leave(mebibytes):
    used = int(open("/proc/self/statm").read().split()[0]) * {resource.getpagesize()}
    resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), -1))
"""


@linux_only
def test_numpys_blas_has_room_after_an_array_has_grown():
    program = f"""{_CAP}
leave(160)
x, row = xt.zeros(0), xt.ones(11_800)
for _ in range(400):
    x = xt.concat([x, row])
print((np.ones((500, 500)) @ np.ones((500, 500)))[0, 0])
"""
    assert run(program) == "500.0"


@linux_only
def test_a_factorisation_takes_the_caches_room_or_raises():
    program = f"""{_CAP}
x = 2 * xt.eye(300)
leave(8)
try:
    xt.linalg.inv(x)
except MemoryError:
    print("refused")
leave(1000)
for _ in range(3):
    xt.empty(100 << 20, dtype=xt.uint8)
leave(8)
print(xt.linalg.inv(x)[0, 0])
"""
    assert run(program).split() == ["refused", "0.5"]
