"""Errors that give xtensor's spelling."""

import inspect
import re
from operator import attrgetter

import pytest
from processes import run

import xtensor as xt
from xtensor._namespace.common import hints

CATCHING = [name for name in xt.__all__ if "__signature__" in dir(getattr(xt, name))]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("concatenate", "; write xtensor.concat, or use xtensor.numpy.concatenate, which"),
        ("cat", "; write xtensor.concat$"),
        ("histogram", "; use xtensor.numpy.histogram, which follows NumPy$"),
        ("nonsense", "$"),
    ],
)
def test_a_missing_name(name, hint):
    with pytest.raises(AttributeError, match=f"^module 'xtensor' has no attribute '{name}'{hint}"):
        getattr(xt, name)


def test_each_spelling_exists_and_replaces_names_that_do_not():
    for ours, names in hints._SPELLINGS.items():
        attrgetter(ours.partition("(")[0])(xt)
        assert not any(hasattr(xt, name) for name in names.split())


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        ("xt.sum(x, 0)", "axis=0"),
        ("xt.mean(x, (0, 1))", "axis=(0, 1)"),
        ("xt.sort(x, None)", "axis=None"),
        ("xt.concat([x, x], 1)", "axis=1"),
        ("xt.roll(x, 3, -1)", "axis=-1"),
        ("xt.diff(x, 2, 0)", "axis=0"),
        ("xt.sum(x, x)", "axis=..."),
    ],
)
def test_an_option_by_position(call, hint):
    with pytest.raises(TypeError, match=f"write {re.escape(hint)}$"):
        eval(call, {"xt": xt, "x": xt.ones((2, 2))})


@pytest.mark.parametrize("name", CATCHING)
def test_what_catches_an_option_raises_and_does_not_show(name):
    function = getattr(xt, name)
    parameters = inspect.signature(function).parameters
    assert set(function.__annotations__) == {*parameters, "return"}
    assert "misplaced" not in parameters
    positional = [p for p in parameters.values() if p.kind != p.KEYWORD_ONLY]
    with pytest.raises(TypeError, match=f"^{name}: too many positional arguments"):
        function(*[1] * len(positional), 0)


def test_the_large_modules_load_on_first_use():
    program = """
        import sys, xtensor as xt
        for name in "random", "autograd", "nn", "numpy":
            print(f"xtensor.{name}" in sys.modules, getattr(xt, name).__name__)
    """
    assert run(program).splitlines() == [
        f"False xtensor.{name}" for name in ("random", "autograd", "nn", "numpy")
    ]
