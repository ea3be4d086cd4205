"""NumPy's functions that xtensor computes itself, each under NumPy's own arguments.

An adapter's signature lists exactly the arguments that it honours, and `numpy_binding` checks their
kinds before it runs. It returns NotImplemented for any other value that only NumPy takes.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.array.conversion import as_array, asarray
from xtensor._namespace.array.numpy_binding import Adapter
from xtensor._namespace.array.numpy_operands import (
    COMPUTED_KINDS,
    REAL_KINDS,
    Kind,
    are_integers,
    is_integer,
    is_real,
    kind_of,
    kind_of_dtype,
    kind_when_cast,
)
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


def _drops_imaginary(value: Any, dtype: Any) -> bool:
    """Whether this is a cast that xtensor refuses, and NumPy makes with a warning."""
    if dtype is None or kind_of(value) is not Kind.COMPLEX:
        return False
    return _native.as_dtype(dtype).kind not in "bc"


def _promote(values: Any, *, weak: bool = False) -> bool:
    """Whether xtensor holds these in a common dtype.

    A float8 type mixes with no other, but takes Python's real numbers where those are `weak`.
    """
    kinds = set(map(kind_of, values))
    if Kind.FLOAT8 not in kinds or Kind.FOREIGN in kinds:
        return kinds <= COMPUTED_KINDS
    typed = [x for x in values if not (weak and type(x) in (bool, int, float))]
    return len({_native.result_type([x]) for x in typed}) == 1


def _reduction(function: Adapter) -> Adapter:
    return lambda a, axis=None, *, keepdims=False: function(a, axis=axis, keepdims=keepdims)


def _total(function: Adapter) -> Adapter:
    def adapter(a: Any, axis: Any = None, *, dtype: Any = None, keepdims: Any = False) -> Any:
        if _drops_imaginary(a, dtype):
            return NotImplemented
        return function(a, axis=axis, dtype=dtype, keepdims=keepdims)

    return adapter


def _averages(a: Any, dtype: Any) -> bool:
    """Whether xtensor takes a mean or variance of `a` in this dtype."""
    if dtype is None:
        return kind_of(a) is not Kind.FLOAT8
    return kind_of_dtype(dtype) in (Kind.REAL, Kind.COMPLEX) and not _drops_imaginary(a, dtype)


def _mean(function: Adapter) -> Adapter:
    def adapter(a: Any, axis: Any = None, *, dtype: Any = None, keepdims: Any = False) -> Any:
        if not _averages(a, dtype):
            return NotImplemented
        return function(a, axis=axis, dtype=dtype, keepdims=keepdims)

    return adapter


def _spread(function: Adapter) -> Adapter:
    return lambda a, axis=None, *, ddof=None, keepdims=False, correction=0: function(
        a, axis=axis, ddof=ddof, keepdims=keepdims, correction=correction
    )


def _nan_spread(function: Adapter) -> Adapter:
    return lambda a, axis=None, *, dtype=None, ddof=None, keepdims=False, correction=0: (
        function(a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, correction=correction)
        if _averages(a, dtype)
        else NotImplemented
    )


def _nanprod(a: Any, *, axis: Any, dtype: Any, keepdims: Any) -> Array:
    factors = nan_reductions.filled(a, True)
    return statistical_functions.prod(factors, axis=axis, dtype=dtype, keepdims=keepdims)


def _running(function: Adapter, nan: bool | None = None) -> Adapter:
    def adapter(a: Any, axis: Any = None, dtype: Any = None) -> Any:
        if _drops_imaginary(a, dtype):
            return NotImplemented
        return function(a if nan is None else nan_reductions.filled(a, nan), axis, dtype)

    return adapter


def _position(extreme: Adapter) -> Adapter:
    return lambda a, axis=None, *, keepdims=False: nan_reductions.nanposition(
        a, extreme(a, axis=axis, keepdims=True), axis, keepdims
    )


def _median(function: Adapter) -> Adapter:
    return lambda a, axis=None, *, keepdims=False: (
        function(a, axis=axis, keepdims=keepdims) if kind_of(a) in REAL_KINDS else NotImplemented
    )


def _quantile(function: Adapter) -> Adapter:
    def adapter(
        a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False
    ) -> Any:
        if method not in quantiles.METHODS or kind_when_cast(q) in (Kind.COMPLEX, Kind.FOREIGN):
            return NotImplemented
        return function(a, q, axis=axis, method=method, keepdims=keepdims)

    return adapter


def _like(function: Adapter) -> Adapter:
    return lambda a, dtype=None: function(a, dtype=dtype)


def _full_like(a: Array, fill_value: Any, dtype: Any = None) -> Any:
    is_held = kind_when_cast(fill_value) is not Kind.FOREIGN
    if not is_held or _drops_imaginary(fill_value, a.dtype if dtype is None else dtype):
        return NotImplemented
    return creation_functions.full_like(a, fill_value, dtype=dtype)


def _result_type(*arrays_and_dtypes: Any) -> Any:
    operands = []
    for x in arrays_and_dtypes:
        is_dtype = isinstance(x, type | str | np.dtype)
        if is_dtype and kind_of_dtype(x) is Kind.FOREIGN:
            return NotImplemented
        operands.append(_native.as_dtype(x).type(0) if is_dtype else x)
    if not _promote(operands, weak=True):
        return NotImplemented
    return _native.result_type(arrays_and_dtypes)


def _join(function: Adapter) -> Adapter:
    return lambda arrays, axis=0: (
        function(arrays, axis=axis)
        if type(axis) is not bool and _promote(arrays)
        else NotImplemented
    )


def _pile(function: Adapter) -> Adapter:
    return lambda arrays, /: function(arrays) if _promote(arrays) else NotImplemented


def _split(function: Adapter) -> Adapter:
    return lambda ary, indices_or_sections, /, axis=0: list(
        function(ary, indices_or_sections, axis)
    )


def _pad(
    array: Array, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None
) -> Any:
    if mode not in padding.PAD_MODES or _drops_imaginary(constant_values, array.dtype):
        return NotImplemented
    return padding.pad(array, pad_width, mode, constant_values=constant_values)


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return searching_functions.nonzero(condition)
    if len(choices) != 2 or not _promote(choices, weak=True):
        return NotImplemented
    return searching_functions.where(condition, *choices)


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


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    # numpy.testing needs an ndarray back when it compares two, even if a tolerance is an Array.
    if not (isinstance(a, Array) or isinstance(b, Array)):
        return NotImplemented
    return closeness.isclose(a, b, rtol, atol, equal_nan)


def _einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str) or not _promote(operands):
        return NotImplemented
    return einsum(subscripts, *operands)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    if not (isinstance(axes, Sequence) or is_integer(axes)):
        return NotImplemented
    return linear_algebra_functions.tensordot(a, b, axes=axes)


def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    return scatter.bincount(x, weights, minlength) if kind_of(x) is Kind.INTEGER else NotImplemented


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not (axis is None or (are_integers(axis) and type(axis) is not bool)):
        return NotImplemented
    if not (ord is None or isinstance(ord, str) or is_real(ord)):
        return NotImplemented
    count = x.ndim if axis is None else np.size(axis)
    if ord is None or count == 1:
        order = 2 if ord is None else ord
        return linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=order)
    if x.ndim != 2 or axis is not None:
        return NotImplemented
    return linalg.matrix_norm(x, keepdims=keepdims, ord=ord)


def _transform(name: str) -> Adapter:
    function = getattr(fft, name)
    if name.endswith("n"):
        return lambda a, s=None, axes=None, norm=None: function(a, s=s, axes=axes, norm=norm)
    return lambda a, n=None, axis=-1, norm=None: function(a, n=n, axis=axis, norm=norm)


_TRANSFORMS = "fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn"

# These do no arithmetic on the elements.
_MOVING: dict[object, Adapter] = {
    # Questions that need no element.
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.result_type: _result_type,
    # Creation.
    np.copy: lambda a: a.copy(),
    np.empty_like: _like(creation_functions.empty_like),
    np.zeros_like: _like(creation_functions.zeros_like),
    np.ones_like: _like(creation_functions.ones_like),
    np.full_like: _full_like,
    # Shape and order.
    np.reshape: lambda a, shape, *, copy=None: manipulation_functions.reshape(a, shape, copy=copy),
    np.ravel: lambda a: a.ravel(),
    np.transpose: numpy_aliases.transpose,
    np.swapaxes: split_and_stack.swapaxes,
    np.moveaxis: manipulation_functions.moveaxis,
    np.squeeze: manipulation_functions.squeeze,
    np.expand_dims: manipulation_functions.expand_dims,
    np.broadcast_to: manipulation_functions.broadcast_to,
    np.broadcast_arrays: lambda *args: manipulation_functions.broadcast_arrays(*args),
    np.flip: lambda m, axis=None: manipulation_functions.flip(m, axis=axis),
    np.roll: lambda a, shift, axis=None: manipulation_functions.roll(a, shift, axis=axis),
    np.repeat: lambda a, repeats, axis=None: manipulation_functions.repeat(a, repeats, axis=axis),
    np.tile: lambda A, reps: manipulation_functions.tile(A, reps),
    np.concatenate: _join(manipulation_functions.concat),
    np.stack: _join(manipulation_functions.stack),
    np.hstack: _pile(split_and_stack.hstack),
    np.vstack: _pile(split_and_stack.vstack),
    np.split: _split(split_and_stack.split),
    np.array_split: _split(split_and_stack.array_split),
    np.pad: _pad,
    np.lib.stride_tricks.sliding_window_view: sliding_windows.sliding_window_view,
    # Selection.
    np.real: elementwise_functions.real,
    np.imag: elementwise_functions.imag,
    np.where: _where,
    np.take: lambda a, indices, axis=None: indexing_functions.take(a, indices, axis=axis),
    np.take_along_axis: lambda arr, indices, axis=-1: indexing_functions.take_along_axis(
        arr, indices, axis=axis
    ),
    # Tests for zero.
    np.nonzero: searching_functions.nonzero,
    np.all: _reduction(utility_functions.all),
    np.any: _reduction(utility_functions.any),
    np.count_nonzero: _reduction(searching_functions.count_nonzero),
}

ADAPTERS: dict[object, Adapter] = _MOVING | {
    # Elementwise, though no ufuncs.
    np.clip: _clip,
    np.round: lambda a: elementwise_functions.round(a),
    np.angle: angle,
    np.isclose: _isclose,
    np.allclose: closeness.allclose,
    # Searching and sorting.
    np.searchsorted: lambda a, v, side="left", sorter=None: searching_functions.searchsorted(
        a, v, side=side, sorter=sorter
    ),
    np.isin: lambda element, test_elements, *, invert=False: set_functions.isin(
        element, test_elements, invert=invert
    ),
    np.sort: lambda a, axis=-1: sorting_functions.sort(a, axis=axis),
    np.argsort: lambda a, axis=-1: sorting_functions.argsort(a, axis=axis),
    # Reductions.
    np.bincount: _bincount,
    np.sum: _total(statistical_functions.sum),
    np.prod: _total(statistical_functions.prod),
    np.mean: _mean(statistical_functions.mean),
    np.max: _reduction(statistical_functions.max),
    np.amax: _reduction(statistical_functions.max),
    np.min: _reduction(statistical_functions.min),
    np.amin: _reduction(statistical_functions.min),
    np.argmax: _reduction(searching_functions.argmax),
    np.argmin: _reduction(searching_functions.argmin),
    np.std: _spread(statistical_functions.std),
    np.var: _spread(statistical_functions.var),
    np.median: _median(quantiles.median),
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
    np.nansum: _total(nan_reductions.nansum),
    np.nanprod: _total(_nanprod),
    np.nanmean: _mean(nan_reductions.nanmean),
    np.nanmax: _reduction(nan_reductions.nanmax),
    np.nanmin: _reduction(nan_reductions.nanmin),
    np.nanargmax: _position(nan_reductions.nanmax),
    np.nanargmin: _position(nan_reductions.nanmin),
    np.nanstd: _nan_spread(nan_reductions.nanstd),
    np.nanvar: _nan_spread(nan_reductions.nanvar),
    np.nanmedian: _median(partial(quantiles.nanquantile, q=0.5)),
    np.nanquantile: _quantile(quantiles.nanquantile),
    np.nancumsum: _running(numpy_aliases.cumsum, False),
    np.nancumprod: _running(numpy_aliases.cumprod, True),
    # Linear algebra and transforms.
    np.dot: _dot,
    np.outer: lambda a, b: linalg.outer(flat(a), flat(b)),
    np.tensordot: _tensordot,
    np.einsum: _einsum,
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

# Beside those that only move elements: the means, which can be told to cast first, and einsum,
# which may be a transpose.
TAKE_FLOAT8 = frozenset(
    ADAPTERS[function]
    for function in (*_MOVING, np.mean, np.nanmean, np.nanstd, np.nanvar, np.einsum)
)
