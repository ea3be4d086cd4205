"""Every name of NumPy resolves, and the native ones have NumPy's signatures."""

import inspect
import pickle
import runpy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from processes import run

import xtensor as xt
import xtensor.numpy as xnp
from xtensor._numpy.calls import NATIVE

MODULES = ["numpy", "numpy.linalg", "numpy.fft", "numpy.random", "numpy.testing"]

# What NumPy 2.3 still lists as deprecated, and 2.4 has dropped.
REMOVED = {"itemset", "newbyteorder", "ptp", "reshape.newshape", "corrcoef.bias", "corrcoef.ddof"}
REMOVED |= {
    f"{nan}{name}.interpolation" for nan in ("", "nan") for name in ("quantile", "percentile")
}


@pytest.mark.parametrize("name", MODULES)
def test_every_name_resolves_and_pickles(name):
    ours, theirs = import_module(f"xtensor.{name}"), import_module(name)
    assert ours.__all__ == theirs.__all__ and set(theirs.__all__) <= set(dir(ours))
    for key in theirs.__all__:
        value, original = getattr(ours, key), getattr(theirs, key)
        assert callable(value) == callable(original), key
        if callable(value) and value is not original and name != "numpy.random":
            assert pickle.loads(pickle.dumps(value)) is value, key
    with pytest.raises(AttributeError, match="no_such_name"):
        ours.no_such_name  # noqa: B018


def test_other_submodules_are_numpys():
    from xtensor.numpy.lib.stride_tricks import as_strided

    assert xnp.ma is np.ma is import_module("xtensor.numpy.ma")
    assert as_strided is np.lib.stride_tricks.as_strided
    with pytest.raises(ModuleNotFoundError):
        import_module("xtensor.numpy.no_such_module")


@pytest.mark.parametrize(
    "theirs",
    [f for f in NATIVE if hasattr(f, "__name__") and not isinstance(f, np.ufunc)],
    ids=lambda function: function.__name__,
)
def test_a_native_function_takes_what_numpys_does(theirs):
    ours = NATIVE[theirs]
    assert ours.__doc__ and "return" in ours.__wrapped__.__annotations__
    try:
        listed = inspect.signature(theirs).parameters.values()
    except ValueError:  # NumPy 2.3 has none for its builtins
        return
    listed = [p for p in listed if f"{theirs.__name__}.{p.name}" not in REMOVED]
    signature = inspect.signature(ours)
    positional = [p for p in listed if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    named = [p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    by_position = signature.bind_partial(*(p.name for p in positional)).arguments
    for p in named:
        by_name = signature.bind_partial(**{p.name: p.name}).arguments
        assert p not in positional or by_name.items() <= by_position.items()


def test_an_array_has_every_public_member_of_numpys():
    public = [name for name in dir(np.ndarray) if name[0] != "_" and name not in REMOVED]
    assert [name for name in public if not hasattr(xt.Array, name)] == []


def test_arrays_print_as_numpys_only_once_the_module_is_imported():
    program = """
        import numpy, xtensor as xt
        x = xt.ones(1)
        print([x, x.std(), numpy.gradient(xt.ones(2))])
        import xtensor.numpy
        print([x, x.std()])
        x.requires_grad = True
        print([x])
    """
    assert run(program).splitlines() == [
        "[Array([1.], dtype=float64), Array(0., dtype=float64), Array([0., 0.], dtype=float64)]",
        "[array([1.]), np.float64(0.0)]",
        "[array([1.], requires_grad=True)]",
    ]


def test_what_runs_in_numpy_copies_nothing_and_then_fuses():
    x = xt.arange(6.0, device="cpu")
    assert xt.shares_memory(xnp.require(x), x)
    result = xnp.i0(x)
    assert type(result) is xt.Array and result.base is None and not xt._native.is_shared(result)


def test_draws_and_other_results_of_numpy_go_to_the_default_device():
    made = [xnp.random.rand(2), xnp.random.default_rng().random(2), xnp.hanning(3), xnp.array([1])]
    assert {x.device for x in made} == {xt.zeros(1).device}


def test_errors_are_found_in_a_tracked_computation():
    def f(x):
        with xnp.errstate(all="raise"):
            return xnp.sum(xnp.sinc(x - 1) / x)

    assert xt.autograd.grad(f)(xt.ones(1)).tolist() == [-1]
    with pytest.raises(FloatingPointError):
        xt.autograd.grad(f)(xt.zeros(1))


def test_views_keep_their_gradients_while_errors_are_checked():
    def f(x):
        with xnp.errstate(all="raise"):
            filled = xnp.zeros((2, 2))
            view, diagonal = xnp.transpose(filled), xnp.einsum("ii->i", filled)
            filled[:] = x
            return xnp.sum(view * x.T) + xnp.sum(diagonal)

    assert xt.autograd.grad(f)(xt.ones((2, 2))).tolist() == [[3, 2], [2, 3]]


@pytest.mark.parametrize("axis", [0, 1])
def test_shuffling_an_array_that_numpy_cannot_read(axis):
    expected, x = np.arange(12.0).reshape(4, 3), xt.arange(12.0).reshape(4, 3)
    x.requires_grad = True
    x = x * 1
    np.random.default_rng(0).shuffle(expected, axis=axis)
    xnp.random.default_rng(0).shuffle(x, axis=axis)
    assert x.tolist() == expected.tolist()


def test_the_table_of_names_is_current():
    script = runpy.run_path(Path(__file__).parents[2] / "docs" / "make_numpy_names.py")
    page = script["PAGE"].read_text()
    if f"NumPy {np.__version__} " not in page:
        pytest.skip("the table is of another version of NumPy")
    assert page == script["table"](), "run `make reference`"
