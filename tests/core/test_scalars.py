"""A 0-d result stands for a NumPy scalar, and any other 0-d array for a 0-d ndarray."""

import copy
import math
import operator
import pickle

import numpy as np
import pytest
from calls import CALLS

import xtensor as xt
from xtensor import linalg, nn, special
from xtensor.autograd import grad, no_grad, variable
from xtensor.nn import functional as F


def vector():
    return xt.asarray([1.0, 2.0, 4.0])


def acts_as_scalar(x):
    """Whether `+=` leaves `x` alone. Hashing must agree."""
    assert x.ndim == 0
    with no_grad():
        rebinds = operator.iadd(x, False) is not x
    if rebinds:
        assert hash(x) == hash(x.item()) or x != x
    elif isinstance(x, xt.nn.Parameter):
        assert hash(x) == object.__hash__(x)
    else:
        with pytest.raises(TypeError, match="unhashable"):
            hash(x)
    return rebinds


def test_a_running_total_keeps_its_history():
    t, history = xt.ones(2).sum(), []
    for _ in range(3):
        t += 1
        history.append(t)
    assert [x.item() for x in history] == [3, 4, 5]


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and",
        "or",
        "xor",
        "lshift",
        "rshift",
    ],
)
@pytest.mark.parametrize("other", [2, np.int32(2), np.array([1, 2])], ids=repr)
def test_each_augmented_assignment_gives_what_numpy_does(name, other):
    apply = getattr(operator, f"i{name}")
    t = xt.asarray([7], dtype=xt.int8)[0]
    found, expected = apply(t, other), apply(np.int8(7), other)
    assert (found.tolist(), found.dtype, t.item()) == (expected.tolist(), expected.dtype, 7)


