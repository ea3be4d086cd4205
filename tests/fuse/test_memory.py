"""What `fuse` stores and keeps alive, and what it does when memory runs out."""

import os

import pytest
from arrays import threads
from fusing import run_fused
from processes import linux_only

import xtensor as xt
from xtensor import autograd

pytestmark = pytest.mark.usefixtures("on_the_cpu")

MEBIBYTE = 2**20


def peak_of(function, *args):
    """The most that is allocated during a fused call, beyond what was before."""
    xt.empty_cache()
    before = xt.memory_stats().allocated
    result = xt.fuse(function)(*args)
    return xt.memory_stats().peak - before, result


@pytest.fixture
def x():
    return xt.linspace(0, 1, 2**20).reshape(1024, 1024).copy()


REDUCED = {
    "sum": lambda x: xt.sum(xt.exp(x) * x + 1),
    "columns": lambda x: xt.max(x.reshape(-1, 256) * 2 - 1, axis=0),
    "rows": lambda x: xt.mean(abs(x - x[0]), axis=1),
    "position": lambda x: xt.argmin((x - 0.3) ** 2),
    "variance": lambda x: xt.var(xt.sqrt(x), axis=1),
    "count": lambda x: xt.sum((x > 0.2) & (x < 0.6)),
    "transposed": lambda x: xt.sum((x * x).T, axis=0),
    "stencil": lambda x: xt.sum(abs(x[1:, 1:] - x[:-1, :-1])),
    "outer product": lambda x: xt.min((x[0, :, None] - x[1]) ** 2, axis=1),
    "cast": lambda x: xt.linalg.vector_norm(x.astype(xt.float32) + 1),
}


@pytest.mark.parametrize("function", REDUCED.values(), ids=REDUCED)
def test_a_chain_that_ends_in_a_reduction_allocates_nothing_of_its_inputs_size(function):
    x = xt.linspace(0, 1, 2**22).reshape(2048, 2048)
    with threads(1):  # each has some scratch
        peak, result = peak_of(function, x)
    assert peak < x.size / 2 and xt.all(result == function(x))


def test_only_the_result_of_a_chain_is_stored(x):
    def chain(x):
        kept_for_a_while = [xt.sin(x) * k for k in range(10)]
        return xt.where(x > 0.5, sum(kept_for_a_while), xt.zeros_like(x))

    peak, result = peak_of(chain, x)
    assert x.nbytes <= peak < x.nbytes + MEBIBYTE and xt.all(result == chain(x))


def test_an_update_in_place_stores_nothing_else(x):
    expected = x + (2 * x - xt.cos(x))
    peak, _ = peak_of(lambda: x.__iadd__(2 * x - xt.cos(x)))
    assert peak < MEBIBYTE and xt.all(x == expected)


def test_work_that_nothing_refers_to_is_dropped(x):
    def wasted(x):
        y = xt.exp(x)
        y[1:] += xt.sum(y * 2, axis=0)

    groups = xt.fuse.report().groups
    assert peak_of(wasted, x) == (0, None) and xt.fuse.report().groups == groups


def test_a_long_loop_holds_a_few_arrays(x):
    def smooth(x):
        for _ in range(60):
            y = x.copy()
            y[1:-1] = (x[:-2] + x[2:]) / 2
            x = y
        return x

    assert peak_of(smooth, x)[0] < 4 * x.nbytes


def test_inputs_are_freed_with_the_work_on_them():
    before = xt.memory_stats().allocated
    with xt.fuse():
        w = autograd.variable(xt.arange(2**18, dtype=xt.float64))
        xt.sum(xt.tanh(w * 2)[1:] * w[:-1]).backward()
        del w
    assert xt.memory_stats().allocated == before


_MEASURED = """
xt._native.set_loop_loader(lambda description: 0)

def growth(step, count):
    def high_water():
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
    for k in range(count // 20):
        step(k)
    before = high_water()
    for k in range(count):
        step(k)
    return high_water() - before
"""


def mebibytes_grown(program, mode):
    # AddressSanitizer would hold freed memory back.
    no_quarantine = ":quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
    options = os.environ.get("ASAN_OPTIONS", "") + no_quarantine
    return int(run_fused(_MEASURED, program, mode=mode, ASAN_OPTIONS=options))


@linux_only
def test_a_million_queued_ops():
    program = """
        x, chain = xt.zeros(16), [xt.zeros(16)]
        def step(k):
            x[...] += 1
            chain[0] = chain[0] * 1 + 2
            unused = x - k
        print(growth(step, 250_000))
        assert is_pending(x) and xt.all(x == 262_500) and xt.all(chain[0] == 525_000)
    """
    assert mebibytes_grown(program, "all") < 8


