"""Nothing public goes untested, and each row of the op table has its def and its reference."""

import inspect
from operator import attrgetter
from pathlib import Path

import pytest
from elementwise_ops import UFUNC_OPS
from processes import run
from special_references import INNER

import xtensor as xt
from xtensor import _native

# Tested with exchange and the runtime, where NumPy has no counterpart to compare with.
ELSEWHERE = ["__array_namespace_info__", "from_dlpack", "defaults", "set_defaults", "show_config"]
ELSEWHERE += [
    "get_num_threads",
    "set_num_threads",
    "empty_cache",
    "memory_stats",
    "set_cache_limit",
    "fuse",
]
# These have a reference, but need no public function.
NOT_PUBLIC = {"copy", *UFUNC_OPS, *INNER}
OPS = [name for name in dir(_native.ops) if not name.startswith("_") and name not in NOT_PUBLIC]
LIST_COVERED = """
import os, sys, pytest

class Listing:
    def pytest_itemcollected(self, item):
        for mark in item.iter_markers("covers"):
            print(*mark.args, file=listing)

# Only the names go to the standard output, and pytest's report to the standard error.
with os.fdopen(os.dup(1), "w") as listing:
    os.dup2(2, 1)
    sys.exit(pytest.main(["--collect-only", "-qq", os.environ["FOLDER"]], [Listing()]))
"""


@pytest.fixture(scope="module")
def covered():
    """The names in the `covers` marks of tests/namespace, which each record's test has.

    Another pytest collects them, since this one may have been given only some of the files.
    """
    folder = Path(__file__).parent / "namespace"
    return run(LIST_COVERED, FOLDER=str(folder), PYTEST_ADDOPTS="").split()


def _public_functions(module):
    for name in module.__all__:
        value = getattr(module, name)
        if value is xt.cuda:  # tests/cuda has these
            continue
        if inspect.ismodule(value):
            yield from _public_functions(value)
        elif callable(value) and not inspect.isclass(value):
            yield value


def test_every_public_function_has_a_record(covered):
    tested = {attrgetter(name)(xt) for name in covered + ELSEWHERE}
    assert [f for f in _public_functions(xt) if f not in tested] == []


@pytest.mark.parametrize("name", OPS)
def test_every_op_has_a_typed_def_and_a_reference(name, covered):
    path = f"special.{name}" if name in xt.special.__all__ else name
    assert path != name or name in xt.__all__
    function = attrgetter(path)(xt)
    assert inspect.isfunction(function)
    assert function.__name__ == name
    assert function.__doc__
    parameters = inspect.signature(function).parameters
    assert "out" in parameters
    assert set(function.__annotations__) == {*parameters, "return"}
    assert path in covered
