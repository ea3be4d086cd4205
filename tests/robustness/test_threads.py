"""Python threads that use xtensor at once."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
from arrays import assert_matches, threads
from processes import linux_only, run

import xtensor as xt
from xtensor import nn
from xtensor.autograd import grad, no_grad, variable


@pytest.fixture
def at_once():
    """Maps a function over 0 to 7 on eight threads, which take turns as often as they can."""
    start, interval = threading.Barrier(8), sys.getswitchinterval()

    def mapped(function):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda i: (start.wait(), function(i))[1], range(8)))

    sys.setswitchinterval(1e-5)
    with threads(3):
        yield mapped
    sys.setswitchinterval(interval)


def test_eight_threads_get_the_results_and_gradients_of_one(at_once):
    shared = xt.random.Generator(0).normal(size=(200, 200))

    def loss(w):
        out = xt.zeros((200, 200))
        out[::2] = xt.tanh(w @ shared)[1::2]
        return xt.sum(xt.sort(out, axis=0)[-3:]) + xt.sum(xt.cumulative_sum(w[[0, 0, 5]], axis=1))

    def work(i):
        w = xt.random.Generator(i).normal(size=(200, 200)) / 20
        for _ in range(3):
            with no_grad() if i % 2 else nullcontext():
                w = w - 0.01 * grad(loss)(w)
        return np.asarray(w)

    for i, found in enumerate(at_once(work)):
        assert_matches(found, work(i))


def test_eight_threads_add_to_one_grad_and_lose_nothing(at_once):
    w = variable(xt.ones(40_000))
    at_once(lambda i: [xt.sum(w * w * i).backward() for _ in range(10)])
    assert xt.all(w.grad == 2 * 10 * sum(range(8)))


def test_eight_threads_never_get_the_same_draw(at_once):
    generator = xt.random.Generator(0)
    drawn = at_once(lambda _: [generator.uniform().item() for _ in range(50)])
    assert len(set(np.ravel(drawn))) == 400


def test_a_module_is_cast_while_other_threads_read_its_parameters(at_once):
    layer, done = nn.Linear(700, 700, bias=False).requires_grad_(False), threading.Event()
    layer.weight[...] = 1

    def work(i):
        sums = set()
        for dtype in [xt.float64, xt.float32] * 10 if i == 0 else ():
            layer.to(dtype=dtype)
            xt.zeros((700, 700)), xt.zeros((700, 700), dtype=xt.float32)  # take the freed memory
        if i == 0:
            done.set()
        while not done.is_set():
            sums.add(xt.sum(layer.weight * 1).item())
        return sums

    assert set().union(*at_once(work)) == {490_000}


def test_indices_and_masks_that_change_during_a_call_do_no_harm(at_once):
    x, positions, mask = xt.ones(50_000), xt.zeros(50_000, dtype=xt.int64), xt.ones(50_000) > 0

    def work(i):
        for turn in range(30):
            if i < 2:
                positions[...], mask[...] = (2**40, False) if turn % 2 else (1, True)
                continue
            assert x[mask].size <= x.size
            try:
                assert xt.all(x[positions] == 1)
                x[positions] = 1
            except IndexError as error:
                assert "out of bounds" in str(error)

    at_once(work)
    assert xt.all(x == 1)


@linux_only
def test_an_idle_pool_is_never_woken():
    """A thread that is asleep, and has not been switched in or out since, has used no CPU."""
    program = """
        import os, re, time, xtensor as xt
        others = set(os.listdir("/proc/self/task"))
        xt.set_num_threads(4)
        xt.exp(xt.ones(10**6))[0]
        workers = set(os.listdir("/proc/self/task")) - others

        def states():
            files = [open(f"/proc/self/task/{worker}/status").read() for worker in workers]
            return [re.findall(r"(?:State|ctxt_switches):\\s+(\\w+)", text) for text in files]

        before = None
        while before != (before := states()) or {state[0] for state in before} != {"S"}:
            time.sleep(0.05)
        time.sleep(0.3)
        print(len(workers), states() == before)
    """
    assert run(program) == "3 True"
