"""The call of a ufunc with any of NumPy's options. NumPy's own ufunc chooses the dtypes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.dtypes import is_float8
from xtensor._namespace.common.types import PYTHON_SCALARS, DType
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._native import Array, ops
from xtensor._numpy.casting import cast, require_cast, warn
from xtensor._numpy.operands import (
    NO_VALUE,
    Declined,
    destination,
    device_among,
    is_held,
    operand,
)
from xtensor._numpy.results import copied, is_fortran, order_letter

BOOL = np.dtype(bool)
# How `resolve_dtypes` is told of what is no array.
_WEAK = {type(None): None, bool: BOOL, int: int, float: float, complex: complex}
_WARNS_OF_WHERE = np.lib.NumpyVersion(np.__version__) >= "2.4.0.dev0"


@dataclass(frozen=True, slots=True)
class Loop:
    """How one of NumPy's ufuncs is computed."""

    ufunc: Any
    kernel: Callable[..., Any]
    promotes: bool  # whether the kernel is a primitive that chooses NumPy's dtypes by itself


@lru_cache(maxsize=4096)
def _resolved(
    ufunc: Any, given: tuple[Any, ...], signature: Any, casting: Any, reduction: bool, _: Any
) -> tuple[DType, ...]:
    if casting == "equiv":
        # Python's numbers must then match as they are. Passed as types, they crash NumPy 2.4.
        given = tuple([np.dtype(kind) if isinstance(kind, type) else kind for kind in given])
    fixed = {} if signature is None else {"signature": signature}
    found = tuple(ufunc.resolve_dtypes(given, casting=casting, reduction=reduction, **fixed))
    if not all(is_held(dtype) and not is_float8(dtype) for dtype in found):
        raise Declined
    return found


def loop_dtypes(
    ufunc: Any,
    values: Sequence[Any],
    signature: Any = None,
    casting: Any = "same_kind",
    reduction: bool = False,
) -> tuple[DType, ...]:
    """The dtypes of NumPy's loop for these inputs and outputs: Arrays, Python's numbers or None."""
    given = tuple([x.dtype if isinstance(x, Array) else _WEAK[type(x)] for x in values])
    # float64 equals both `float` and None, so the dtypes alone would not tell two calls apart.
    return _resolved(ufunc, given, signature, casting, reduction, tuple(map(type, values)))


def fixed_dtypes(ufunc: Any, dtype: Any, signature: Any) -> Any:
    """`dtype=` or `signature=` of a call, as a signature."""
    if signature is NO_VALUE:
        return None if dtype is None else (None,) * ufunc.nin + (dtype_option(dtype),) * ufunc.nout
    if dtype is not None:
        raise TypeError("cannot specify both 'signature' and 'dtype'")
    if not isinstance(signature, str | bytes | tuple):
        raise TypeError("the signature object to ufunc must be a string or a tuple")
    return signature


def dtype_option(dtype: Any) -> Any:
    """A dtype in a form that can be hashed. The class of a dtype is accepted too."""
    return dtype if isinstance(dtype, type) else np.dtype(dtype)


