"""Pending work that other threads read or write, and that a forked child inherits."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import numpy as np
import pytest
from arrays import assert_matches, read
from fusing import LARGE, ON, fuse_mode, run_fused

import xtensor as xt
from xtensor._native import is_pending

pytestmark = pytest.mark.usefixtures("on_the_cpu")

COUNTING = np.arange(LARGE, dtype=float)


def in_a_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


def side_by_side(work, count=4):
    """The results of `work(k)` in so many threads, which start together."""
    start = Barrier(count)

    def begin(k):
        start.wait()
        return work(k)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(begin, range(count)))


READS = {
    "export": read,
    "eager op": lambda x: read(x + 0),
    "fused op": xt.fuse(lambda x: read(x + 0)),
    "items": lambda x: np.array(x.tolist()),
    "gather": lambda x: read(x[xt.arange(LARGE)]),
}


@pytest.mark.parametrize("reader", READS.values(), ids=READS)
def test_another_thread_reads_a_pending_value(reader):
    with xt.fuse():
        y = xt.asarray(COUNTING, copy=True) * 2 + 1
        assert is_pending(y)
        assert_matches(in_a_thread(reader, y), COUNTING * 2 + 1)
        y -= 1
    assert_matches(y, COUNTING * 2)


@pytest.mark.parametrize("fused", [False, True])
def test_another_thread_writes_what_pending_work_has_yet_to_read(fused):
    x = xt.asarray(COUNTING, copy=True)
    with xt.fuse():
        before = x * 2
        in_a_thread(xt.fuse(x.__imul__, enabled=fused), 5)
        after = x * 2
    assert_matches((before, after), (COUNTING * 2, COUNTING * 10))


def test_work_outlives_its_thread():
    x = xt.asarray(COUNTING, copy=True)
    with fuse_mode(ON):
        for _ in range(5):  # a later thread may get an earlier one's number
            in_a_thread(x.__iadd__, 1)
            assert is_pending(x)
    assert_matches(x, COUNTING + 5)


def test_threads_that_read_one_value_at_once():
    x = xt.arange(2**19, dtype=xt.float64)
    expected = float(xt.sum(xt.sin(x) + 1))
    for _ in range(5):
        with xt.fuse():
            y = xt.sin(x) + 1
            assert side_by_side(lambda k, y=y: float(xt.sum(y))) == [expected] * 4


def test_threads_that_write_rows_of_one_array_and_flush_at_once():
    rows, common = xt.zeros((4, 2 * LARGE)), xt.ones(2 * LARGE)

    @xt.fuse
    def work(k):
        seen = []
        for step in range(60):
            rows[k] += common * (k + 1)
            if step % 7 == k:
                seen.append(float(xt.min(rows[k] / (k + 1))) - step)
        return set(seen)

    assert side_by_side(work) == [{1}] * 4
    assert_matches(rows, np.repeat([[60.0], [120], [180], [240]], 2 * LARGE, axis=1))


def test_threads_that_compile_at_once():
    program = """
        from concurrent.futures import ThreadPoolExecutor
        def work(dtype):
            x, values = xt.arange(50_000).astype(dtype), np.arange(50_000).astype(dtype)
            for _ in range(3):
                x, values = x * x - x, values * values - values
                assert np.array_equal(x.tolist(), values)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, ["int8", "int16", "int32", "int64"]))
        report = xt.fuse.report()
        print(report.compiled + report.loaded > 0)
    """
    assert run_fused(program, mode="all") == "True"


def test_parent_and_child_each_finish_the_work_that_was_pending():
    program = """
        xt.set_num_threads(3)
        x = xt.arange(200_000) * 2
        x[1:] -= x[:-1]
        assert is_pending(x)
        child = os.fork()
        x += bool(child)
        if child:
            os.wait()
        print(xt.sum(x))
    """
    assert run_fused(program).split() == ["399998", "599998"]


_FLUSHING = """
import signal, threading
xt.set_num_threads(3)
counts, started = xt.zeros(400_000), threading.Barrier(3)

def count():
    started.wait()
    while True:
        counts[...] += xt.floor(xt.exp(counts * 0))
        counts[0]

def draw():
    started.wait()
    while True:
        float(xt.sum(xt.sin(xt.random.normal(size=100_000))))

for job in count, draw:
    threading.Thread(target=job, daemon=True).start()
started.wait()
"""


def test_fork_while_other_threads_flush():
    program = """
        for _ in range(15):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(bool(xt.min(counts + 1) != xt.max(counts + 1)))
            assert os.wait()[1] == 0
        print("done")
    """
    assert run_fused(_FLUSHING, program) == "done"


def test_exit_while_daemon_threads_flush():
    assert run_fused(_FLUSHING, "left = counts * 2; print('done')") == "done"


def test_fork_while_another_thread_compiles():
    program = """
        import signal, threading
        from xtensor._cpu.loop_loader import load_loop
        compiling, forked = threading.Event(), threading.Event()

        def loader(description):
            if threading.current_thread() is not threading.main_thread():
                compiling.set()
                forked.wait(0.5)
            return load_loop(description)

        xt._native.set_loop_loader(loader)
        y = xt.arange(100) * 3 + 1
        threading.Thread(target=y.tolist).start()
        compiling.wait()
        if os.fork() == 0:
            signal.alarm(60)
            print(xt.sum(y), xt.sum(y * y - y), flush=True)
            os._exit(0)
        forked.set()
        print(os.wait()[1], xt.sum(y))
    """
    assert run_fused(program, mode="all").split() == ["14950", "2970000", "0", "14950"]


def test_a_stencil_leaves_alone_what_another_thread_is_writing_beside_it():
    source = xt.arange(1e5) * 1e200 + 1e250  # whose remainders take long
    expected = read(xt.remainder(source, 3.7))
    for _ in range(6):
        x, begun = xt.full(700_000, -1.0), Event()
        a, b = x[:600_000], x[600_000:]

        def write(begun=begun, b=b):
            with xt.fuse(enabled=False):
                begun.set()
                xt.remainder(source, 3.7, out=b)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(write)
            begun.wait()
            with xt.fuse():
                a[1:-1] = 0.5 * (a[:-2] + a[2:])
                a[2:-2] = 0.5 * (a[:-4] + a[4:])
        assert_matches(b, expected)
