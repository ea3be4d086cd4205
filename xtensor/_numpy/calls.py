"""The two ways in which a NumPy function runs: natively, or in NumPy on the same memory."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import wraps
from inspect import unwrap
from time import perf_counter
from types import BuiltinFunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from xtensor import _native
from xtensor._namespace.array.precision import rounded
from xtensor._namespace.array.printing import host_values
from xtensor._namespace.common.defaults import CPU, call_in_double, current, in_double, others_used
from xtensor._namespace.common.dtypes import DOUBLES
from xtensor._namespace.extra.settings import defaults
from xtensor._namespace.standard.data_types import float64
from xtensor._native import Array, for_caller
from xtensor._numpy import errors, small_calls
from xtensor._numpy.callers import libraries
from xtensor._numpy.operands import Declined

_F = TypeVar("_F", bound=Callable[..., Any])

# The modules whose functions only make, move or pick elements, and so meet no floating-point error.
_WITHOUT_ARITHMETIC = """applying blocks choices conversion creation editing grids indexing
    inspection joining padding positions repetition sets shapes sorting"""
# Those whose functions would put even float32 in the wrong place, if they computed in that.
_IN_DOUBLE = ("histograms", "padding", "quantiles")
# Those whose functions make or view arrays, or call the user's code, are not rounded under the
# default float32. Nor is `nextafter`, whose step that would undo.
_UNROUNDED = "applying conversion creation grids inspection positions shapes nextafter piecewise"
# These check `out` against the dtype of their result, and amplify no rounding.
_PRODUCTS = ("dot", "einsum")
# Each native function, by NumPy's own.
NATIVE: dict[Any, Callable[..., Any]] = {}
# How often, and for how long, each function has run in NumPy.
counts = Counter[str]()
seconds = defaultdict[str, float](float)
# Random draws are counted only for a report, as that takes longer than a single one does.
report = SimpleNamespace(is_wanted=False)


def name_of(function: Any) -> str:
    """As a program would write it after `np.`."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "a function")
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{name}".removesuffix(".__call__")
    parts = (getattr(function, "__module__", None) or "").split(".")
    is_nested = parts[0] == "numpy" and parts[1:2] in (["linalg"], ["fft"], ["random"])
    return f"{parts[1]}.{name}" if is_nested else name


