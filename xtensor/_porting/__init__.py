"""Errors that give xtensor's spelling to a program that was written for PyTorch.

They have the type and the first words that they would have anyway, and nothing becomes valid.
"""

import sys
from collections.abc import Callable
from inspect import signature
from types import FunctionType
from typing import Any

from numpy.exceptions import AxisError

from xtensor import _native
from xtensor._namespace.common import hints
from xtensor._native import Array
from xtensor._porting.spellings import OF_ARRAYS, SPELLINGS

# PyTorch's keywords, and the names that they may have here.
_KEYWORDS = {
    "dim": ("axis", "axes"),
    "dims": ("axes", "axis"),
    "keepdim": ("keepdims",),
    "shifts": ("shift",),
    "unbiased": ("ddof", "correction"),
}
_OTHER_KEYWORDS = {"as_tuple", "descending", "dim0", "dim1", "end_dim", "start_dim"}
# Functions that PyTorch gives integers after the first argument, and how many of them at least.
_TAKE_INTEGERS = {
    **{"view": 1, "flatten": 1, "transpose": 2, "repeat": 2},
    **{"zeros": 1, "ones": 1, "empty": 1},
}
_CREATORS = """arange asarray empty empty_like eye full full_like linspace ones ones_like zeros
    zeros_like"""


def _advice(name: str, is_method: bool = False) -> str:
    """PyTorch's functions are mostly its methods too, so the advice for those serves."""
    of_function = "" if is_method else hints.advice(SPELLINGS, name, "torch.")
    return of_function or hints.advice(SPELLINGS, name, f"x.{name}")


def missing_name_error(name: str) -> AttributeError:
    return hints.missing_name_error(name, _advice(name))


def _renamed(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options that have another name here, under that name."""
    known = signature(function).parameters
    return {
        names[0]: int(value) if key == "unbiased" and isinstance(value, bool) else value
        for key, value in options.items()
        if (names := [name for name in _KEYWORDS.get(key, ()) if name in known])
    }


def _gives_integers(name: str, args: tuple[Any, ...]) -> bool:
    given = args[1] if len(args) == 2 and isinstance(args[1], tuple | list) else args[1:]
    if name not in _TAKE_INTEGERS or not all(isinstance(item, int) for item in given):
        return False
    return len(args) == 3 if name == "transpose" else len(given) >= _TAKE_INTEGERS[name]


def _explain(function: Any, error: Exception, /, *args: Any, **options: Any) -> Exception:
    """The error to raise for one that this call has raised."""
    name, found = function.__name__, []
    keyword = str(error).partition("unexpected keyword argument '")[2].partition("'")[0]
    if keyword == "requires_grad":
        found.append("set x.requires_grad = True on the result")
    if keyword in _KEYWORDS and (renamed := _renamed(function, options)):
        found.append(f"write {hints.as_keywords(renamed)}")
    if keyword in _KEYWORDS or keyword in _OTHER_KEYWORDS or _gives_integers(name, args):
        found.append(_advice(name, function.__qualname__.startswith("Array.")))
    hint = "; ".join(filter(None, found))
    if hint in str(error) or type(error) not in (TypeError, ValueError, AxisError):
        return error
    return type(error)(f"{error}; {hint}")


def _takes_axes(function: FunctionType) -> bool:
    code = function.__code__
    return not {"axis", "axes", "keepdims"}.isdisjoint(
        code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    )


def install(*modules: str) -> None:
    """Add the hints to Array, and to the functions that these modules export."""
    _native.set_explainer(_explain)
    hints.explain_absent_members(Array, OF_ARRAYS)
    for name, kind in {"size": "int", "is_contiguous": "bool", "data_ptr": "int"}.items():
        message = f"{kind!r} object is not callable; {_advice(name)}"
        setattr(Array, name, _native.no_method(getattr(Array, name), message))
    Array.view = hints.explained(Array.view)  # type: ignore[method-assign]
    wrappers: dict[FunctionType, FunctionType] = {}  # a function may be in several modules
    for names in (vars(sys.modules[module]) for module in modules):
        for name in names["__all__"]:
            value = names.get(name)
            if type(value) is FunctionType and (_takes_axes(value) or name in _CREATORS.split()):
                names[name] = wrappers.setdefault(value, hints.explained(value))
