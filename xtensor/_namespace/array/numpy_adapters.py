"""NumPy's functions that xtensor computes itself, each under NumPy's own arguments.

An adapter lists only the arguments that it honours. It declines any other call by raising a
TypeError, as Python does for an unknown argument, and `forwarding` then gives the call to NumPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, asarray
from xtensor._namespace.extra import (
    closeness,
    covariance,
    nan_reductions,
    numpy_aliases,
    padding,
    quantiles,
    scatter,
    sliding_windows,
    split_and_stack,
)
from xtensor._namespace.extra.einsum import einsum
from xtensor._namespace.extra.polar import angle
from xtensor._namespace.standard import (
    creation_functions,
    elementwise_functions,
    fft,
    indexing_functions,
    linalg,
    linalg_factorisations,
    linear_algebra_functions,
    manipulation_functions,
    searching_functions,
    set_functions,
    sorting_functions,
    statistical_functions,
    utility_functions,
)
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._native import Array

Adapter = Callable[..., Any]


def _only(value: Any, *honoured: object) -> Any:
    if value not in honoured:
        raise TypeError(f"xtensor does not compute this with {value!r}")
    return value


def _reduction(function: Adapter) -> Adapter:
    return lambda a, axis=None, **options: function(a, axis=axis, **options)


def _running(function: Adapter, nan: bool | None = None) -> Adapter:
    return lambda a, axis=None, dtype=None: function(
        a if nan is None else nan_reductions.filled(a, nan), axis, dtype
    )


def _position(extreme: Adapter) -> Adapter:
    return lambda a, axis=None, *, keepdims=False: nan_reductions.nanposition(
        a, extreme(a, axis=axis, keepdims=True), axis, keepdims
    )


def _quantile(function: Adapter) -> Adapter:
    return lambda a, q, axis=None, *, method="linear", keepdims=False: function(
        a,
        q,
        axis=axis,
        method=_only(method, *quantiles.METHODS),
        keepdims=keepdims,
    )


def _like(function: Adapter) -> Adapter:
    return lambda a, dtype=None: function(a, dtype=dtype)


def _clip(a: Any, a_min: Any, a_max: Any) -> Array:
    """Unlike the standard's, NumPy's promotes."""
    dtype = _native.result_type([a, *(bound for bound in (a_min, a_max) if bound is not None)])
    return elementwise_functions.clip(asarray(a, dtype=dtype), a_min, a_max)


def _dot(a: Any, b: Any) -> Array:
    device = (a if isinstance(a, Array) else b).device
    a, b = (x if isinstance(x, Array) else asarray(x, device=device) for x in (a, b))
    return linear_algebra_functions.tensordot(
        a, b, axes=(-1, -min(2, b.ndim)) if a.ndim and b.ndim else 0
    )


def _isclose(a: Any, b: Any, *args: Any, **options: Any) -> Array:
    # numpy.testing needs an ndarray back when it compares two, even if a tolerance is an Array.
    _only(isinstance(a, Array) or isinstance(b, Array), True)
    return closeness.isclose(a, b, *args, **options)


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    count = x.ndim if axis is None else np.size(axis)
    if ord is None or count == 1:
        order = 2 if ord is None else ord
        return linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=order)
    _only((x.ndim, axis), (2, None))
    return linalg.matrix_norm(x, keepdims=keepdims, ord=ord)


def _transform(name: str) -> Adapter:
    function = getattr(fft, name)
    if name.endswith("n"):
        return lambda a, s=None, axes=None, norm=None: function(a, s=s, axes=axes, norm=norm)
    return lambda a, n=None, axis=-1, norm=None: function(a, n=n, axis=axis, norm=norm)


_TRANSFORMS = "fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn"

ADAPTERS: dict[object, Adapter] = {
    # Questions that need no element.
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.result_type: lambda *values: _native.result_type(values),
    # Creation.
    np.copy: lambda a: a.copy(),
    np.empty_like: _like(creation_functions.empty_like),
    np.zeros_like: _like(creation_functions.zeros_like),
    np.ones_like: _like(creation_functions.ones_like),
    np.full_like: lambda a, fill_value, dtype=None: creation_functions.full_like(
        a, fill_value, dtype=dtype
    ),
    # Shape and order.
    np.reshape: lambda a, shape, *, copy=None: manipulation_functions.reshape(a, shape, copy=copy),
    np.ravel: lambda a: a.ravel(),
    np.transpose: numpy_aliases.transpose,
    np.swapaxes: split_and_stack.swapaxes,
    np.moveaxis: manipulation_functions.moveaxis,
    np.squeeze: manipulation_functions.squeeze,
    np.expand_dims: manipulation_functions.expand_dims,
    np.broadcast_to: manipulation_functions.broadcast_to,
    np.broadcast_arrays: manipulation_functions.broadcast_arrays,
    np.flip: lambda m, axis=None: manipulation_functions.flip(m, axis=axis),
    np.roll: lambda a, shift, axis=None: manipulation_functions.roll(a, shift, axis=axis),
    np.repeat: lambda a, repeats, axis=None: manipulation_functions.repeat(a, repeats, axis=axis),
    np.tile: lambda A, reps: manipulation_functions.tile(A, reps),
    np.concatenate: lambda arrays, axis=0: manipulation_functions.concat(arrays, axis=axis),
    np.stack: lambda arrays, axis=0: manipulation_functions.stack(arrays, axis=axis),
    np.hstack: split_and_stack.hstack,
    np.vstack: split_and_stack.vstack,
    np.split: lambda *args, **options: list(split_and_stack.split(*args, **options)),
    np.array_split: lambda *args, **options: list(split_and_stack.array_split(*args, **options)),
    np.pad: lambda array, pad_width, mode="constant", *, constant_values=None: padding.pad(
        array, pad_width, _only(mode, *padding.PAD_MODES), constant_values=constant_values
    ),
    np.lib.stride_tricks.sliding_window_view: sliding_windows.sliding_window_view,
    # Elementwise, though no ufuncs.
    np.where: lambda condition, *choices: (
        searching_functions.where(condition, *choices)
        if choices
        else searching_functions.nonzero(condition)
    ),
    np.clip: _clip,
    np.round: lambda a: elementwise_functions.round(a),
    np.real: elementwise_functions.real,
    np.imag: elementwise_functions.imag,
    np.angle: angle,
    np.isclose: _isclose,
    np.allclose: closeness.allclose,
    # Selection.
    np.take: lambda a, indices, axis=None: indexing_functions.take(a, indices, axis=axis),
    np.take_along_axis: lambda arr, indices, axis=-1: indexing_functions.take_along_axis(
        arr, indices, axis=axis
    ),
    np.nonzero: searching_functions.nonzero,
    np.searchsorted: lambda a, v, side="left", sorter=None: searching_functions.searchsorted(
        a, v, side=side, sorter=sorter
    ),
    np.isin: lambda element, test_elements, *, invert=False: set_functions.isin(
        element, test_elements, invert=invert
    ),
    np.sort: lambda a, axis=-1: sorting_functions.sort(a, axis=axis),
    np.argsort: lambda a, axis=-1: sorting_functions.argsort(a, axis=axis),
    # Reductions.
    np.all: _reduction(utility_functions.all),
    np.any: _reduction(utility_functions.any),
    np.count_nonzero: _reduction(searching_functions.count_nonzero),
    np.bincount: scatter.bincount,
    np.sum: _reduction(statistical_functions.sum),
    np.prod: _reduction(statistical_functions.prod),
    np.mean: _reduction(statistical_functions.mean),
    np.max: _reduction(statistical_functions.max),
    np.amax: _reduction(statistical_functions.max),
    np.min: _reduction(statistical_functions.min),
    np.amin: _reduction(statistical_functions.min),
    np.argmax: _reduction(searching_functions.argmax),
    np.argmin: _reduction(searching_functions.argmin),
    np.std: _reduction(statistical_functions.std),
    np.var: _reduction(statistical_functions.var),
    np.median: _reduction(quantiles.median),
    np.quantile: _quantile(quantiles.quantile),
    np.cumsum: _running(numpy_aliases.cumsum),
    np.cumprod: _running(numpy_aliases.cumprod),
    np.diff: lambda a, n=1, axis=-1: utility_functions.diff(a, n=n, axis=axis),
    np.cov: lambda m, y=None, rowvar=True, *, ddof=1: covariance.cov(
        asarray(m, dtype=_native.result_type((as_array(m), "float64"))),
        y,
        rowvar=rowvar,
        correction=ddof,
    ),
    # Reductions that skip NaN.
    np.nansum: _reduction(nan_reductions.nansum),
    np.nanprod: _reduction(
        lambda a, **options: statistical_functions.prod(nan_reductions.filled(a, True), **options)
    ),
    np.nanmean: _reduction(nan_reductions.nanmean),
    np.nanmax: _reduction(nan_reductions.nanmax),
    np.nanmin: _reduction(nan_reductions.nanmin),
    np.nanargmax: _position(nan_reductions.nanmax),
    np.nanargmin: _position(nan_reductions.nanmin),
    np.nanstd: _reduction(nan_reductions.nanstd),
    np.nanvar: _reduction(nan_reductions.nanvar),
    np.nanmedian: _reduction(lambda a, **options: quantiles.nanquantile(a, 0.5, **options)),
    np.nanquantile: _quantile(quantiles.nanquantile),
    np.nancumsum: _running(numpy_aliases.cumsum, False),
    np.nancumprod: _running(numpy_aliases.cumprod, True),
    # Linear algebra and transforms.
    np.dot: _dot,
    np.outer: lambda a, b: linalg.outer(flat(a), flat(b)),
    np.tensordot: lambda a, b, axes=2: linear_algebra_functions.tensordot(a, b, axes=axes),
    np.einsum: lambda *operands, optimize=False: einsum(*operands),
    np.linalg.norm: _norm,
    np.linalg.cholesky: linalg_factorisations.cholesky,
    np.linalg.det: linalg_factorisations.det,
    np.linalg.eigh: linalg_factorisations.eigh,
    np.linalg.inv: linalg_factorisations.inv,
    np.linalg.solve: linalg_factorisations.solve,
    np.linalg.svd: lambda a, full_matrices=True: linalg_factorisations.svd(
        a, full_matrices=full_matrices
    ),
    **{getattr(np.fft, name): _transform(name) for name in _TRANSFORMS},
}
