"""NumPy's functions that xtensor computes itself, each under NumPy's own arguments.

An adapter lists only the arguments that it honours. It declines any other call by raising a
TypeError, as Python does for an unknown argument, and `forwarding` then gives the call to NumPy.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace import (
    aliases,
    assembly,
    closeness,
    covariance,
    creation,
    elementwise,
    factorisations,
    fourier,
    indexing,
    linear_algebra,
    manipulation,
    missing,
    products,
    quantiles,
    scatter,
    searching,
    sets,
    sorting,
    statistics,
    utility,
    windows,
)
from xtensor._namespace.conversion import as_array, asarray
from xtensor._namespace.einsum import einsum
from xtensor._namespace.manipulation import flat
from xtensor._namespace.polar import angle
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
        a if nan is None else missing.filled(a, nan), axis, dtype
    )


def _position(extreme: Adapter) -> Adapter:
    return lambda a, axis=None, *, keepdims=False: missing.nanposition(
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
    return elementwise.clip(asarray(a, dtype=dtype), a_min, a_max)


def _dot(a: Any, b: Any) -> Array:
    device = (a if isinstance(a, Array) else b).device
    a, b = (x if isinstance(x, Array) else asarray(x, device=device) for x in (a, b))
    return products.tensordot(a, b, axes=(-1, -min(2, b.ndim)) if a.ndim and b.ndim else 0)


def _isclose(a: Any, b: Any, *args: Any, **options: Any) -> Array:
    # numpy.testing needs an ndarray back when it compares two, even if a tolerance is an Array.
    _only(isinstance(a, Array) or isinstance(b, Array), True)
    return closeness.isclose(a, b, *args, **options)


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    count = x.ndim if axis is None else np.size(axis)
    if ord is None or count == 1:
        order = 2 if ord is None else ord
        return linear_algebra.vector_norm(x, axis=axis, keepdims=keepdims, ord=order)
    _only((x.ndim, axis), (2, None))
    return linear_algebra.matrix_norm(x, keepdims=keepdims, ord=ord)


def _transform(name: str) -> Adapter:
    function = getattr(fourier, name)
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
    np.empty_like: _like(creation.empty_like),
    np.zeros_like: _like(creation.zeros_like),
    np.ones_like: _like(creation.ones_like),
    np.full_like: lambda a, fill_value, dtype=None: creation.full_like(a, fill_value, dtype=dtype),
    # Shape and order.
    np.reshape: lambda a, shape, *, copy=None: manipulation.reshape(a, shape, copy=copy),
    np.ravel: lambda a: a.ravel(),
    np.transpose: aliases.transpose,
    np.swapaxes: assembly.swapaxes,
    np.moveaxis: manipulation.moveaxis,
    np.squeeze: manipulation.squeeze,
    np.expand_dims: manipulation.expand_dims,
    np.broadcast_to: manipulation.broadcast_to,
    np.broadcast_arrays: manipulation.broadcast_arrays,
    np.flip: lambda m, axis=None: manipulation.flip(m, axis=axis),
    np.roll: lambda a, shift, axis=None: manipulation.roll(a, shift, axis=axis),
    np.repeat: lambda a, repeats, axis=None: manipulation.repeat(a, repeats, axis=axis),
    np.tile: lambda A, reps: manipulation.tile(A, reps),
    np.concatenate: lambda arrays, axis=0: manipulation.concat(arrays, axis=axis),
    np.stack: lambda arrays, axis=0: manipulation.stack(arrays, axis=axis),
    np.hstack: assembly.hstack,
    np.vstack: assembly.vstack,
    np.split: lambda *args, **options: list(assembly.split(*args, **options)),
    np.array_split: lambda *args, **options: list(assembly.array_split(*args, **options)),
    np.pad: lambda array, pad_width, mode="constant", *, constant_values=None: assembly.pad(
        array, pad_width, _only(mode, *assembly.PAD_MODES), constant_values=constant_values
    ),
    np.lib.stride_tricks.sliding_window_view: windows.sliding_window_view,
    # Elementwise, though no ufuncs.
    np.where: lambda condition, *choices: (
        searching.where(condition, *choices) if choices else searching.nonzero(condition)
    ),
    np.clip: _clip,
    np.round: lambda a: elementwise.round(a),
    np.real: elementwise.real,
    np.imag: elementwise.imag,
    np.angle: angle,
    np.isclose: _isclose,
    np.allclose: closeness.allclose,
    # Selection.
    np.take: lambda a, indices, axis=None: indexing.take(a, indices, axis=axis),
    np.take_along_axis: lambda arr, indices, axis=-1: indexing.take_along_axis(
        arr, indices, axis=axis
    ),
    np.nonzero: searching.nonzero,
    np.searchsorted: lambda a, v, side="left", sorter=None: searching.searchsorted(
        a, v, side=side, sorter=sorter
    ),
    np.isin: lambda element, test_elements, *, invert=False: sets.isin(
        element, test_elements, invert=invert
    ),
    np.sort: lambda a, axis=-1: sorting.sort(a, axis=axis),
    np.argsort: lambda a, axis=-1: sorting.argsort(a, axis=axis),
    # Reductions.
    np.all: _reduction(utility.all),
    np.any: _reduction(utility.any),
    np.count_nonzero: _reduction(searching.count_nonzero),
    np.bincount: scatter.bincount,
    np.sum: _reduction(statistics.sum),
    np.prod: _reduction(statistics.prod),
    np.mean: _reduction(statistics.mean),
    np.max: _reduction(statistics.max),
    np.amax: _reduction(statistics.max),
    np.min: _reduction(statistics.min),
    np.amin: _reduction(statistics.min),
    np.argmax: _reduction(searching.argmax),
    np.argmin: _reduction(searching.argmin),
    np.std: _reduction(statistics.std),
    np.var: _reduction(statistics.var),
    np.median: _reduction(quantiles.median),
    np.quantile: _quantile(quantiles.quantile),
    np.cumsum: _running(aliases.cumsum),
    np.cumprod: _running(aliases.cumprod),
    np.diff: lambda a, n=1, axis=-1: utility.diff(a, n=n, axis=axis),
    np.cov: lambda m, y=None, rowvar=True, *, ddof=1: covariance.cov(
        asarray(m, dtype=_native.result_type((as_array(m), "float64"))),
        y,
        rowvar=rowvar,
        correction=ddof,
    ),
    # Reductions that skip NaN.
    np.nansum: _reduction(missing.nansum),
    np.nanprod: _reduction(
        lambda a, **options: statistics.prod(missing.filled(a, True), **options)
    ),
    np.nanmean: _reduction(missing.nanmean),
    np.nanmax: _reduction(missing.nanmax),
    np.nanmin: _reduction(missing.nanmin),
    np.nanargmax: _position(missing.nanmax),
    np.nanargmin: _position(missing.nanmin),
    np.nanstd: _reduction(missing.nanstd),
    np.nanvar: _reduction(missing.nanvar),
    np.nanmedian: _reduction(lambda a, **options: quantiles.nanquantile(a, 0.5, **options)),
    np.nanquantile: _quantile(quantiles.nanquantile),
    np.nancumsum: _running(aliases.cumsum, False),
    np.nancumprod: _running(aliases.cumprod, True),
    # Linear algebra and transforms.
    np.dot: _dot,
    np.outer: lambda a, b: linear_algebra.outer(flat(a), flat(b)),
    np.tensordot: lambda a, b, axes=2: products.tensordot(a, b, axes=axes),
    np.einsum: lambda *operands, optimize=False: einsum(*operands),
    np.linalg.norm: _norm,
    np.linalg.cholesky: factorisations.cholesky,
    np.linalg.det: factorisations.det,
    np.linalg.eigh: factorisations.eigh,
    np.linalg.inv: factorisations.inv,
    np.linalg.solve: factorisations.solve,
    np.linalg.svd: lambda a, full_matrices=True: factorisations.svd(a, full_matrices=full_matrices),
    **{getattr(np.fft, name): _transform(name) for name in _TRANSFORMS},
}
