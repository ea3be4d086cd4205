"""Matrix products and factorisations."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import xtensor as xt
from xtensor import _native, linalg
from xtensor._namespace.common.conditions import holds_anywhere
from xtensor._namespace.common.types import Shape
from xtensor._namespace.standard import linalg_factorisations as lapack
from xtensor._namespace.standard.linalg import (
    above_cutoff,
    invert_by_svd,
    least_squares,
    pseudo_inverse,
    solve_by_svd,
)
from xtensor._namespace.standard.manipulation_functions import as_rows
from xtensor._native import Array
from xtensor.autograd._derivatives import Derivatives, Forward, Half, Joint
from xtensor.autograd._layers import (
    AnyPrimitive,
    Differentiating,
    composed_as,
    define,
    is_differentiated,
    is_tracked,
)
from xtensor.autograd._live import from_mask, intersection, mask_of
from xtensor.autograd._masking import PRODUCT, LiveOperands, MaskContext, Masking
from xtensor.autograd._rules.elementwise import conj
from xtensor.autograd._rules.reductions import products_of_others

Gradients = Sequence[Array | None]


def _adjoint(x: Array) -> Array:
    return conj(x).mT


def _matmul_by_left(g: Array, shape: Shape, b: Array) -> Array:
    if b.ndim == 1:
        return g[..., None] * conj(b)
    return (g[..., None, :] @ _adjoint(b))[..., 0, :] if len(shape) == 1 else g @ _adjoint(b)


def _matmul_by_right(g: Array, shape: Shape, a: Array) -> Array:
    if len(shape) == 1:
        return g.reshape(g.size) @ conj(as_rows(a))
    if a.ndim == 1:
        return conj(a)[:, None] * g[..., None, :]
    if len(shape) == 2 < a.ndim:  # one product, in place of a stack of them and its sum
        a, g = as_rows(a), as_rows(g)
    return _adjoint(a) @ g


def _identity(x: Array) -> Array:
    return xt.eye(x.shape[-1], dtype=xt.bool, device=x.device)


def _diagonal_matrix(values: Array) -> Array:
    return xt.where(_identity(values), values[..., None], 0)


def _over_gaps(x: Array, values: Array) -> Array:
    """`x[i, j] / (values[j] - values[i])`, and 0 on the diagonal."""
    gaps = values[..., None, :] - values[..., None]
    skipped = _identity(x)
    # Equal values are no trouble if their vectors are not used.
    if not (is_differentiated(x) or is_differentiated(values)):
        skipped = skipped | ((gaps == 0) & (x == 0))
    return xt.where(skipped, 0, x / xt.where(skipped, 1, gaps))


def _by_lower_triangle(g: Array) -> Array:
    """From the gradient by a Hermitian matrix, to that by the triangle that was really read."""
    return xt.tril(g + _adjoint(g), k=-1) + _diagonal_matrix(linalg.diagonal(g).real)


def _or_zeros(g: Gradients, y: Sequence[Array]) -> list[Array]:
    return [xt.zeros_like(x) if part is None else part for part, x in zip(g, y, strict=True)]


def _require_no_phase(name: str, turn: Array, *gradients: Array) -> None:
    """`turn` is the derivative by the phase of each vector, which LAPACK is free to choose."""
    if turn.dtype.kind == "c" and turn.size:
        scale = sum(linalg.vector_norm(g.detach()) for g in gradients)
        if holds_anywhere(abs(turn.detach().imag) > math.sqrt(xt.finfo(turn).eps) * scale):
            raise RuntimeError(
                f"{name}: the result depends on the arbitrary phase of complex vectors"
            )


def _leading(name: str, g: Array, count: int) -> Array:
    """The gradient of the first columns. The others only complete a basis, in one of many ways."""
    if g.shape[-1] > count and holds_anywhere(g[..., count:] != 0):
        raise RuntimeError(f"{name}: the vectors that complete the basis have no derivative")
    return g[..., :count]


def _solve(g: Array, a: Array, y: Array, wanted: Sequence[bool]) -> tuple[Array | None, Array]:
    vectors = y.ndim < a.ndim
    by_b = linalg.solve(_adjoint(a), g[..., None] if vectors else g)
    by_a = -by_b @ _adjoint(y[..., None] if vectors else y) if wanted[0] else None
    return by_a, by_b[..., 0] if vectors else by_b


def _cofactors(a: Array) -> Array:
    n = a.shape[-1]
    lines = xt.arange(n, device=a.device)
    others = lines[:-1] + (lines[:-1] >= lines[:, None])
    minors = linalg.det(a[..., others[:, None, :, None], others[:, None, :]])
    return xt.where((lines[:, None] + lines) % 2, -minors, minors)


def _det(g: Array, a: Array, y: Array) -> Array:
    # The derivative of det times inverse cancels badly near a singular matrix.
    if is_differentiated(a) and a.size:
        s = linalg.svdvals(xt.where(xt.isfinite(a), a, 0).detach())
        if holds_anywhere(s[..., -1] <= xt.finfo(s).eps ** 0.4 * s[..., 0]):
            return g[..., None, None] * conj(_cofactors(a))
    if not holds_anywhere(y == 0):
        return (g * conj(y))[..., None, None] * _adjoint(linalg.inv(a))
    # The cofactors, which a singular matrix has too.
    u, s, vh = linalg.svd(a)
    scale = g * conj(linalg.det(u) * linalg.det(vh))
    return scale[..., None, None] * ((u * products_of_others(s)[..., None, :]) @ vh)


def _pinv(g: Array, a: Array, y: Array) -> Array:
    back, inverse = _adjoint(g), _adjoint(y)
    by_range, by_null_space = back @ y @ inverse, inverse @ y @ back
    return (
        (by_range - a @ (y @ by_range))
        + (by_null_space - by_null_space @ y @ a)
        - inverse @ g @ inverse
    )


def _slogdet(g: Gradients, a: Array, y: Sequence[Array]) -> Array:
    by_sign, scale = _or_zeros(g, y)
    if a.dtype.kind == "c":
        scale = scale + 1j * (by_sign * conj(y[0])).imag
    return scale[..., None, None] * _adjoint(linalg.inv(a))


def _cholesky(g: Array, y: Array) -> Array:
    inner = xt.tril(_adjoint(y) @ g)
    inner = xt.where(_identity(y), inner / 2, inner)
    half = linalg.solve(_adjoint(y), inner)
    return _by_lower_triangle(linalg.solve(_adjoint(y), _adjoint(half)))


def _eigh(g: Gradients, y: Sequence[Array], UPLO: str) -> Array:
    values, vectors = y
    inner = _diagonal_matrix(_or_zeros(g, y)[0])
    if g[1] is not None:
        turns = _adjoint(vectors) @ g[1]
        _require_no_phase("eigh", linalg.diagonal(turns), g[1])
        inner = inner + _over_gaps((turns - _adjoint(turns)) / 2, values)
    by_lower = _by_lower_triangle(vectors @ inner @ _adjoint(vectors))
    return by_lower if UPLO == "L" else _adjoint(by_lower)


def _eig(g: Gradients, y: Sequence[Array]) -> Array:
    values, vectors = y
    inner = _diagonal_matrix(_or_zeros(g, y)[0])
    if g[1] is not None:
        turns = _adjoint(vectors) @ g[1]
        _require_no_phase("eig", linalg.diagonal(turns), g[1])
        lengthening = _adjoint(vectors) @ vectors * linalg.diagonal(turns).real[..., None, :]
        inner = inner + _over_gaps(turns - lengthening, conj(values))
    return linalg.solve(_adjoint(vectors), inner @ _adjoint(vectors))


def _svd(g: Gradients, y: Sequence[Array]) -> Array:
    (by_u, by_s, by_vh), s = _or_zeros(g, y), y[1]
    k = s.shape[-1]
    u, vh = y[0][..., :k], y[2][..., :k, :]
    if g[0] is None and g[2] is None:
        return (u * by_s[..., None, :]) @ vh
    by_u, by_v = _leading("svd", by_u, k), _leading("svd", _adjoint(by_vh), k)
    left, right = _adjoint(u) @ by_u, vh @ by_v
    _require_no_phase("svd", linalg.diagonal(left + right), by_u, by_v)
    rows, columns = s[..., None], s[..., None, :]
    # The gaps between the squares, in factors that cannot overflow: the sums, and then the gaps.
    sums = xt.where(rows + columns == 0, 1, rows + columns)
    turns = (left - _adjoint(left)) * (columns / sums) + (rows / sums) * (right - _adjoint(right))
    inner = _over_gaps(turns, s)
    if u.dtype.kind == "c":
        by_s = by_s + 0.5j * linalg.diagonal(left - right).imag / s
    result = u @ (inner + _diagonal_matrix(by_s)) @ vh
    if u.shape[-2] > k:
        result = result + ((by_u - u @ left) / columns) @ vh
    if vh.shape[-1] > k:
        result = result + u @ _adjoint((by_v - _adjoint(vh) @ right) / columns)
    return result


def _qr(g: Gradients, y: Sequence[Array]) -> Array:
    (by_q, by_r), k = _or_zeros(g, y), min(y[1].shape[-2:])
    q, r, by_q, by_r = y[0][..., :k], y[1][..., :k, :], _leading("qr", by_q, k), by_r[..., :k, :]
    # The columns of a wide matrix past the square are Q times R's.
    by_q = by_q + q @ r[..., k:] @ _adjoint(by_r[..., k:])
    m = r[..., :k] @ _adjoint(by_r[..., :k]) - _adjoint(by_q) @ q
    lower = xt.tril(m, k=-1)
    hermitian = lower + _adjoint(lower) + _diagonal_matrix(linalg.diagonal(m).real)
    square = _adjoint(linalg.solve(r[..., :k], _adjoint(by_q + q @ hermitian)))
    return xt.concat([square, q @ by_r[..., k:]], axis=-1)


def _free_columns(vectors: Array, count: int, turns: bool) -> Array | None:
    """A change that leaves columns as valid: of their phases, and of those past `count`."""
    turns = turns and vectors.dtype.kind == "c"
    if not turns and vectors.shape[-1] == count:
        return None
    lines = xt.arange(vectors.shape[-1], dtype=vectors.real.dtype, device=vectors.device)
    rates = xt.sqrt(lines + 2)  # all different, so that no two turns cancel
    return xt.where(lines < count, vectors * rates * 1j if turns else 0, vectors + rates)


def _free_of_eigenvectors(values: Array, vectors: Array) -> Gradients:
    return None, _free_columns(vectors, values.shape[-1], turns=True)


def _free_of_svd(u: Array, s: Array, vh: Array) -> Gradients:
    left, right = (_free_columns(x, s.shape[-1], turns=True) for x in (u, _adjoint(vh)))
    return left, None, None if right is None else _adjoint(right)


def _free_of_qr(q: Array, r: Array) -> Gradients:
    return _free_columns(q, min(r.shape[-2:]), turns=False), None


def _mask_matrices(ctx: MaskContext) -> LiveOperands:
    """Of a stack of matrices, each is left out whole or not at all."""
    ndim = len(ctx.shape)
    batch = max(len(ctx.shape_of("a")), ndim) - 2
    if (mask := ctx.lines(*range(batch, ndim))) is None:
        return {}
    mask = mask.reshape(mask.shape[:batch])
    return {
        "a": from_mask(mask[..., None, None]),
        "b": from_mask(mask[(...,) + (None,) * (ndim - batch)]),
    }


def _mask_triangles(ctx: MaskContext, lower: bool) -> LiveOperands:
    matrices = mask_of(_mask_matrices(ctx).get("a"))
    lines = xt.arange(ctx.shape_of("a")[-1], device=ctx.device)
    read = lines <= lines[:, None]
    return {"a": from_mask(intersection(read if lower else read.T, matrices))}


_MATRICES = Masking(_mask_matrices)
_TRIANGLES = {
    side: Masking(partial(_mask_triangles, lower=side == "L"), selects=True) for side in "LU"
}
_EIGH = {
    side: Derivatives(a=_eigh, masking=masking, arbitrary=_free_of_eigenvectors)
    for side, masking in _TRIANGLES.items()
}
_QR = Derivatives(a=_qr, masking=_MATRICES, arbitrary=_free_of_qr)
_SVD = Derivatives(a=_svd, masking=_MATRICES, arbitrary=_free_of_svd)
_PINV = Derivatives(a=_pinv, masking=_MATRICES)


def _svd_rule(
    layer: Differentiating, svd: AnyPrimitive, a: Array, *, full_matrices: bool, compute_uv: bool
) -> Any:
    if compute_uv or not layer.records:
        return _SVD(layer, svd, a, full_matrices=full_matrices, compute_uv=compute_uv)
    # The derivative of the values alone needs their vectors.
    return svd(a, full_matrices=False, compute_uv=True)[1]


def _eigh_rule(
    layer: Differentiating, eigh: AnyPrimitive, a: Array, *, UPLO: str, any_sign: bool
) -> Any:
    return _EIGH[UPLO](layer, eigh, a, UPLO=UPLO, any_sign=any_sign)


def _qr_rule(layer: Differentiating, qr: AnyPrimitive, a: Array, *, mode: str) -> Any:
    if mode != "r" or not layer.records:
        return _QR(layer, qr, a, mode=mode)
    # The derivative of R alone needs Q.
    return qr(a, mode="reduced")[1]


def _pinv_rule(layer: Differentiating, pinv: AnyPrimitive, a: Array, rtol: Any) -> Any:
    """`_pinv` holds only if the singular values that are left out are rounding noise."""
    if rtol is not None and layer.records:
        s = linalg.svdvals(a.detach())
        if holds_anywhere(above_cutoff(s, a, None) & ~above_cutoff(s, a, rtol)):
            return invert_by_svd(a, rtol)
    return _PINV(layer, pinv, a, rtol)


def _least_squares(a: Array, b: Array, rtol: Any, by_library: bool) -> tuple[Array, Array, Array]:
    """The solution keeps its value, and by `a` gets the derivative of the pseudo-inverse."""
    solution, rank, s = solve_by_svd(a, b, rtol)
    if is_tracked(a):
        explicit = pseudo_inverse(a, rtol) @ b
        solution = solution.detach() + (explicit - explicit.detach())
    return solution, rank, s


def _inv(g: Array, y: Array) -> Array:
    return -_adjoint(y) @ g @ _adjoint(y)


define(
    _native.matmul,
    Derivatives(
        a=_matmul_by_left,
        b=_matmul_by_right,
        half=Half.NATIVE,
        masking=PRODUCT,
        forward=Forward.BILINEAR,
    ),
)
define(lapack.library_inv, Derivatives(a=_inv, masking=_MATRICES))
define(lapack.library_solve, Derivatives(Joint(("a", "b"), _solve), masking=_MATRICES))
define(lapack.library_det, Derivatives(a=_det, masking=_MATRICES))
define(lapack.library_slogdet, Derivatives(a=_slogdet, masking=_MATRICES))
define(lapack.library_cholesky, Derivatives(a=_cholesky, masking=_TRIANGLES["L"]))
define(lapack.library_eigh, _eigh_rule)
define(lapack.library_eig, Derivatives(a=_eig, masking=_MATRICES, arbitrary=_free_of_eigenvectors))
define(lapack.library_qr, _qr_rule)
define(lapack.library_svd, _svd_rule)
define(
    lapack.library_eigvalsh,
    composed_as(lambda a, UPLO: lapack.library_eigh(a, UPLO=UPLO, any_sign=True)[0]),
)
define(lapack.library_eigvals, composed_as(lambda a: lapack.library_eig(a)[0]))
define(pseudo_inverse, _pinv_rule)
define(least_squares, composed_as(_least_squares))
