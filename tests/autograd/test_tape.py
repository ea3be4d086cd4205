"""Leaves, backward passes, saved values and the cost of the graph."""

import copy
import gc
import pickle
import sys
import threading
from collections import deque

import numpy as np
import pytest
from arrays import make

import xtensor as xt
from xtensor import _native
from xtensor.autograd import (
    _calls,
    _saved,
    _view_layouts,
    _views,
    backward,
    detach,
    is_leaf,
    no_grad,
    retain_grad,
    variable,
)


@pytest.fixture
def x():
    return variable([1.0, 2.0])


@pytest.fixture
def without_the_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_variable_holds_a_copy():
    data = make([1.0])
    x = variable(data)
    data[0] = 5
    assert (x.tolist(), x.requires_grad, x.grad, data.requires_grad) == ([1], True, None, False)
    assert is_leaf(x) and is_leaf(data) and not is_leaf(x * 1) and not is_leaf(x[:])
    assert repr(x).endswith(", requires_grad=True)")


def test_gradients_add_up_and_are_each_arrays_own(x):
    other, seed = variable(x), make([1.0, 10.0])
    for _ in range(2):
        backward(x + other, seed)
    x.grad *= 2
    assert (x.grad.tolist(), other.grad.tolist(), seed.tolist()) == ([4, 40], [2, 20], [1, 10])
    x.grad = None
    xt.sum(x).backward()
    x.grad += 1
    assert x.grad.tolist() == [2, 2] and not x.grad.requires_grad


@pytest.mark.parametrize("key", [..., np.s_[::-1, 1::2], np.s_[1]], ids=str)
def test_a_view_can_become_a_leaf(key):
    base = xt.arange(8.0).reshape(2, 4)
    x = base[key].T
    x.requires_grad = True
    (xt.sum(x * x) + x[0].sum()).backward()
    expected = 2 * x.detach()
    expected[0] += 1
    assert x.grad.tolist() == expected.tolist() and x.is_leaf and not base.requires_grad
    x.requires_grad = False
    assert not (x * x).requires_grad


def test_repeated_indices():
    y = variable([3.0])
    xt.sum(y[[0, 0]]).backward()
    assert y.grad.tolist() == [2]


@pytest.mark.parametrize("way", ["detach", "no_grad", "the array it was a view of"])
def test_a_write_after_use(way):
    base = make([1.0, 2.0])
    x = base[:]
    x.requires_grad = True
    y = xt.sum(x * x)
    with no_grad():
        {"detach": detach(x), "no_grad": x}.get(way, base)[:1] += 4
    y.backward()
    assert x.tolist() == [5, 2] and x.grad.tolist() == [2, 4]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("early", [True, False])
def test_a_write_through_numpy(early):
    x = xt.asarray([1.0, 2.0])
    alias = np.asarray(x) if early else None
    x.requires_grad = True
    y = xt.sum(x * x)
    (alias if early else np.from_dlpack(x.detach()))[0] = 5
    y.backward()
    assert x.tolist() == [5, 2] and x.grad.tolist() == [2, 4]


@pytest.mark.parametrize("kind", [make, np.array, list])
def test_a_write_to_a_constant_or_to_positions(x, kind):
    c, positions = kind([3.0, 4.0]), kind([0, 0])
    y = xt.sum(x * c) + xt.sum(x[positions])
    c[0], positions[0] = 5, 1
    y.backward()
    assert x.grad.tolist() == [5, 4]


def test_a_write_to_a_result_that_was_saved(x):
    y = xt.exp(x - x.detach())
    y *= 3
    y.sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_a_view_older_than_the_write():
    x, out = variable(3.0), xt.zeros(3)
    v = out[:2]
    out[0] = x
    xt.sum(v).backward()
    assert x.grad == 1


def test_retain_grad(x):
    y = x * 2
    z = (y * y)[None]
    retain_grad(y), z.retain_grad()
    xt.sum(3 * z[0]).backward()
    assert (y.grad.tolist(), z.grad.tolist(), x.grad.tolist()) == ([12, 24], [[3, 3]], [24, 48])
    with pytest.raises(RuntimeError, match="retains its gradient"):
        z[0] = 1


def test_a_second_pass_needs_a_retained_graph(x):
    y = xt.sum(x * x) + xt.sum(x)
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    assert x.grad.tolist() == [6, 10]


def test_create_graph(x):
    xt.sum(x**3).backward(create_graph=True)
    first, x.grad = x.grad, None
    first.sum().backward()
    assert (first.tolist(), x.grad.tolist()) == ([3, 12], [6, 12])


def test_no_grad_holds_for_one_block_in_one_thread(x):
    seen = []
    with no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start(), thread.join()
        results = x * 2, x[:1], x[0], x.T.copy(), xt.concat([x, x]), xt.sort(x)
    assert seen == [True] and not any(y.requires_grad for y in results) and (x * 2).requires_grad
    assert not no_grad()(xt.exp)(x).requires_grad


