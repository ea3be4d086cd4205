"""Nothing public goes untested, and each row of the op table has its def and its reference."""

import inspect
from importlib import import_module
from operator import attrgetter

import pytest

import xtensor as xt
from xtensor import _native

CHAPTERS = ["aliases", "creation", "data_types", "elementwise", "fft", "indexing", "linalg"]
CHAPTERS += ["manipulation", "sorting", "statistics", "everyday", "memory"]
CHAPTERS += ["extrema", "random", "scatter", "special", "strides"]
# Tested with exchange and the runtime, where NumPy has no counterpart to compare with.
ELSEWHERE = ["__array_namespace_info__", "from_dlpack", "defaults", "set_defaults", "show_config"]
ELSEWHERE += [
    "get_num_threads",
    "set_num_threads",
    "empty_cache",
    "memory_stats",
    "set_cache_limit",
]
OPS = [name for name in dir(_native.ops) if not name.startswith("_") and name != "copy"]


def _recorded():
    modules = [import_module(f"test_{chapter}") for chapter in CHAPTERS]
    names = [record.name for module in modules for record in module.RECORDS]
    return names + [name for module in modules for name in getattr(module, "WITHOUT_RECORDS", [])]


def _public_functions(module):
    for name in module.__all__:
        value = getattr(module, name)
        if value is xt.cuda:  # tests/gpu has these
            continue
        if inspect.ismodule(value):
            yield from _public_functions(value)
        elif callable(value) and not inspect.isclass(value):
            yield value


def test_every_public_function_has_a_record():
    tested = {attrgetter(name)(xt) for name in _recorded() + ELSEWHERE}
    assert [f.__name__ for f in _public_functions(xt) if f not in tested] == []


@pytest.mark.parametrize("name", OPS)
def test_every_op_has_a_typed_def_and_a_reference(name):
    path = f"special.{name}" if name in xt.special.__all__ else name
    assert path != name or name in xt.__all__
    function = attrgetter(path)(xt)
    assert inspect.isfunction(function)
    assert function.__name__ == name
    assert function.__doc__
    parameters = inspect.signature(function).parameters
    assert "out" in parameters
    assert set(function.__annotations__) == {*parameters, "return"}
    assert path in _recorded()
