"""Errors that give xtensor's spelling to a program that was written for PyTorch.

They have the type and the first words that they would have anyway, and nothing becomes valid.
"""

import re
import sys
from collections.abc import Callable
from inspect import signature
from types import FunctionType
from typing import Any

from numpy import ndarray
from numpy.exceptions import AxisError

from xtensor import _native
from xtensor._namespace.common import hints
from xtensor._native import Array
from xtensor._porting.spellings import BY_POSITION, OF_ARRAYS, OF_SUBMODULES, SPELLINGS

# PyTorch's keywords, and the names that they may have here.
_KEYWORDS = {
    "diagonal": ("k",),
    "dim": ("axis", "axes"),
    "dims": ("axes", "axis"),
    "keepdim": ("keepdims",),
    "map_location": ("device",),
    "shifts": ("shift",),
    "size": ("shape",),
    "steps": ("num",),
    "unbiased": ("ddof", "correction"),
}
# Those that have no counterpart, and what to do.
_DROPPED_KEYWORDS = {
    "requires_grad": "set x.requires_grad = True on the result",
    "weights_only": "leave it out, since nothing in a file is ever run",
    **dict.fromkeys(("capturable", "foreach", "fused", "pin_memory"), "leave it out"),
    **dict.fromkeys(("device_ids", "output_device"), "leave it out, and call model.to(device)"),
}
_OTHER_KEYWORDS = {"as_tuple", "dim0", "dim1", "end_dim", "start_dim"}
# Functions that PyTorch gives integers after the first argument, and how many of them at least.
_TAKE_INTEGERS = {
    **{"view": 1, "flatten": 1, "transpose": 2, "repeat": 2},
    **{"zeros": 1, "ones": 1, "empty": 1},
}
# What the arguments in the lines of `BY_POSITION` stand for.
_TYPES: dict[str, Any] = {
    "x": object,
    "y": Array | ndarray,
    "d": int | tuple | list,
    "n": int,
    "True": bool,
}
# These return a function where their namesakes compute, so any error of theirs cites those.
_NAMESAKES = {"grad": "torch.autograd.grad", "checkpoint": "torch.utils.checkpoint.checkpoint"}
_WITHOUT_AXES = """arange asarray empty empty_like eye full full_like linspace ones ones_like tril
    triu zeros zeros_like"""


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


def _is_call_of(line: str, name: str, args: tuple[Any, ...]) -> bool:
    owner, called, *words = re.findall(r"\w+", line)
    types = [_TYPES[word] for word in (words if owner == "torch" else [owner, *words])]
    return called == name and len(args) == len(types) and all(map(isinstance, args, types))


def _explain(function: Any, error: Exception, /, *args: Any, **options: Any) -> Exception:
    """The error to raise for one that this call has raised."""
    name, found = function.__name__, []
    keyword = str(error).partition("unexpected keyword argument '")[2].partition("'")[0]
    found.append(_DROPPED_KEYWORDS.get(keyword, ""))
    if name in _NAMESAKES:
        found.append(hints.advice_on_path(_NAMESAKES[name]))
    if keyword in _KEYWORDS and (renamed := _renamed(function, options)):
        found.append(f"write {hints.as_keywords(renamed)}")
    if keyword in _KEYWORDS or keyword in _OTHER_KEYWORDS or _gives_integers(name, args):
        found.append(_advice(name, function.__qualname__.startswith("Array.")))
    message = str(error)
    by_position = hints.cite(BY_POSITION, lambda line: _is_call_of(line, name, args))
    if by_position and isinstance(error, TypeError) and not keyword:
        found.append(by_position)
        if isinstance(args[1], _TYPES["y"]):  # an array is no misplaced axis
            message = message.partition("; options go by name")[0]
    hint = "; ".join(filter(None, found))
    if hint in message or type(error) not in (TypeError, ValueError, AxisError):
        return error
    return type(error)(f"{message}; {hint}")


def _takes_axes(function: FunctionType) -> bool:
    code = function.__code__
    return not {"axis", "axes", "keepdims"}.isdisjoint(
        code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    )


def install(*modules: str) -> None:
    """Add the hints to Array, and to the functions that these modules export."""
    _native.set_explainer(_explain)
    hints.OF_PYTORCH.update(SPELLINGS | OF_SUBMODULES)
    hints.explain_absent_members(Array, OF_ARRAYS)
    for name, kind in {"size": "int", "is_contiguous": "bool", "data_ptr": "int"}.items():
        message = f"{kind!r} object is not callable; {_advice(name)}"
        setattr(Array, name, _native.no_method(getattr(Array, name), message))
    Array.view = hints.explained(Array.view)  # type: ignore[method-assign]
    wrappers: dict[FunctionType, FunctionType] = {}  # a function may be in several modules
    for names in (vars(sys.modules[module]) for module in modules):
        for name in names["__all__"]:
            value = names.get(name)
            if type(value) is FunctionType and (
                _takes_axes(value) or name in _WITHOUT_AXES.split()
            ):
                names[name] = wrappers.setdefault(value, hints.explained(value))