def test_a_deep_copy_of_a_leaf_is_a_new_leaf(x):
    twin = copy.deepcopy(x)
    twin.sum().backward()
    assert twin.grad.tolist() == [1, 1] and x.grad is None


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(
    "export", [np.asarray, np.from_dlpack, memoryview, pickle.dumps, xt.Array, np.i0]
)
def test_a_tracked_array_is_not_exported(export):
    x = variable([1.0])
    for tracked in x, x[:], x * 2:
        with pytest.raises((BufferError, RuntimeError), match="detach"):
            export(tracked)
    export(x.detach())


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("variable([1])", TypeError, "int64 has no gradient"),
        ("x += 1", RuntimeError, "leaf"),
        ("x[:1][0] = 1", RuntimeError, "leaf"),
        ("(x * 1).view(xt.int64)[0] = 1", NotImplementedError, "viewed as int64"),
        ("(x * 1).requires_grad = False", RuntimeError, "only a leaf"),
        ("xt.broadcast_to(x.detach(), (2, 2)).requires_grad = True", ValueError, "overlap"),
        ("x.backward()", ValueError, "needs one real number"),
        ("(x[0] * 1j).backward()", ValueError, "complex128"),
        ("x.backward([1.0])", ValueError, "does not fit"),
        ("x.detach().sum().backward()", RuntimeError, "not tracked"),
        ("x.grad = xt.ones(3)", ValueError, "does not fit"),
        ("copy.deepcopy(x * 2)", RuntimeError, "detach"),
    ],
)
def test_mistakes(x, code, error, cause):
    with pytest.raises(error, match=cause):
        exec(code, globals(), {"x": x})
    assert x.tolist() == [1, 2] and x.grad is None


def test_a_failed_write_leaves_the_history_alone(x):
    y = x * 2
    with pytest.raises(IndexError):
        y[[0, 5]] = x
    y.sum().backward()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.usefixtures("on_the_cpu", "without_the_collector")
@pytest.mark.parametrize("differentiate", [True, False])
def test_a_chain_of_100_000_ops(differentiate):
    y = x = variable(1.0)
    one, nodes = xt.ones(()), sys.getrefcount(_calls.Call)
    for _ in range(50_000):
        y = -(y * one)
    if differentiate:
        y.backward()
        assert x.grad == 1
    del y
    left = sys.getrefcount(_calls.Call)  # each instance holds a reference to its type
    assert left == nodes


@pytest.mark.parametrize("shape", [(300,), (300, 3)], ids=str)
def test_filling_row_by_row_takes_one_buffer_and_few_copies(shape, monkeypatch):
    made, copied = [], []
    new_buffer, copy = _views.new_buffer, _saved.Saved.__call__
    for module in _views, _view_layouts:
        monkeypatch.setattr(
            module, "new_buffer", lambda *a, **kw: made.append(a[2]) or new_buffer(*a, **kw)
        )
    monkeypatch.setattr(_saved.Saved, "__call__", lambda *a: copied.append(1) or copy(*a))
    w, out = variable(xt.ones(shape[1:])), xt.ones(shape)
    for i in range(1, 300):
        out[i] = out[i - 1] * w
    out.sum().backward()
    assert xt.all(w.grad == 299 * 300 / 2) and len(copied) < 300
    assert sorted(made, key=str) == [xt.bool, xt.float64]  # what is live, and the gradient


@pytest.mark.usefixtures("on_the_cpu", "without_the_collector")
def test_memory_is_flat_without_the_collector():
    w, data, alive = variable(xt.ones((3, 3))), xt.ones((4, 3)), []
    for _ in range(1000):
        hidden = xt.tanh(data @ w.T)
        hidden[0] *= xt.linalg.svd(w).S
        xt.sum(xt.exp(hidden)).backward()
        xt.autograd.hessian(lambda v, w=w: xt.sum(xt.exp(v) * w))(xt.ones(1))
        with no_grad():
            w -= 1e-4 * w.grad
        w.grad = None
        # Each instance holds a reference to its type.
        alive.append([sys.getrefcount(kind) for kind in (xt.Array, _calls.Call, _saved.Saved)])
    assert alive[-1] == alive[1]


def test_a_retained_gradient_outlasts_a_write(x):
    y = x * 2
    y.retain_grad()
    y += 1
    xt.sum(y * y).backward()
    assert y.grad.tolist() == [6, 10]


def test_no_grad_can_be_reused_and_covers_generators(x):
    mode = no_grad()
    with mode:
        with mode:
            pass
        assert not (x * 2).requires_grad

    @mode
    def steps():
        factor = yield x * 2
        yield x * factor

    running = steps()
    assert not next(running).requires_grad and (x * 2).requires_grad
    assert running.send(3).tolist() == [3, 6] and list(running) == []


@pytest.mark.usefixtures("on_the_cpu")
def test_a_plain_pickle_does_not_count_as_an_export():
    x = xt.ones(2)
    pickle.dumps(x, 4)
    assert not _native.is_shared(x)


@pytest.mark.parametrize("kind", [list, deque, np.array, xt.asarray])
def test_an_argument_may_change_after_the_call(kind):
    x, condition, axis = variable([[1.0, 2.0], [4.0, 3.0]]), kind([1, 0]), kind([0])
    y = xt.sum(xt.where(condition, x, 0)) + xt.sum(xt.max(x, axis=axis))
    condition[0], axis[0] = 0, 1
    y.backward()
    assert x.grad.tolist() == [[1, 0], [2, 1]]


@pytest.mark.usefixtures("on_the_cpu")
def test_a_graph_that_its_gradients_hold_is_collected():
    def step():
        y = variable([1.0, 2.0])
        for _ in range(20):
            y = xt.sin(y[::-1])
        xt.sum(y * y).backward(create_graph=True)

    gc.collect()
    before, thresholds = sys.getrefcount(_calls.Call), gc.get_threshold()
    gc.set_threshold(1)
    step()
    gc.set_threshold(*thresholds)
    gc.collect()
    left = sys.getrefcount(_calls.Call)
    assert left == before


def test_enable_grad_records_within_no_grad():
    x = xt.autograd.variable([1.0, 2.0])
    square = xt.autograd.enable_grad()(lambda: xt.sum(x * x))
    with xt.autograd.no_grad():
        square().backward()
        assert not (x * x).requires_grad
    assert x.grad.tolist() == [2, 4]
