"""Each native function against NumPy, and its gradient against finite differences of NumPy's."""

from collections import Counter
from functools import partial
from operator import attrgetter

import numpy as np
import pytest
from both_ways import allowing
from numpy_cases import all_cases

import xtensor as xt
import xtensor.numpy as xnp
from xtensor._numpy import calls
from xtensor.autograd import BatchedError, grad, jvp, vmap

CASES = all_cases()
_seen = Counter()
IDS = [f"{case.name}-{_seen.update([case.name]) or _seen[case.name]}" for case in CASES]
STEP = 1e-6


def mapped(function, value):
    """`value` with `function` applied to each NumPy array in it."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(function, item) for item in value)
    return function(value) if type(value) is np.ndarray else value


def leaves(value):
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in leaves(item)]
    return [value]


def call(module, case, arguments):
    """The result, and the arguments as the call left them."""
    args, options = arguments
    function = attrgetter(case.name)(module)
    result = function(*args, **options) if callable(function) else function[args[0]]
    return result if case.view is None else case.view(result), args, options


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, list | tuple):
        assert isinstance(ours, list if isinstance(theirs, list) else tuple)
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray | np.generic):
        assert isinstance(ours, xnp.ndarray) == isinstance(theirs, np.ndarray)
        assert isinstance(ours, xt.Array | np.generic)
        values = ours.to_numpy() if isinstance(ours, xt.Array) else np.asarray(ours)
        assert (values.dtype, values.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind not in "fc":
            np.testing.assert_array_equal(values, theirs)
            return
        tolerance = {2: 2e-3, 4: 1e-5, 8: 1e-11}[theirs.real.itemsize]
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(values, theirs, rtol=tolerance, atol=tolerance * scale / 100)
    else:
        assert type(ours) is type(theirs)
        assert ours is theirs or ours == pytest.approx(theirs, nan_ok=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("is_short", [False, True], ids=["general", "short"])
@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_against_numpy(case, is_short):
    arguments = case.args, case.options
    expected = call(np, case, mapped(lambda a: a.copy("K"), arguments))
    before = calls.counts.copy()
    with allowing(shortcuts=is_short, twins=is_short):
        found = call(xnp, case, mapped(lambda a: xt.asarray(a.copy("K")), arguments))
    assert calls.counts == before, "it ran in NumPy"
    assert_same(found, expected)


def is_double(value):
    return getattr(value, "dtype", "") in (np.float64, np.complex128)


def score(outcome):
    """A weighted sum of all finite doubles in the results and the arguments."""
    total, weights = 0.0, np.random.default_rng(1)
    for x in filter(is_double, leaves(outcome)):
        xp = xt if isinstance(x, xt.Array) else np
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            terms = xp.where(xp.isfinite(part), part, 0) * xp.asarray(weights.normal(size=x.shape))
            total = total + xp.sum(terms)
    return total


DIFFERENTIABLE = [
    pytest.param(case, id=name)
    for case, name in zip(CASES, IDS, strict=True)
    if case.has_gradient
    and any(type(x) is np.ndarray and is_double(x) for x in leaves((case.args, case.options)))
]


def along_a_line(case, t, module=xnp, convert=xt.asarray):
    directions = np.random.default_rng(2)

    def moved(a):
        if not is_double(a):
            return convert(a.copy())
        direction = directions.normal(size=(2, *a.shape))
        direction = direction[0] + 1j * direction[1] if a.dtype.kind == "c" else direction[0]
        return convert(convert(a) + t * convert(direction))

    return score(call(module, case, mapped(moved, (case.args, case.options))))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_the_derivative_in_both_modes(case):
    ahead, behind = (along_a_line(case, t, np, np.asarray) for t in (STEP, -STEP))
    function, zero = partial(along_a_line, case), xt.asarray(0.0)
    for slope in grad(function)(zero), jvp(function, (zero,), (1.0,))[1]:
        assert slope.item() == pytest.approx((ahead - behind) / (2 * STEP), rel=1e-5, abs=1e-6)


# For some arguments, the shapes of their results or a Python value depend on the elements.
DEPEND_ON_VALUES = """
    allclose array_equal cov histogram histogram2d histogram_bin_edges histogramdd intersect1d
    linalg.eig linalg.eigvals linalg.lstsq real_if_close setdiff1d setxor1d union1d unique
    unique_counts unique_values
"""


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_under_vmap(case):
    points = [0.0, STEP]
    try:
        found = vmap(partial(along_a_line, case))(points)
    except BatchedError:
        assert case.name in DEPEND_ON_VALUES.split()
    else:
        expected = [along_a_line(case, t, np, np.asarray) for t in points]
        assert found.tolist() == pytest.approx(expected, rel=1e-9, abs=1e-10)


def test_every_native_function_has_a_case():
    tested = {id(attrgetter(case.name)(np)) for case in CASES}
    assert [function for function in calls.NATIVE if id(function) not in tested] == []
