"""Taking each element from one of several arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_result, convert
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.dtypes import is_float8
from xtensor._namespace.common.types import PYTHON_SCALARS, DType
from xtensor._namespace.standard.creation_functions import zeros_like
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._namespace.standard.searching_functions import nonzero
from xtensor._native import Array, ops, reductions
from xtensor._numpy.calls import native
from xtensor._numpy.casting import cast, require_cast
from xtensor._numpy.operands import (
    NO_VALUE,
    Declined,
    destination,
    device_among,
    movable,
    operand,
    operands,
)
from xtensor._numpy.results import into

__all__ = ["choose", "piecewise", "select", "where"]

# Up to this many full arrays, `choose` selects from each in turn, and spares the copy of a stack.
_FEW_CHOICES = 4


def _alternatives(values: Sequence[Any], beside: Sequence[Any]) -> tuple[list[Any], DType]:
    """Arrays and Python's numbers, and the dtype that they promote to."""
    device = device_among((*beside, *values))
    found = [x if type(x) in PYTHON_SCALARS else movable(x, device) for x in values]
    typed = {x.dtype for x in found if isinstance(x, Array)}
    if any(map(is_float8, typed)) and (len(typed) > 1 or complex in map(type, found)):
        raise Declined  # xtensor mixes float8 with nothing else
    return found, _native.result_type(found)


def _is_simple(x: Any, y: Any) -> bool:
    """Whether the primitive takes these two alternatives as they are, as it does most."""
    if type(x) is not Array:
        x, y = y, x
    if type(x) is not Array:
        return type(x) is type(y) is float
    if type(y) is Array:
        return x.dtype == y.dtype
    return type(y) is float or (type(y) is int and 0 <= y < 128)


def _fitted(value: Any, dtype: DType) -> Any:
    """A Python integer as NumPy's `where` stores it, which some versions do by wrapping it."""
    if type(value) is not int or (-128 < value < 128 and (value >= 0 or dtype.kind != "u")):
        return value
    return np.where(True, value, np.zeros((), dtype)).item() if dtype.kind in "iu" else value


@native
def where(condition: Any, x: Any = NO_VALUE, y: Any = NO_VALUE, /) -> Any:
    """`x` where the condition holds and `y` elsewhere, or without them `nonzero(condition)`."""
    if type(condition) is Array and _is_simple(x, y):
        return _native.set_scalar(ops.where(condition, x, y), False)
    if x is NO_VALUE:
        return nonzero(movable(condition))
    if y is NO_VALUE:
        raise ValueError("either both or neither of x and y should be given")
    mask = movable(condition, device_among((x, y)))
    (x, y), dtype = _alternatives((x, y), (mask,))
    return _native.set_scalar(ops.where(mask, _fitted(x, dtype), _fitted(y, dtype)), False)


@native
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    """The choice whose condition is the first to hold, or `default` where none does."""
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if len(condlist) == 0:
        raise ValueError("select with an empty condition list is not possible")
    device = device_among((*condlist, *choicelist, default))
    masks = [operand(condition, device) for condition in condlist]
    choices, dtype = _alternatives([*choicelist, default], masks)
    for position, mask in enumerate(masks):
        if mask.dtype.kind != "b":
            raise TypeError(f"invalid entry {position} in condlist: should be boolean ndarray")
    result = _as_array(choices.pop(), dtype, masks[0])
    for mask, choice in zip(reversed(masks), reversed(choices), strict=True):
        result = ops.where(mask, choice, result)
    return _native.set_scalar(result, False)


def _as_array(value: Any, dtype: DType, beside: Array) -> Array:
    if isinstance(value, Array):
        return convert(value, dtype)
    return _native.full(shape=(), value=_fitted(value, dtype), dtype=dtype, device=beside.device)


@native
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    """Give the elements that each condition selects to its function, or set them to its constant.

    A later condition overrides an earlier one. One more function takes what none has selected.
    """
    values = operand(x)
    is_single = np.isscalar(condlist) or getattr(condlist, "ndim", 1) == 0
    if is_single or (values.ndim and not _is_array_like(condlist[0])):
        condlist = [condlist]
    masks = [cast(operand(condition, values.device), np.dtype(bool)) for condition in condlist]
    count = len(masks)
    if len(funclist) == count + 1:
        masks.append(~reductions.any(operand(masks), axis=0))
    elif len(funclist) != count:
        raise ValueError(
            f"with {count} condition(s), either {count} or {count + 1} functions are expected"
        )
    result = zeros_like(values)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (selected := values[mask]).size:
            result[mask] = piece(selected, *args, **kw)
    return result


def _is_array_like(value: Any) -> bool:
    return isinstance(value, list | np.ndarray) or (isinstance(value, Array) and value.ndim > 0)


def _valid_choices(numbers: Array, count: int, mode: Any) -> Array:
    require_cast(numbers.dtype, int64, "safe")
    numbers = convert(numbers, int64)
    if mode in ("clip", 0):
        return ops.clip(numbers, 0, count - 1)
    if mode in ("wrap", 1):
        return numbers % count
    if mode not in ("raise", 2, None):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if numbers.size and holds_anywhere(
        (reductions.min(numbers) < 0) | (reductions.max(numbers) >= count)
    ):
        raise ValueError(f"invalid entry in choice array: there are only {count} choices")
    return numbers


@native
def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    """At each place, the element of the choice whose number `a` holds there. All broadcast."""
    if isinstance(choices, list | tuple):
        numbers = operand(a, device_among((*choices, out)))
    else:
        numbers, choices = operands(a, choices)
    if len(choices) == 0:
        raise ValueError("choose: 0-length sequence of choices")
    if isinstance(choices, Array):
        result = _from_stack(choices, _valid_choices(numbers, len(choices), mode))
    else:
        found, dtype = _alternatives(choices, (numbers,))
        options = [_as_array(x, dtype, numbers) for x in found]
        result = _from_list(options, _valid_choices(numbers, len(options), mode))
    if out is not None and destination(out).shape != result.shape:
        raise TypeError(f"choose: invalid shape for output array: the result's is {result.shape}")
    return into(out, as_result(result))


def _from_list(options: list[Array], numbers: Array) -> Array:
    common = broadcast_shapes(*[x.shape for x in options])
    if not (common and 1 < len(options) <= _FEW_CHOICES):
        layers = [_native.broadcast_to(x, shape=(1, *common)) for x in options]
        return _from_stack(_native.concat(*layers, axis=0), numbers)
    result = options[0]
    for number, option in enumerate(options[1:], 1):
        result = ops.where(numbers == number, option, result)
    return result


def _from_stack(stack: Array, numbers: Array) -> Array:
    if stack.ndim == 1:
        return _native.gather(stack, numbers, axis=0, trusted=True)
    shape = broadcast_shapes(stack.shape[1:], numbers.shape)
    stack = stack[(slice(None), *[None] * (len(shape) + 1 - stack.ndim))]
    numbers = _native.broadcast_to(numbers, shape=(1, *shape))
    return _native.take_along_axis(stack, numbers, axis=0, trusted=True)[0]