def outputs_of(ufunc: Any, positional: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
    """An array or None for each result, from the arguments after the inputs or from `out=`."""
    if positional:
        if out is not NO_VALUE:
            raise TypeError("cannot specify 'out' as both a positional and keyword argument")
        if any(x is ... for x in positional):
            raise TypeError("out=... is only allowed as a keyword argument.")
        return positional + (None,) * int(ufunc.nout - len(positional))
    if out is NO_VALUE or out is ...:
        return (None,) * int(ufunc.nout)
    if type(out) is not tuple:
        if ufunc.nout > 1:
            raise TypeError("'out' must be a tuple of arrays")
        return (out,)
    if len(out) != ufunc.nout:
        raise ValueError("The 'out' tuple must have exactly one entry per ufunc output")
    if any(x is ... for x in out):
        raise TypeError("must use `...` as `out=...` and not per-operand/in a tuple")
    return out


def target_of(out: Any) -> Array | None:
    """The Array that an output is written through, if one was given."""
    if out is None:
        return None
    target = destination(out)
    if is_float8(target.dtype):
        raise Declined
    if _native.is_readonly(target):
        raise ValueError("output array is read-only")
    return target


def mask_of(where: Any, device: Device | None) -> Array | None:
    """`where=` as an array of bools, or None if it selects everything."""
    if where is True:
        return None
    mask = operand(False if where is None else where, device)
    if isinstance(where, Array | np.ndarray):
        require_cast(mask.dtype, BOOL, "safe")
    return cast(mask, BOOL)


def require_options(args: Sequence[Any], casting: Any, order: Any, subok: Any) -> None:
    if type(subok) is not bool:
        raise TypeError("'subok' must be a boolean")
    if not isinstance(casting, str | bytes):
        raise TypeError(f"casting must be str, not {type(casting).__name__}")
    order_letter(order)
    if casting == "no":  # an operand has lost its byte order by the time the loop is chosen
        for dtype in [x.dtype for x in args if isinstance(x, np.ndarray)]:
            require_cast(dtype, dtype.newbyteorder("="), casting)


def in_order(result: Array, order: Any, inputs: Sequence[Any]) -> Array:
    """A new result, laid out as `order=` asks. Primitives already follow their operands."""
    letter = order_letter(order, "K")
    if letter == "A":
        letter = "F" if all(is_fortran(x) for x in inputs if isinstance(x, Array)) else "C"
    if letter == "K" or (result.is_contiguous if letter == "C" else is_fortran(result)):
        return result
    return copied(result, letter)


def as_returned(result: Array, out: Any) -> Array:
    """A new 0-d result is a scalar, unless `out=...` asks for an array."""
    return _native.set_scalar(result, out is not ...)


def _in_loop_dtypes(
    loop: Loop, inputs: list[Any], dtypes: Sequence[DType], device: Device | None
) -> list[Any]:
    converted = [cast(x, dtypes[i]) if isinstance(x, Array) else x for i, x in enumerate(inputs)]
    if all(isinstance(x, Array) for x in converted):
        return converted
    # A primitive does better with a number itself: `x ** 2` squares, and `x < 2**70` is exact.
    is_primitive = isinstance(loop.kernel, _native.Primitive)
    if is_primitive and device_among(converted) and _native.result_type(converted) == dtypes[0]:
        return converted
    return [
        x if isinstance(x, Array) else cast(operand(np.array(x, _as_given(x, t)), device), t)
        for x, t in zip(converted, dtypes, strict=False)
    ]


def _as_given(number: complex, dtype: DType) -> DType | None:
    """The dtype that a number is read in. One of a higher kind is cast afterwards, unsafely."""
    return dtype if np.result_type(number, dtype) == dtype else None


def require_shape(target: Array, shape: tuple[int, ...]) -> None:
    if target.shape != shape:
        raise ValueError(
            f"non-broadcastable output operand with shape {target.shape} doesn't match the "
            f"broadcast shape {shape}"
        )


def _full_shape(arrays: Sequence[Array], targets: Sequence[Array | None]) -> tuple[int, ...]:
    written = [x for x in targets if x is not None]
    shapes = {x.shape for x in (*written, *arrays)}
    shape = shapes.pop() if len(shapes) == 1 else broadcast_shapes(*shapes)
    for target in written:
        require_shape(target, shape)
    return shape


def _delivered(
    results: list[Array], targets: list[Array | None], mask: Array | None
) -> list[Array]:
    """Each result in its target, or else as a new array, which is zero outside the mask."""
    shape = _full_shape(results if mask is None else (*results, mask), targets)
    if mask is not None and len(results) > 1:
        mask = mask.copy()  # the first write may change it
    delivered = []
    for result, target in zip(results, targets, strict=True):
        if target is None:
            new = result if mask is None else ops.where(mask, result, False)
            delivered.append(
                new if new.shape == shape else _native.broadcast_to(new, shape=shape).copy()
            )
            continue
        values = convert(cast(result, target.dtype), device=target.device)
        if mask is None:
            _native.assign(target, values)
        else:
            ops.where(convert(mask, device=target.device), values, target, out=target)
        delivered.append(target)
    return delivered


def call(
    loop: Loop,
    args: tuple[Any, ...],
    /,
    *,
    out: Any = NO_VALUE,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
    dtype: Any = None,
    subok: Any = True,
    signature: Any = NO_VALUE,
) -> Any:
    """Apply an elementwise ufunc to `args`, which are its inputs and perhaps its outputs."""
    ufunc, nin = loop.ufunc, loop.ufunc.nin
    outputs = outputs_of(ufunc, args[nin:], out)
    targets = [target_of(x) for x in outputs]
    device = device_among((*args[:nin], where, *targets))
    inputs = [x if type(x) in PYTHON_SCALARS else operand(x, device) for x in args[:nin]]
    mask, fixed = mask_of(where, device), fixed_dtypes(ufunc, dtype, signature)
    if fixed is None and device_among(inputs) is None:
        inputs = [operand(x, device) for x in inputs]
    require_options(args, casting, order, subok)
    dtypes = loop_dtypes(ufunc, inputs + targets, fixed, casting)
    if mask is not None and _WARNS_OF_WHERE and out is NO_VALUE and len(args) == nin:
        message = "'where' used without 'out' leaves the other elements arbitrary; pass out=None"
        warn(message + " if that is meant", UserWarning)

    if not loop.promotes or fixed is not None:
        inputs = _in_loop_dtypes(loop, inputs, dtypes, device)
    if mask is not None and loop.kernel is ops.pow and dtypes[1].kind == "i":
        # A negative exponent is an error only where it is selected.
        inputs[1] = ops.where(mask, convert(operand(inputs[1], device), dtypes[1]), 0)
    computed = loop.kernel(*inputs) if ufunc.nout > 1 else (loop.kernel(*inputs),)
    results = _delivered(list(map(convert, computed, dtypes[nin:])), targets, mask)
    returned = [
        as_returned(in_order(result, order, inputs), out) if given is None else given
        for result, given in zip(results, outputs, strict=True)
    ]
    return tuple(returned) if ufunc.nout > 1 else returned[0]


def call_primitive(loop: Loop, inputs: tuple[Any, ...], out: Any) -> Any:
    """`call` with only `out=`, for a loop that promotes. It makes no temporary."""
    target = target_of(out)
    device = device_among((*inputs, target))
    values = [x if type(x) in PYTHON_SCALARS else operand(x, device) for x in inputs]
    if target is not None and target.device is not device:
        return call(loop, inputs, out=out)
    loop_dtypes(loop.ufunc, [*values, target])  # for NumPy's errors
    if any(type(x) is Array for x in inputs):
        # As an array, NumPy's double would count for more under the default float32.
        values = [x if isinstance(x, float) else y for x, y in zip(inputs, values, strict=True)]
    result = loop.kernel(*values, out=target)
    return result if out is None else out