@linux_only
def test_queues_that_are_all_different():
    program = """
        x = xt.zeros(70_000)
        def step(k):
            x[k : 2 * k + 1][:99] += 1
            float(xt.sum(x[: k + 1][-k % 997 :][:k % 1009] * 2))
        print(growth(step, 20_000))
    """
    assert mebibytes_grown(program, "all") < 32


@linux_only
@pytest.mark.parametrize("fresh", ["xt.arange(size)", "xt.asarray(np.arange(size))", "x[order]"])
def test_queued_ops_that_each_consume_a_fresh_input(fresh):
    program = f"""
        size = 2**16
        total, x, order = xt.zeros(size, dtype=xt.int64), xt.arange(size), xt.arange(size)
        def step(k):
            total[...] += {fresh}
        print(growth(step, 1000))
        assert xt.all(total == 1050 * x)
    """
    assert mebibytes_grown(program, "1") < 48


_CAPPED = """
import resource
xt.set_num_threads(1)

def leave(mebibytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), -1))

def attempt(function, *args):
    try:
        return function(*args)
    except MemoryError:
        return "refused"

def ends(x):
    return x[:: x.size - 1].tolist()
"""
_NO_COMPILER = "xt._native.set_loop_loader(lambda description: 0)\n"


@linux_only
def test_a_result_that_does_not_fit_keeps_no_other_from_being_read():
    program = """
        x = xt.arange(2**16)
        leave(64)
        small = x * 2
        huge = small[:, None] + x[:512]
        x += 1
        total, other = xt.sum(small * 1), xt.ones(2**16) * 7
        print(attempt(lambda: huge[3, 4]), attempt(lambda: huge[3, 4]), is_pending(huge))
        print(ends(small), total, ends(other), ends(small + other))
        leave(512)
        print(huge[3, 4], ends(x))
    """
    assert run_fused(_CAPPED, _NO_COMPILER, program).splitlines() == [
        "refused refused True",
        "[0, 131070] 4294901760 [7.0, 7.0] [7.0, 131077.0]",
        "10 [1, 65536]",
    ]


@linux_only
def test_a_result_that_does_not_fit_can_be_given_up():
    program = """
        x = xt.arange(2**16)
        leave(64)
        try:
            with xt.fuse():
                huge = x[:, None] + x[:512]
                x += 1
        except MemoryError:
            print("refused")
        del huge
        print(ends(x), xt.memory_stats().allocated < 2**20)
    """
    found = run_fused(_CAPPED, _NO_COMPILER, program, mode="0")
    assert found.splitlines() == ["refused", "[1, 65536] True"]


@linux_only
def test_every_read_is_right_or_refused_wherever_memory_runs_out():
    program = """
        def compute():
            x = xt.arange(2**19)
            arrays = [x]
            for k in range(6):
                y = arrays[-1] * 2 + xt.max(x * k)
                y[1:] += y[:-1]
                x += y[::-1] & 3
                arrays.append(y)
            return arrays

        with xt.fuse(enabled=False):
            expected = [int(xt.sum(x)) for x in compute()]
        refusals = 0
        for room in range(6, 44, 2):
            xt.empty_cache()
            arrays = compute()
            leave(room - 4)
            for k in 3, 1, 6, 0, 2, 5, 4:
                found = attempt(lambda: int(xt.sum(arrays[k])))
                assert found in (expected[k], "refused"), (room, k)
                refusals += found == "refused"
            leave(512)
            assert [int(xt.sum(x)) for x in arrays] == expected, room
            del arrays
        print(0 < refusals < 19 * 7)
    """
    assert run_fused(_CAPPED, _NO_COMPILER, program) == "True"


@linux_only
def test_no_room_to_load_the_compiler():
    program = """
        leave(16)
        print(xt.sum(xt.arange(100) * 2 + 1))
    """
    assert run_fused(_CAPPED, program, mode="all") == "10000"


def test_no_memory_for_compiling_leaves_the_group_to_the_interpreter():
    program = """
        from xtensor._core import kernel_cache
        def refuse(key, build):
            raise MemoryError
        kernel_cache.cached = refuse
        print(attempt(int, xt.sum(xt.full(100, 3) * 33 + 1)))
    """
    assert run_fused(_CAPPED, program, mode="all") == "10000"
