"""A value loses its history only where the program asks for that."""

import array
import cmath
import math

import numpy as np
import pytest

import xtensor as xt
from xtensor import nn
from xtensor.autograd import grad, jvp, no_grad, value_and_grad, variable

CUTS = {
    "float": float,
    "complex": lambda s: complex(s).real,
    "math": math.log,
    "cmath": lambda s: cmath.log(s).real,
    "fsum": lambda s: math.fsum([s, s]),
    "array": lambda s: array.array("d", [s])[0],
    "result": lambda s: math.log(s * 2),
    "element": lambda s: math.log(xt.stack([s, s])[0]),
    "view": lambda s: math.log(s[...]),
    "after an inner grad": lambda s: grad(lambda t: t * s)(1.0) + math.log(s),
    "in an inner grad": lambda s: grad(lambda t: t * math.log(s))(1.0),
}


@pytest.mark.parametrize("name", CUTS)
def test_a_tracked_value_does_not_become_a_number(name):
    def f(s):
        return s + CUTS[name](s)

    for call in lambda: grad(f)(2.0), lambda: jvp(f, (2.0,), (1.0,)), lambda: f(variable(2.0)):
        with pytest.raises(RuntimeError, match=r"x\.item\(\)"):
            call()


@pytest.mark.parametrize("key", [0, slice(None)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
def test_a_tracked_value_is_not_stored_in_numpy(key, dtype, on_the_cpu):
    out = np.zeros(2, dtype)
    with pytest.raises((RuntimeError, ValueError)) as caught:
        out[key] = variable(2.0) * 2
    # NumPy wraps any failure to convert an object that can be indexed.
    assert "x.item()" in str(caught.value.__cause__ or caught.value)
    assert not out.any()


def test_a_cut_that_is_asked_for_or_loses_nothing_works():
    def f(s):
        assert (f"{s:.1f}", s.tolist(), int(s), math.floor(s), round(s)) == ("2.0", 2, 2, 2, 2)
        assert s > 0
        with no_grad():
            constant = float(s)
        return s * (constant + s.item() + float(s.detach()))

    assert grad(f)(2.0).item() == 6


def test_values_become_numbers_once_backward_has_passed():
    w, total = variable([1.0, 2.0]), 0
    for step in 1, 2:
        parts = w * w
        loss = parts.sum()
        with pytest.raises(RuntimeError, match="item"):
            float(loss)
        loss.backward()
        total += loss
        assert (float(loss), float(parts[1]), float(loss / 2), float(total)) == (
            5,
            4,
            2.5,
            5 * step,
        )
        for live in w[0], loss + w[0]:
            with pytest.raises(RuntimeError, match="item"):
                float(live)


def test_a_retained_graph_is_still_at_stake():
    loss = variable(2.0) ** 2
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="item"):
        float(loss)
    loss.backward()
    assert float(loss) == 4


def test_the_value_of_a_transform_is_a_number():
    assert float(value_and_grad(lambda s: s * s)(3.0)[0]) == 9


def loaded(x):
    layer = nn.Linear(2, 1, bias=False)
    layer.load_state_dict({"weight": x})
    return layer.weight


@pytest.mark.parametrize("leaf_of", [nn.Parameter, variable, loaded])
@pytest.mark.parametrize("change", [lambda x: x, lambda x: 2 * x, lambda x: [[x[0, 0], 1.0]]])
def test_an_argument_of_grad_is_not_copied_into_a_leaf(leaf_of, change):
    with pytest.raises((RuntimeError, TypeError), match=r"being differentiated.*detach"):
        grad(lambda x: leaf_of(change(x)).sum())(xt.ones((1, 2)))


@pytest.mark.parametrize("leaf_of", [nn.Parameter, variable, loaded])
def test_other_tracked_arrays_are_copied_into_leaves(leaf_of):
    w = variable([[1.0, 2.0]])
    assert leaf_of(2 * w).tolist() == [[2, 4]]
    found = grad(lambda x: (x * leaf_of(2 * w) * leaf_of(x.detach())).sum())(xt.ones((1, 2)))
    assert found.tolist() == [[2, 4]]
