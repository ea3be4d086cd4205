"""Kernels beside forks, Python's threads and the end of the interpreter."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import run

import xtensor as xt

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def test_a_forked_child_computes():
    assert (
        run("""
        import os, xtensor as xt
        xt.set_num_threads(4)
        x = xt.ones((1000, 1000))
        xt.sum(x @ x)
        if os.fork() == 0:
            os._exit(float(xt.sum(x @ x + x)) != 1001e6)
        print(os.wait()[1])
    """)
        == "0"
    )


def test_python_threads_compute_at_once():
    def work(seed):
        values = np.random.default_rng(seed).integers(-99, 99, (300, 300)).astype(float)
        x = xt.asarray(values)
        return all(
            xt.sum(x @ x + x * i).item() == (values @ values + values * i).sum() for i in range(10)
        )

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_long_kernels_release_the_gil():
    assert (
        run("""
        import sys, threading, xtensor as xt
        sys.setswitchinterval(1000)
        x, go, ran = xt.ones(2**20), threading.Event(), []
        threading.Thread(target=lambda: (go.wait(), ran.append(True))).start()
        go.set()
        for _ in range(10_000):
            if not ran:
                xt.exp(x)[0]  # under XTENSOR_FUSE, only a result that is used is computed
        print(bool(ran))
    """)
        == "True"
    )


@pytest.mark.parametrize("attempt", range(3))
def test_exit_with_daemon_threads_and_live_exports(attempt):
    assert (
        run("""
        import threading, time, weakref, numpy as np, xtensor as xt
        x, started = xt.ones(2**16), threading.Barrier(4)
        exports = np.from_dlpack(x), x.__dlpack__(), xt.from_dlpack(np.ones(3))
        class Slow:
            def __del__(self):
                time.sleep(0.02)
            def __array__(self, dtype=None, copy=None):
                a = np.ones(2)
                weakref.finalize(a, time.sleep, 0.001).atexit = False
                return a
        last_to_go = Slow()
        def spin(slow=Slow()):
            started.wait()
            while True:
                xt.add(slow, 1)
                np.from_dlpack(xt.exp(x)[[0, 1]])
        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        started.wait()
        print("done")
    """)
        == "done"
    )


def test_a_thread_with_a_small_stack():
    assert (
        run("""
        import os, threading, xtensor as xt
        x = xt.ones((300, 300), dtype=xt.float16).T[::2]
        threading.stack_size(max(2**16, os.sysconf("SC_THREAD_STACK_MIN")))
        threading.Thread(target=lambda: print(xt.cumulative_sum(xt.sum(x * x, axis=0))[0])).start()
    """)
        == "150.0"
    )


def test_threads_that_assign_through_disjoint_masks_lose_nothing():
    x, even = xt.zeros(10**6), xt.arange(10**6) % 2 == 0
    with ThreadPoolExecutor(2) as pool:
        for value in range(1, 20):
            list(pool.map(x.__setitem__, [even, ~even], [value] * 2))
            assert xt.all(x == value)