RESULTS = {
    "element": lambda v: v[0],
    "element by an array": lambda v: v[xt.asarray(1)],
    "iteration": lambda v: next(iter(v)),
    "x[()]": lambda v: xt.asarray(1.0)[()],
    "arithmetic on 0-d arrays": lambda v: xt.asarray(1.0) + 1,
    "@": lambda v: v @ v,
    "complex @": lambda v: (v * 1j) @ v,
    "integer @": lambda v: v.astype(xt.int8) @ v.astype(xt.int8),
    "einsum": lambda v: xt.einsum("i,i", v, v),
    "tensordot": lambda v: xt.tensordot(v, v, axes=1),
    "quantile": lambda v: xt.quantile(v, 0.3),
    "median of nothing": lambda v: xt.median(v[:0]),
    "take": lambda v: xt.take(v, 1),
    "searchsorted": lambda v: xt.searchsorted(v, 2.0),
    "complex searchsorted": lambda v: xt.searchsorted(v * 1j, 2j),
    "isin nothing": lambda v: xt.isin(v[0], v[:0]),
    "slogdet": lambda v: linalg.slogdet(xt.eye(2)).logabsdet,
    "logsumexp": special.logsumexp,
    "np.dot": lambda v: np.dot(v, v),
    "real": lambda v: v.sum().real,
    "imag": lambda v: v.sum().imag,
    "complex imag": lambda v: (v * 1j).sum().imag,
    "squeeze": lambda v: v.sum().squeeze(),
    "astype": lambda v: v.sum().astype(xt.float32),
    "to_device": lambda v: v.sum().to_device("cpu"),
    "detach": lambda v: variable(v).sum().detach(),
    "copy": lambda v: v.sum().copy(),
    "deepcopy": lambda v: copy.deepcopy(v.sum()),
    "pickle": lambda v: pickle.loads(pickle.dumps(v.sum(), 4)),
    "pickle 5": lambda v: pickle.loads(pickle.dumps(v.sum(), 5)),
    "normal": lambda v: xt.random.normal(),
    "uniform": lambda v: xt.random.uniform(),
    "integers": lambda v: xt.random.integers(3),
    "bernoulli": lambda v: xt.random.bernoulli(0.5),
    "categorical": xt.random.categorical,
    "relu": lambda v: F.relu(v[0]),
    "mse_loss": lambda v: F.mse_loss(variable(v), v),
    "half mse_loss": lambda v: F.mse_loss(*[v.astype(xt.float16)] * 2),
    "cross_entropy": lambda v: F.cross_entropy(v[None], [1]),
    "one cross_entropy": lambda v: F.cross_entropy(v, 1, reduction="none"),
    "binary_cross_entropy": lambda v: F.binary_cross_entropy(v[0] / 2, v[0], reduction="none"),
    "gradient by a number": lambda v: grad(xt.sin)(1.0),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_are_scalars(name):
    assert acts_as_scalar(RESULTS[name](vector()))


@pytest.mark.parametrize("dtype", ["float64", "float16", "complex64", "int32"])
def test_every_function_that_removes_all_axes_gives_a_scalar(dtype):
    operands = [xt.asarray(x, dtype=dtype) for x in ([1, 2, 4], [[2, 1], [1, 3]])]
    kinds = {}
    for name, call in CALLS.items():
        for x in operands:
            try:
                found = call(x)
            except (TypeError, ValueError, IndexError):
                continue
            for y in found if isinstance(found, tuple) and name != "unstack" else [found]:
                if isinstance(y, xt.Array) and y.ndim == 0:
                    kinds[name, x.ndim] = acts_as_scalar(y)
    assert len(kinds) > 30
    assert [key for key, is_scalar in kinds.items() if not is_scalar] == []


def made_a_leaf(v):
    t = v.sum()
    t.requires_grad = True
    return t


def gradient_of_a_leaf(v):
    w = variable(1.0)
    (w * w).backward()
    return w.grad


ARRAYS = {
    "asarray": lambda v: xt.asarray(1.0),
    "asarray of a scalar": lambda v: xt.asarray(v.sum()),
    "asarray without a copy": lambda v: xt.asarray(v.sum(), copy=False),
    "Array": lambda v: xt.Array(v.sum()),
    "zeros": lambda v: xt.zeros(()),
    "full": lambda v: xt.full((), v.sum()),
    "ones_like": lambda v: xt.ones_like(v.sum()),
    "view": lambda v: v[0, ...],
    "reshape": lambda v: v[:1].reshape(()),
    "copy": lambda v: xt.asarray(1.0).copy(),
    "astype": lambda v: xt.asarray(1.0).astype(xt.float32),
    "pickle": lambda v: pickle.loads(pickle.dumps(xt.asarray(1.0))),
    "import": lambda v: xt.from_dlpack(np.array(1.0)),
    "variable": lambda v: variable(v.sum()),
    "Parameter": lambda v: nn.Parameter(v.sum()),
    "requires_grad": made_a_leaf,
    "grad": gradient_of_a_leaf,
    "gradient by an array": lambda v: grad(xt.sin)(xt.asarray(1.0)),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_other_0d_arrays_change_in_place(name):
    assert not acts_as_scalar(ARRAYS[name](vector()))


def test_a_function_that_updates_its_converted_argument_leaves_a_scalar_alone():
    t = vector().sum()
    x = xt.asarray(t)
    x += 1
    assert (t.item(), x.item()) == (7, 8)


def test_writes_that_name_their_target_land():
    v, t = vector(), vector().sum()
    v[0] += 1
    view = v[1, ...]
    view += 1
    t[...] = 1
    assert xt.add(t, 1, out=t) is t
    assert (v.tolist(), t.item()) == ([2, 3, 4], 2)


def test_only_an_integer_scalar_repeats_a_sequence():
    n, items = xt.asarray([1, 2]).max(), [7]
    assert [7] * n == n * [7] == [7, 7]
    assert ("a",) * n == ("a", "a")
    same = items
    items *= n
    assert same == [7, 7]
    assert ([7] * xt.asarray(2)).tolist() == ([7] * (n / 1)).tolist() == [14]


def test_scalars_are_keys():
    x = xt.asarray([3, 1, 3])
    assert set(x) == {1, 3}
    assert {3: "found"}[x[0]] == {x[0]: "found"}[3.0] == "found"
    assert pickle.loads(pickle.dumps({x[0]: 1})) == {3: 1}
    nan = xt.asarray([math.nan])[0]
    held = {nan}
    others = [float(i) for i in range(100)]  # these take the address that a Python NaN had
    assert nan in held
    assert nan not in set(others)


@pytest.mark.parametrize("function", [math.trunc, math.floor, math.ceil, round])
@pytest.mark.parametrize("value", [-2.5, 2.7, 2**62 + 1])
def test_rounding_to_a_python_integer_is_exact(function, value):
    found = function(xt.asarray([value])[0])
    assert (type(found), found) == (int, function(value))


def test_gradients_of_0d_values_add_up():
    w = variable(2.0)
    for _ in range(2):
        t = w * 1
        (t * t + t * t + t * 3 + t.real * w[...]).backward()
    assert w.grad.item() == 2 * (4 * 2 + 3 + 2 * 2)


def test_a_differentiated_number_is_not_changed_under_another_name():
    def f(s):
        t = s
        t *= 2
        return t + s

    assert grad(f)(1.0).item() == f(1.0) == 3


def test_0d_buffers_change_in_place():
    norm = nn.BatchNorm1d(3)
    norm.register_buffer("total", vector().sum())
    state = norm.state_dict()
    for _ in range(2):
        norm(xt.eye(3, dtype=xt.float32))
        norm.total += 1
    assert (state["num_batches_tracked"].item(), state["total"].item()) == (2, 9)


@pytest.mark.parametrize("dtype", [xt.float32, xt.float16])
@pytest.mark.parametrize(
    "optimizer",
    [lambda p: nn.optim.SGD(p, lr=0.1, momentum=0.9), lambda p: nn.optim.AdamW(p, lr=0.1)],
)
def test_a_0d_parameter_trains_as_one_with_an_axis(optimizer, dtype):
    ends = []
    for shape in (), (1,):
        w = nn.Parameter(xt.full(shape, 2, dtype=dtype))
        stepper = optimizer([w])
        for _ in range(3):
            stepper.zero_grad()
            (w * w).sum().backward()
            nn.optim.clip_grad_norm_([w], 1)
            stepper.step()
        ends.append(w.item())
    assert ends[0] == ends[1] < 2
