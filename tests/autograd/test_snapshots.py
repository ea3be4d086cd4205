"""A value that is saved many times is copied once at most."""

import numpy as np
import pytest
from arrays import make, read

import xtensor as xt
from xtensor import _native
from xtensor.autograd import _snapshots, custom_vjp, no_grad, variable


@pytest.fixture
def copied(monkeypatch):
    """The sizes of all snapshots."""
    sizes, copy = [], _snapshots.compact_copy
    monkeypatch.setattr(_snapshots, "compact_copy", lambda x: sizes.append(x.nbytes) or copy(x))
    return sizes


def recur(w, h):
    for _ in range(50):
        h = xt.sin(w @ h)
    return xt.sum(h)


def test_imported_memory(copied):
    w, h, plain = xt.eye(40), variable(xt.ones(40)), variable(xt.ones(40))
    recur(w, plain).backward()
    _native.set_shared(w, True)
    recur(w, h).backward()
    # A GPU is not waited for, to compare, until a few have piled up.
    assert copied == [w.nbytes] * (1 if w.device == "cpu" else 4)
    assert h.grad.tolist() == plain.grad.tolist()


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("look", [np.asarray, np.from_dlpack, memoryview, xt.Array.__array__])
def test_memory_is_shared_until_its_last_export_dies(look, copied):
    w = xt.eye(40)
    first, second = look(w), look(w.T)
    del first
    assert _native.is_shared(w)
    del second
    recur(w, variable(xt.ones(40))).backward()
    assert not _native.is_shared(w) and not copied


@pytest.mark.usefixtures("on_the_cpu")
def test_a_consumer_that_releases_the_buffer_early_may_still_write():
    c, x = xt.ones(2), variable([1.0, 1.0])
    outside = np.ndarray(2, float, buffer=c)
    y = xt.sum(c * x)
    outside[0] = 5
    y.backward()
    assert x.grad.tolist() == [1, 1]


def test_a_step_with_a_retained_graph(copied):
    w = variable(xt.eye(40))
    y = recur(w, xt.ones(40))
    y.backward(retain_graph=True)
    first, w.grad = w.grad, None
    with no_grad():
        w -= first
    y.backward()
    assert copied == [w.nbytes] and read(w.grad) == pytest.approx(read(first))


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("dtype", [float, complex])
def test_unseen_writes_between_uses(dtype, copied):
    outside, x = np.zeros(400, dtype), variable(xt.ones(400))
    outside[0], c, y = np.nan, xt.asarray(outside), 0
    for value in 1, 1, 2, 2, 4:
        outside[1] = value
        y = y + xt.sum(c * x).real
    y.backward()
    assert x.grad[1] == 10 and len(copied) == 3


@pytest.mark.parametrize("shared", [True, False])
def test_windows_that_overlap(shared, copied):
    data, x = xt.arange(1000.0), variable(xt.ones(500))
    _native.set_shared(data, shared)
    y = sum(xt.sum(data[i : i + 500] * x) for i in range(200))
    data[...] = 0
    y.backward()
    assert x.grad.tolist() == [200 * i + 19900 for i in range(500)]
    assert sum(copied) < 6 * data.nbytes


def test_a_backward_function_that_writes_to_a_shared_snapshot():
    scale = custom_vjp(lambda x, c: x * c)

    def backward(c, g):
        c *= g
        return c, None

    scale.defvjp(lambda x, c: (x * c, c), backward)
    c, x = make(np.ones(400)), variable(xt.ones(400))
    y = xt.sum(2 * scale(x, c) + 3 * scale(x, c))
    c[...] = 0
    y.backward()
    assert xt.all(x.grad == 5)
