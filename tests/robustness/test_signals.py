"""Ctrl-C leaves no setting on, wherever it falls."""

import _thread
import copy
import signal
import sys
from contextvars import Context, copy_context
from functools import partial

import numpy as np
import pytest

import xtensor as xt
from xtensor import autograd


def settings():
    x = autograd.variable(xt.ones(2))
    return (x * 2).requires_grad, x.dtype, x.device, np.geterr(), xt._native.is_any_layer_on()


class Interrupting:
    """`Interrupting() @ n` gets Ctrl-C as a long operation does: in C, with no Python after it."""

    __matmul__ = staticmethod(_thread.interrupt_main)


BLOCKS = {"no_grad": autograd.no_grad, "defaults": partial(xt.defaults, dtype=xt.float32)}
each_block = pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)


@pytest.fixture
def keyboard():
    """A process that a shell started in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@each_block
@pytest.mark.usefixtures("keyboard")
def test_a_signal_during_the_last_operation_of_a_block(block):
    before = settings()
    with pytest.raises(KeyboardInterrupt) as caught:  # which keeps the frames alive, as a REPL does
        with block():
            assert settings() != before
            Interrupting() @ signal.SIGINT
        settings()
    assert settings() == before and caught.traceback


def _with(block):
    with block():
        xt.ones(2)


def _generator():
    yield xt.ones(2)


WORK = {
    **{name: partial(_with, block) for name, block in BLOCKS.items()},
    **{f"@{name}": partial(block()(xt.ones), 2) for name, block in BLOCKS.items()},
    "generator": lambda: list(autograd.no_grad()(_generator)()),
    "backward": lambda: xt.sum(autograd.variable(xt.ones(2)) ** 2).backward(),
    "grad": lambda: autograd.no_grad()(autograd.grad(xt.sum))(xt.ones(2)),
    "vmap": lambda: autograd.vmap(xt.sum)(xt.ones((2, 2))),
    "jacfwd": lambda: autograd.jacfwd(xt.sin)(xt.ones(2)),
    "checkpoint": lambda: autograd.checkpoint(xt.sin)(autograd.variable(1.0)).backward(),
    "inv": lambda: xt.linalg.inv(xt.eye(2)),
    "fft": lambda: xt.fft.fft(xt.ones(4)),
    "sort": lambda: xt.sort(xt.ones(4)),
}


def _interrupted(work, moment):
    """Whether `work` called so many Python functions, on entering which a handler may run."""
    calls = iter(range(moment))

    def trace(*event):
        if next(calls, None) is None:
            raise KeyboardInterrupt

    before, earlier = settings(), sys.gettrace()
    try:
        sys.settrace(trace)
        work()
    except KeyboardInterrupt:
        assert settings() == before
        return True
    finally:
        sys.settrace(earlier)
    return False


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # from finalisers
@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_a_signal_on_entering_any_function(work):
    work()
    moment = 0
    while copy_context().run(_interrupted, work, moment):
        moment += 1
    assert moment > 0


@each_block
def test_a_block_can_be_nested_in_itself(block):
    before, one = settings(), block()
    with one:
        with one:
            inside = settings()
        assert settings() == inside != before
    assert settings() == before
    with pytest.raises(ValueError, match="where it began"):
        Context().run(one.__exit__, None, None, None)


def test_no_grad_can_be_copied():
    with copy.deepcopy(autograd.no_grad()):
        assert not settings()[0]
