"""The checks that the distributions share. Each message starts with the function's name."""

import math
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.array.conversion import asarray, convert
from xtensor._namespace.common import arguments
from xtensor._namespace.common.conditions import holds_everywhere
from xtensor._namespace.common.defaults import default_float, resolve_device
from xtensor._namespace.common.dtypes import REAL_FLOATING_KINDS, require_computable, widened
from xtensor._namespace.common.types import (
    ArrayLike,
    DeviceLike,
    DType,
    DTypeLike,
    Shape,
    ShapeLike,
)
from xtensor._namespace.standard.data_type_functions import finfo
from xtensor._namespace.standard.data_types import float64
from xtensor._namespace.standard.linalg_factorisations import cholesky, library_eigh
from xtensor._namespace.standard.manipulation_functions import broadcast_shapes
from xtensor._native import Array, ops, reductions

_MOST_ELEMENTS = 2**59  # more could overflow the count of their random bytes


def result_shape(name: str, size: ShapeLike | None, *shapes: Shape) -> Shape:
    """The shape of a result whose parameters have these shapes."""
    if size is None:
        return broadcast_shapes(*shapes)
    shape = arguments.integers(name, size)
    if min(shape, default=0) < 0:
        raise ValueError(f"{name}: size {shape} has a negative extent")
    if math.prod(shape) > _MOST_ELEMENTS:
        raise ValueError(f"{name}: an array of shape {shape} is too big")
    if any(shapes) and broadcast_shapes(shape, *shapes) != shape:
        listed = " and ".join(map(str, shapes))
        raise ValueError(f"{name}: parameters of shapes {listed} do not broadcast to size {shape}")
    return shape


def result_device(name: str, given: tuple[object, ...], device: DeviceLike | None) -> Device:
    """The device that is asked for, or else that of the parameters which are Arrays."""
    place = None if device is None else resolve_device(device)
    for x in given:
        if isinstance(x, Array):
            place = x.device if place is None else place
            if x.device is not place:
                raise ValueError(f"{name}: a parameter is on {x.device}, but the result on {place}")
    return resolve_device(None) if place is None else place


def parameters(
    name: str,
    given: tuple[ArrayLike, ...],
    size: ShapeLike | None,
    dtype: DType,
    device: DeviceLike | None,
) -> tuple[list[Any], Shape, Device]:
    """Each parameter as a float or an Array of `dtype`, and the result's shape and device."""
    place = result_device(name, given, device)
    found: list[Any] = [
        float(x) if isinstance(x, int | float) else asarray(x, dtype=dtype, device=place)
        for x in given
    ]
    return found, result_shape(name, size, *[getattr(x, "shape", ()) for x in found]), place


def require(holds: Array | bool, message: str, error: type[Exception] = ValueError) -> None:
    if not (holds if isinstance(holds, bool) else holds_everywhere(holds)):
        raise error(message)


def float_types(name: str, dtype: DTypeLike | None, *given: ArrayLike) -> tuple[DType, DType]:
    """The dtype of the result, by default that of floating Arrays, and the one to compute in."""
    if dtype is None:
        arrays = [x for x in given if isinstance(x, Array)]
        floats = [x for x in arrays if x.dtype.kind in REAL_FLOATING_KINDS]
        dtype = _native.result_type(floats) if floats else default_float()
    dtype = _native.as_dtype(dtype)
    require_computable(dtype)
    if dtype.kind not in REAL_FLOATING_KINDS:
        raise TypeError(f"{name}: dtype must be a real floating one, not {dtype}")
    return dtype, widened(dtype)


def _precision(x: ArrayLike) -> float:
    """The relative rounding error that the elements come with."""
    dtype = asarray(x).dtype
    return finfo(dtype if dtype.kind in REAL_FLOATING_KINDS else float64).eps


def probabilities(p: ArrayLike, length: int, needed: int, device: Device) -> Array:
    """The `p` of `choice` in float64, of which `needed` must be positive."""
    given = asarray(p, device=device)
    weights = convert(_native.as_constant(given), float64)
    require(
        weights.shape == (length,), f"choice: p must have shape ({length},), not {weights.shape}"
    )
    require(weights >= 0, "choice: a probability is negative or NaN")
    error = abs(reductions.sum(weights) - 1)
    require(error <= math.sqrt(_precision(given)), "choice: the probabilities do not sum to 1")
    require(
        reductions.sum(weights > 0) >= needed,
        f"choice: p has fewer positive probabilities than the {needed} needed",
    )
    return weights


def covariance_root(given: Array, tol: float) -> Array:
    """For each covariance matrix, an `a` in float64 of which it is `a @ a.mT`.

    Eigenvectors would not do, as their signs differ from one LAPACK to another. This is the
    Cholesky factor or, if a matrix is singular, comes from the symmetric root of the correlations.
    """
    name, cov, side = "multivariate_normal", convert(given, float64), given.shape[-1]
    if cov.size == 0:
        return cov
    plain = _native.as_constant(cov)
    require(ops.isfinite(plain), f"{name}: cov holds NaN or infinity")
    require(_native.diagonal(plain) >= 0, f"{name}: cov has a negative variance")
    # Correlations are judged, so that the units of the variables make no difference.
    spread = ops.sqrt(_native.diagonal(plain))[..., None]
    unit = ops.where(spread > 0, spread, 1)
    correlations = plain / unit / unit.mT
    tol = max(tol, side * _precision(given))
    require(abs(correlations - correlations.mT) <= tol, f"{name}: cov is not symmetric")
    values, vectors = library_eigh(correlations, UPLO="L", any_sign=False)
    require(values >= -tol, f"{name}: cov is not positive semidefinite")
    significant = values > side * 2.0**-44
    if holds_everywhere(significant):
        return cholesky(cov / 2 + cov.mT / 2)
    arguments.require_option(f"{name} with a singular cov", cov)
    roots = ops.sqrt(ops.where(significant, values, 0))
    return ops.multiply(spread, (vectors * roots[..., None, :]) @ vectors.mT)
