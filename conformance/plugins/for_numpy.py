"""Runs NumPy's test files as `python -m xtensor` would, and leaves some tests out by rule."""

import ast
import inspect
import re
import zlib
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy
import pytest

import xtensor.numpy
from xtensor._runner import importing

# Each rule is a pattern for a test's id, and one for its source.
LEFT_OUT = {
    "non-numeric dtypes": (
        r"(?i:unicode|string|str_|bytes|object|datetime|timedelta|(?<![a-z])nat(?![a-z])|void"
        r"|struct|record|field|flexible|rational|decimal|fraction)"
        r"|[\[-]([OSUVMm]|[<>|]?[SUV]\d+|[Mm]8(\[\w+\])?)[\]-]",
        r"$^",
    ),
    "NumPy's C internals": (
        r"(?i:refcount|reference_leak|sizeof|c_api|capi|cpu_|simd)",
        r"_tests\b|\b(umt|opflag_tests|ncu_tests|rational|get_buffer_info|getrefcount|tracemalloc"
        r"|__array_struct__|_internal|_multiarray_umath|_umath_linalg|lapack_lite|_get_strided_loop"
        r"|_resolve_dtypes_and_context|_ones_like|_arg|_aligned_zeros)\b",
    ),
    "subclassing": (
        r"(?i:subclass|subok|subtype)",
        r"class \w+\((np\.|numpy\.)?ndarray\b|\bnp\.(matrix|ma|recarray|rec)\b|__array_wrap__",
    ),
}


def _swapped(value, name):
    """xtensor's stand-in for a public function that a test takes from a private module."""
    if isinstance(value, ModuleType) and value.__name__.startswith("numpy."):
        return _Swapped(value)
    for theirs, ours in (numpy, xtensor.numpy), (numpy.linalg, xtensor.numpy.linalg):
        if name in theirs.__all__ and getattr(theirs, name) is value:
            return getattr(ours, name)
    return value


class _Swapped:
    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return _swapped(getattr(self._module, name), name)


class _PrivateImports(ast.NodeTransformer):
    def visit_ImportFrom(self, node):
        return self._then_swap(node, [a for a in node.names if _is_private(node.module or "")])

    def visit_Import(self, node):
        return self._then_swap(node, [a for a in node.names if a.asname and _is_private(a.name)])

    def _then_swap(self, node, aliases):
        here = f"__import__({__name__!r}, fromlist='*')"
        lines = [
            f"{a.asname or a.name} = {here}._swapped({a.asname or a.name}, {a.name!r})"
            for a in aliases
        ]
        added = [ast.parse(line).body[0] for line in lines]
        for part in (part for statement in added for part in ast.walk(statement)):
            ast.copy_location(part, node)
        return [node, *added]


def _is_private(module):
    return module.startswith(("numpy._core", "numpy.lib", "numpy.linalg._"))


def _is_a_test_file(path):
    return Path(path).name.startswith("test_") and Path(numpy.__file__).parent in Path(path).parents


class _Loader(importing.Loader):
    def get_data(self, path):
        return _PrivateImports().visit(ast.parse(super().get_data(path), path))


def pytest_addoption(parser):
    parser.addoption("--share", type=int, default=1, help="run one test in so many")
    parser.addoption("--left-out", action="store_true", help="run the tests that are left out")


def pytest_configure(config):
    importing.install(_is_a_test_file, _Loader)


@cache
def _source(function):
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""


def rule_against(item):
    name, source = item.nodeid.partition("::")[2], _source(getattr(item.function, "__code__", None))
    for rule, (in_id, in_source) in LEFT_OUT.items():
        if re.search(in_id, name) or re.search(in_source, source):
            return rule
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    share = config.getoption("--share")
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % share == 0]
    for item in items:
        if (rule := rule_against(item)) and not config.getoption("--left-out"):
            item.add_marker(pytest.mark.skip(reason=f"left out: {rule}"), append=False)
