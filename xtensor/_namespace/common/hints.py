"""Errors that give xtensor's spelling of what NumPy and PyTorch write differently."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from inspect import signature
from types import FunctionType
from typing import Any, NoReturn, TypeVar

import numpy as np

from xtensor import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What to write, and the names in NumPy and PyTorch that it replaces.
_SPELLINGS = {
    "Array": "ndarray Tensor",
    "abs": "absolute fabs",
    "acos": "arccos",
    "acosh": "arccosh",
    "asarray": "as_tensor asanyarray from_numpy",
    "asarray(x, copy=True)": "array copy clone",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh",
    "bitwise_invert": "invert bitwise_not",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "bool": "bool_",
    "broadcast_arrays": "broadcast_tensors",
    "clip": "clamp",
    "concat": "concatenate cat",
    "conj": "conjugate",
    "cumulative_max": "cummax",
    "cumulative_min": "cummin",
    "divide": "true_divide div",
    "equal": "eq",
    "eye": "identity",
    "float16": "half",
    "float32": "single",
    "float64": "double",
    "greater": "gt",
    "greater_equal": "ge",
    "int64": "int_ intp long",
    "less": "lt",
    "less_equal": "le",
    "linalg.cross": "cross",
    "linalg.diagonal": "diagonal",
    "linalg.inv": "inverse",
    "linalg.outer": "outer",
    "linalg.trace": "trace",
    "linalg.vector_norm": "norm",
    "matmul": "dot mm bmm mv",
    "max": "amax",
    "min": "amin",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "permute_dims": "permute",
    "pow": "power",
    "random.permutation": "randperm",
    "random.seed": "manual_seed",
    "remainder": "mod",
    "repeat": "repeat_interleave",
    "reshape(x, -1)": "ravel",
    "round": "around rint",
    "special.erf": "erf",
    "special.expit": "sigmoid",
    "special.gammaln": "lgamma",
    "special.log_softmax": "log_softmax",
    "special.logsumexp": "logsumexp",
    "special.softmax": "softmax",
    "subtract": "sub",
    "take_along_axis": "take_along_dim",
    "unique_values": "unique",
}

# Lines of PyTorch, and xtensor's. `_porting` fills this, since the layers may not import that.
OF_PYTORCH: dict[str, str] = {}

# The member that a line of PyTorch is about: `size` in `x.size(0)`, `values` in `x.max(d).values`.
_MEMBER = re.compile(r"(?:.*\)|\w+)\.(\w+)")


def _member_in(code: str) -> str:
    return _MEMBER.findall(code)[0]  # type: ignore[no-any-return]


def advice(spellings: Mapping[str, str], name: str, start: str = "") -> str:
    """What to write for the lines of PyTorch that begin with `start` and use `name`, if any.

    `spellings` maps such lines to xtensor's, which may end in a comment, or be nothing else.
    """
    return cite(
        spellings,
        lambda line: name in line and line.startswith(start) and _member_in(line) == name,
    )


def advice_on_path(path: str) -> str:
    """What to write for the lines of `OF_PYTORCH` that begin with this dotted name, if any."""
    return cite(OF_PYTORCH, re.compile(rf"{re.escape(path)}\b").match)


def cite(spellings: Mapping[str, str], applies: Callable[[str], object]) -> str:
    return ", and ".join(_worded(*pair) for pair in spellings.items() if applies(pair[0]))


def _worded(theirs: str, ours: str) -> str:
    code, _, remark = (part.strip() for part in ours.partition("#"))
    if not code:
        return f"for PyTorch's {theirs}, {remark}"
    return f"for PyTorch's {theirs} write {code}" + (f" ({remark})" if remark else "")


class _Absent:
    """Stands for an attribute that is not there, in order to word the error."""

    def __init__(self, name: str, spellings: Mapping[str, str]) -> None:
        self._name, self._spellings = name, spellings

    def __set_name__(self, holder: type, name: str) -> None:
        self._holder = holder

    @cached_property
    def _hint(self) -> str:
        return advice(self._spellings, self._name)

    def __get__(self, instance: object, owner: type) -> Any:
        name = self._name
        # In a class with several bases, a later one may have the attribute.
        later = super(self._holder, owner if instance is None else instance)
        if hasattr(later, name):
            return getattr(later, name)
        # With a `name` but no `obj`, Python adds no guess of its own.
        raise AttributeError(
            f"{owner.__name__!r} object has no attribute {name!r}; {self._hint}", name=name
        )


def explain_absent_members(owner: type, spellings: Mapping[str, str]) -> None:
    """Give advice for the members that `spellings` uses. They stay absent, even for `dir`."""
    members = {name: _Absent(name, spellings) for name in map(_member_in, spellings)}
    _native.add_fallback(owner, type("AbsentMembers", (), {"__slots__": (), **members}))


def explain_absent_names(module: str, counterpart: str) -> None:
    """Give advice for the names that a module lacks, and that PyTorch's `counterpart` has."""

    def refuse(name: str) -> NoReturn:
        message = f"module {module!r} has no attribute {name!r}"
        hint = advice_on_path(f"{counterpart}.{name}")
        raise AttributeError(f"{message}; {hint}" if hint else message)

    # Not in the module's source, where it would make a type checker accept every name.
    vars(sys.modules[module])["__getattr__"] = refuse


def explain_calls(module: str, *names: str) -> None:
    """Make these functions of a module `explained`, and the constructors of these classes."""
    members = vars(sys.modules[module])
    for name in names:
        if isinstance(members[name], type):
            members[name].__init__ = explained(members[name].__init__)
        else:
            members[name] = explained(members[name])


def explained(function: _Function) -> _Function:
    """`function`, with errors that the core's explainer sees, as it does those of a shortcut."""
    if type(function) is not FunctionType:
        return function
    return _native.in_front_of(function, None, None, False)


def missing_name_error(name: str, otherwise: str = "") -> AttributeError:
    """`otherwise` is the hint for a name that is not simply spelled differently."""
    hints = [f"write xtensor.{ours}" for ours, names in _SPELLINGS.items() if name in names.split()]
    if otherwise and not hints:
        hints.append(otherwise)
    if name in np.__all__:
        hints.append(f"use xtensor.numpy.{name}, which follows NumPy")
    message = f"module 'xtensor' has no attribute {name!r}"
    return AttributeError(f"{message}; {', or '.join(hints)}" if hints else message)


def hides_misplaced(function: _Function) -> _Function:
    """Leave `*misplaced` out of the signature that `inspect` shows.

    That parameter only catches options given by position, for `misplaced_error`. A wrapper could
    catch them too, but would slow every call.
    """
    del function.__annotations__["misplaced"]
    whole = signature(function)
    shown = [parameter for name, parameter in whole.parameters.items() if name != "misplaced"]
    vars(function)["__signature__"] = whole.replace(parameters=shown)
    return function


def misplaced_error(name: str, misplaced: tuple[object, ...], *options: str) -> TypeError:
    """`options` are those that NumPy takes in these positions, by default only `axis`."""
    written = as_keywords(dict(zip(options or ["axis"], misplaced, strict=False)))
    return TypeError(
        f"{name}: too many positional arguments; options go by name, so write {written}"
    )


def as_keywords(options: Mapping[str, object]) -> str:
    return ", ".join(
        f"{option}={value!r}" if _is_plain(value) else f"{option}=..."
        for option, value in options.items()
    )


def _is_plain(value: object) -> bool:
    items = value if isinstance(value, tuple | list) else (value,)
    return value is None or all(isinstance(item, int) for item in items)
