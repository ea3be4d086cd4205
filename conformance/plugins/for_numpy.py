"""Runs NumPy's test files as `python -m xtensor` would, and leaves some tests out by rule."""

import ast
import inspect
import re
import zlib
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy
import pytest

import xtensor.numpy
from xtensor import _native
from xtensor._runner import importing

# A test is about non-numeric dtypes if a parameter is one, or if its name has one of these words.
_NON_NUMERIC = """bytestring datetime decimal fields? flexible fraction nat obj objects? record
    strings? struct (un)?structured timedelta unicode v?string void"""
# Where a word of these rules means something else: the text of an option or of a file, say.
_OTHER_MEANINGS = (
    r"unicode_(kind|mode|ordering|typestr)|TestIO::.*string|string_arg"
    r"|iterable_object|not_structured|(int|tuple)_subclass"
)
_INTERNALS = "c_?api incref leaks? memleak npymath refcount(ing)? size_of"
# The extension modules that NumPy builds for its tests alone, and its private C interfaces.
_INTERNAL_CODE = (
    r"\b(_multiarray_tests|_rational_tests|ncu_tests|opflag_tests|umt|_dtype_from_pep3118"
    r"|_add_newdoc_ufunc|_internal|_resolve_dtypes_and_context|_warn_on_write)\b"
)
# These use such code beside the public functions that they are about.
_MIXED = r"::test_(\w+_argument|pickle|scalars|ufunc_at_\w+|ufunc_override_methods)$"
_SUBCLASSING = "ma masked subclass(es|ing)? subok subtype"

# Of a function with more sets of parameters than this, a share takes only so many.
_MOST_PARAMETERS = 12
_SWAP = f"__import__({__name__!r}, fromlist='*')._swapped"


def _swapped(value, name):
    """xtensor's stand-in for a public function that a test takes from a private module."""
    if isinstance(value, ModuleType) and value.__name__.startswith("numpy."):
        return _Swapped(value)
    for theirs, ours in (numpy, xtensor.numpy), (numpy.linalg, xtensor.numpy.linalg):
        if name in theirs.__all__ and getattr(theirs, name) is value:
            return getattr(ours, name)
    return value


class _Swapped:
    __slots__ = ("_module",)

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return _swapped(getattr(self._module, name), name)

    @property
    def __dict__(self):
        return {name: getattr(self, name) for name in vars(self._module)}


class _PrivateNames(ast.NodeTransformer):
    def visit_ImportFrom(self, node):
        return self._then_swap(node, [a for a in node.names if _is_private(node.module or "")])

    def visit_Import(self, node):
        return self._then_swap(node, [a for a in node.names if a.asname and _is_private(a.name)])

    def visit_Attribute(self, node):
        if node.attr == "_core" and getattr(node.value, "id", None) == "np":
            return _parsed(f"{_SWAP}(np._core, '_core')", node).value
        return self.generic_visit(node)

    def _then_swap(self, node, aliases):
        names = {alias.asname or alias.name: alias.name for alias in aliases}
        return [node, *(_parsed(f"{a} = {_SWAP}({a}, {b!r})", node) for a, b in names.items())]


def _parsed(line, place):
    statement = ast.parse(line).body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, place)
    return statement


def _is_private(module):
    return module.startswith(("numpy._core", "numpy.lib", "numpy.linalg._"))


def _is_a_test_file(path):
    return Path(path).name.startswith("test_") and Path(numpy.__file__).parent in Path(path).parents


class _Loader(importing.Loader):
    def get_data(self, path):
        return _PrivateNames().visit(ast.parse(super().get_data(path), path))


def pytest_addoption(parser):
    parser.addoption("--share", type=int, help="run one test function in so many")
    parser.addoption("--left-out", action="store_true", help="run only the tests left out")
    parser.addoption("--twins", action="store_true", help="let small calls go to NumPy, as usual")


def pytest_configure(config):
    _native.allow_shortcuts(True, config.getoption("--twins"))
    importing.install(_is_a_test_file, _Loader)


def _has_word(name, words):
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\d+|::", "_", name).lower()
    return re.search(rf"(?<![a-z])({'|'.join(words.split())})(?![a-z])", spaced)


def _is_non_numeric(parameter, value):
    """A string counts only where the parameter's name says that it is a dtype."""
    if isinstance(value, numpy.ndarray | numpy.generic):
        value = value.dtype
    elif not isinstance(value, numpy.dtype) and not re.search(r"dtype|(^|_)dt(\d|y|$)", parameter):
        return False
    try:
        return numpy.dtype(value).kind not in "biufc"
    except (TypeError, ValueError):
        return False


@cache
def _rule_against_function(name, code):
    if re.search(_OTHER_MEANINGS, name):
        return None
    if _has_word(name, _NON_NUMERIC):
        return "non-numeric dtypes"
    if _has_word(name, _INTERNALS):
        return "NumPy's C internals"
    if code and re.search(_INTERNAL_CODE, " ".join(code.co_names)) and not re.search(_MIXED, name):
        return "NumPy's C internals"
    return "subclassing" if _has_word(name, _SUBCLASSING) else None


def _function_of(test_id):
    return test_id.partition("[")[0]


def rule_against(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if any(_is_non_numeric(name, value) for name, value in parameters.items()):
        return "non-numeric dtypes"
    code = getattr(inspect.unwrap(item.function), "__code__", None)
    return _rule_against_function(_function_of(item.nodeid).partition("::")[2], code)


def _share(items, step):
    """Every so many functions in order, so that each file and each class has its part."""
    functions = defaultdict(list)
    for item in items:
        if not rule_against(item):
            functions[_function_of(item.nodeid)].append(item)
    # A stride would fall in step with the grid of parameters, and miss whole dtypes.
    scattered = [
        sorted(tests, key=lambda item: zlib.crc32(item.nodeid.encode()))[:_MOST_PARAMETERS]
        for tests in list(functions.values())[::step]
    ]
    chosen = {item for tests in scattered for item in tests}
    return [item for item in items if item in chosen]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--left-out"):
        items[:] = filter(rule_against, items)
    elif step := config.getoption("--share"):
        items[:] = _share(items, step)
    else:
        for item in items:
            if rule := rule_against(item):
                item.add_marker(pytest.mark.skip(reason=f"left out: {rule}"), append=False)


def _rate(ran, failed):
    passed = len(ran - failed)
    return f"{passed:>6} of {len(ran):>5} {passed / len(ran):>7.1%}"


def pytest_terminal_summary(terminalreporter):
    """The pass rates. A few functions have most of the tests, so functions are counted too."""
    stats = terminalreporter.stats
    failed = {report.nodeid for kind in ("failed", "error") for report in stats.get(kind, ())}
    groups = defaultdict(set)
    for test in sorted(failed | {report.nodeid for report in stats.get("passed", ())}):
        groups[test.partition("::")[0]].add(test)
    if groups:
        groups["all"] = set().union(*groups.values())
        terminalreporter.write_line(f"{'':<36}{'tests':>23}{'test functions':>23}")
    for name, tests in groups.items():
        by_function = _rate(set(map(_function_of, tests)), set(map(_function_of, failed)))
        terminalreporter.write_line(f"{name:<36}{_rate(tests, failed)}{by_function}")
