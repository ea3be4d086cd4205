"""The ufuncs that work on vectors and matrices: `matmul`, `vecdot`, `matvec` and `vecmat`."""

from operator import index
from typing import Any

from numpy.exceptions import AxisError

from xtensor import _native
from xtensor._namespace.array.conversion import convert
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes, moveaxis
from xtensor._native import Array, ops
from xtensor._numpy.casting import cast
from xtensor._numpy.operands import NO_VALUE, device_among, operand
from xtensor._numpy.results import into
from xtensor._numpy.ufunc_calls import (
    Loop,
    as_returned,
    fixed_dtypes,
    in_order,
    loop_dtypes,
    outputs_of,
    require_options,
    require_shape,
    target_of,
)

_RANKS = {"vecdot": (1, 1), "matvec": (2, 1), "vecmat": (1, 2)}


def matvec(a: Array, b: Array) -> Array:
    return _native.matmul(a, b[..., None])[..., 0]


def vecmat(a: Array, b: Array) -> Array:
    row = ops.conj(a) if a.dtype.kind == "c" else a
    return _native.matmul(row[..., None, :], b)[..., 0, :]


def are_plain(loop: Loop, a: Array, b: Array) -> bool:
    """Whether the kernel takes these as they are, and finds any error that NumPy would."""
    if loop.kernel is _native.matmul:
        return bool(a.ndim and b.ndim) and a.shape[-1] == b.shape[-min(b.ndim, 2)]
    first, second = _RANKS[loop.ufunc.__name__]
    fits = a.ndim >= first and b.ndim >= second and a.shape[-1] == b.shape[-second]
    return fits and a.dtype == b.dtype and a.itemsize > 2 and a.is_contiguous and b.is_contiguous


def _core_ranks(ufunc: Any, inputs: list[Array]) -> tuple[int, int, int]:
    """How many axes of each operand, and of the result, are not those of a stack."""
    ranks = _RANKS.get(ufunc.__name__)
    first, second = ranks or [2 if x.ndim > 1 else 1 for x in inputs]
    for position, rank in enumerate((first, second)):
        if inputs[position].ndim < rank:
            raise ValueError(
                f"{ufunc.__name__}: Input operand {position} does not have enough dimensions: it "
                f"has {inputs[position].ndim}, and the signature {ufunc.signature} needs {rank}"
            )
    return first, second, first + second - 2


def _core_axes(name: str, ranks: tuple[int, ...], axes: Any, axis: Any) -> list[tuple[int, ...]]:
    """Where the core axes of each operand and of the result lie."""
    if axis is not NO_VALUE:
        if axes is not NO_VALUE:
            raise TypeError("cannot specify both 'axis' and 'axes'")
        return [(index(axis),) * rank for rank in ranks]
    last = [tuple(range(-rank, 0)) for rank in ranks]
    if axes is NO_VALUE:
        return last
    if not isinstance(axes, list):
        raise TypeError("axes should be a list.")
    if len(axes) != 3 and (len(axes) != 2 or name != "vecdot"):
        raise ValueError(f"{name}: axes should be a list with an entry for each input and output")
    found = [tuple(map(index, x)) if isinstance(x, tuple) else (index(x),) for x in axes]
    for position, (own, rank) in enumerate(zip(found, ranks, strict=False)):
        if len(own) != rank:
            raise AxisError(f"{name}: operand {position} has {rank} core dimensions, not {own}")
    return found + last[len(found) :]


def _moved(name: str, x: Array, axes: tuple[int, ...], *, to_end: bool) -> Array:
    last = tuple(range(-len(axes), 0))
    if axes == last:
        return x
    axes = distinct_axes(name, axes, x.ndim)
    return moveaxis(x, axes, last) if to_end else moveaxis(x, last, axes)


def call(
    loop: Loop,
    args: tuple[Any, ...],
    /,
    *,
    out: Any = NO_VALUE,
    axes: Any = NO_VALUE,
    axis: Any = NO_VALUE,
    keepdims: Any = NO_VALUE,
    casting: Any = "same_kind",
    order: Any = "K",
    dtype: Any = None,
    subok: Any = True,
    signature: Any = NO_VALUE,
) -> Any:
    """Apply a product to `args`, which are its two inputs and perhaps its output."""
    ufunc, name = loop.ufunc, loop.ufunc.__name__
    (given,) = outputs_of(ufunc, args[2:], out)
    target = target_of(given)
    device = device_among((*args[:2], target))
    inputs = [operand(x, device) for x in args[:2]]
    require_options(args, casting, order, subok)
    if name != "vecdot" and (axis is not NO_VALUE or keepdims is not NO_VALUE):
        raise TypeError(f"{name}: the signature {ufunc.signature} takes neither axis nor keepdims")
    if keepdims is not NO_VALUE and type(keepdims) is not bool:
        raise TypeError("'keepdims' must be a boolean")
    dtypes = loop_dtypes(ufunc, [*inputs, target], fixed_dtypes(ufunc, dtype, signature), casting)
    ranks = _core_ranks(ufunc, inputs)
    places = _core_axes(name, (1, 1, 1) if keepdims is True else ranks, axes, axis)

    a, b = (_moved(name, cast(inputs[i], dtypes[i]), places[i], to_end=True) for i in (0, 1))
    if a.shape[-1] != b.shape[-ranks[1]]:
        raise ValueError(
            f"{name}: Input operand 1 has a mismatch in its core dimension 0: the shapes are "
            f"{a.shape} and {b.shape}, and the signature is {ufunc.signature}"
        )
    result = convert(loop.kernel(a, b), dtypes[2])
    if keepdims is True:
        result = result[..., None]
    if target is not None:
        target = _moved(name, target, places[2], to_end=True)
        into(target, _stretched(result, target, len(places[2])))
        return given
    result = _moved(name, result, places[2], to_end=False)
    return as_returned(in_order(result, order, inputs), out)


def _stretched(result: Array, target: Array, rank: int) -> Array:
    """The result broadcast to an output that has a larger stack. Core axes do not broadcast."""
    stack = broadcast_shapes(*[x.shape[: max(x.ndim - rank, 0)] for x in (result, target)])
    shape = stack + result.shape[result.ndim - rank :]
    require_shape(target, shape)
    return _native.broadcast_to(result, shape=shape)