def in_numpy(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Call NumPy on views of the Arrays. Its arrays of numbers come back as Arrays."""
    name, start = name_of(function), perf_counter()
    try:
        if _native.default_device() is CPU or not arrays_in((args, options)):
            return _native.call_in_numpy(function, args, options)
        with defaults(device=CPU):
            return _native.call_in_numpy(function, args, options)
    except (BufferError, TypeError) as refusal:
        if numpy_can_read((args, options)):
            raise
        message = f"{name}: with these arguments the call runs in NumPy, and {refusal}"
        raise type(refusal)(message) from None
    finally:
        counts[name] += 1
        seconds[name] += perf_counter() - start


def arrays_in(value: Any) -> list[Array]:
    """All within lists, tuples and dicts."""
    found, waiting, seen = [], [value], set()
    for item in waiting:
        if isinstance(item, Array):
            found.append(item)
        elif type(item) in (list, tuple, dict) and id(item) not in seen:
            seen.add(id(item))
            waiting += item.values() if isinstance(item, dict) else item
    return found


def host_copies(value: Any) -> Any:
    """`value` with NumPy's copies of its Arrays, whatever their devices and layers."""
    if isinstance(value, Array):
        values = host_values(_native.as_constant(value)).copy("K")
        return values[()] if _native.is_scalar(value) else values
    if type(value) is dict:
        return {key: host_copies(item) for key, item in value.items()}
    return type(value)(map(host_copies, value)) if type(value) in (list, tuple) else value


def numpy_can_read(value: Any) -> bool:
    return all(x.device is CPU and not _native.has_layers(x) for x in arrays_in(value))


def _checked(function: _F, theirs: _F, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The call under an `errstate` that asks for floating-point errors, which only NumPy finds."""
    if not errors.are_wanted():
        return function(*args, **options)
    # Any other function may give a view, which only xtensor can tie to its base.
    is_ufunc = isinstance(theirs, np.ufunc) or theirs.__name__.startswith("ufunc.")
    if is_ufunc and _native.default_device() is CPU and numpy_can_read((args, options)):
        raise Declined
    theirs(*host_copies(args), **host_copies(options))
    with errors.errstate(all="ignore"):
        return function(*args, **options)


def _wrapped(function: _F, theirs: Callable[..., Any]) -> _F:
    module, name = function.__module__.rpartition(".")[2], theirs.__name__
    checks = () if module in _WITHOUT_ARITHMETIC.split() else errors.checks
    # `vander` is the one function of `creation` that computes from an array.
    rounds = name == "vander" or {module, name}.isdisjoint(_UNROUNDED.split())
    may_round = others_used if rounds else ()
    code = unwrap(function).__code__
    positional = code.co_varnames[: code.co_argcount]
    place = positional.index("dtype") if "dtype" in positional else sys.maxsize

    def either_way(args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        try:
            if checks:
                return _checked(function, theirs, args, options)
            return function(*args, **options)
        except Declined:
            pass
        return in_numpy(theirs, args, options)

    def in_single(args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """As under the default float64, and with the results rounded once."""
        if not _native.needs_double(args, options):
            result = either_way(args, options)
            if type(result) is Array and result.dtype not in DOUBLES:
                return result
        else:
            dtype = args[place] if place < len(args) else options.get("dtype")
            is_asked = dtype is not None or "signature" in options or "sig" in options
            if name in _PRODUCTS and not is_asked:
                result = either_way(args, options)
            else:
                result = call_in_double(either_way, args, options)
            if is_asked:
                return result
        return rounded(result, (*args, *options.values()), needs_array=True)

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            if may_round and current.get()[0] is not float64:
                result = in_single(args, options)
            elif checks:
                result = _checked(function, theirs, args, options)
            else:
                result = function(*args, **options)
        except Declined:
            pass
        else:
            # A scalar may be computed now, and `fuse` need not store operands that are dead.
            del args, options
            return for_caller(result)
        return for_caller(in_numpy(theirs, args, options))

    return cast(_F, call)


def or_in_numpy(function: _F, theirs: Callable[..., Any], *, is_builtin: bool = False) -> _F:
    """`function`, with `theirs` called in its place if it declines, and its short ways."""
    name = name_of(theirs)
    if name in small_calls.REDUCING and libraries.runner_is_on:
        # Only a Python function can let go of its arguments before it returns.
        quick = _native.in_front_of(function, None, None, False)
        small_calls.attach(quick, function, name)
        return _wrapped(quick, theirs)
    ours = _wrapped(function, theirs)
    if is_builtin or small_calls.has_short_way(name):
        ours = _native.in_front_of(ours, function, Declined, is_builtin)
        small_calls.attach(ours, function, name)
    return ours


def native_in(module: ModuleType) -> Callable[[_F], _F]:
    """Make a function stand for the one of its name in this module of NumPy."""

    def decorate(function: _F) -> _F:
        theirs = getattr(module, function.__name__)
        is_builtin = isinstance(theirs, BuiltinFunctionType)
        if function.__module__.rpartition(".")[2] in _IN_DOUBLE:
            function = cast(_F, in_double(function))
        ours: Any = or_in_numpy(function, theirs, is_builtin=is_builtin)
        # A subclass of NumPy's array may pass a function on to the inherited `__array_function__`.
        ours._implementation = getattr(theirs, "_implementation", theirs)
        if is_builtin:
            ours.__module__ = f"xtensor.{module.__name__}"
        NATIVE[theirs] = ours
        return cast(_F, ours)

    return decorate


native = native_in(np)
