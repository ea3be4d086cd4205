"""What the primitives of each kind leave out. Elementwise ops and most reductions need no entry."""

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common import library_calls
from xtensor._namespace.common.arguments import distinct_axes
from xtensor._namespace.standard import linalg, linalg_factorisations
from xtensor._namespace.standard.fft import TRANSFORMS
from xtensor._native import Array, ops
from xtensor.autograd._calls import restrict
from xtensor.autograd._live import Live, both, known, mask_of
from xtensor.autograd._masking import (
    ELEMENTWISE,
    MOVEMENT,
    PRODUCT,
    REDUCTION,
    SELECTION,
    Lives,
    Masking,
    Step,
    by_derivative,
)


def _where(step: Step) -> Lives:
    condition, device = step.saved["c"], step.device
    mask = None if step.live is None else step.live.mask()

    def chosen() -> Array:
        return xt.asarray(condition, dtype=xt.bool, device=device)

    first, second = Live(lambda: both(mask, chosen())), Live(lambda: both(mask, ~chosen()))
    first.branch_of = second.branch_of = (known(mask),)
    return {"a": first, "b": second}


def _multiply(step: Step) -> Lives:
    step.finite = all(type(x) in (int, float) and abs(x) < 1e38 for x in step.saved.values())
    return ELEMENTWISE.function(step)


def _extreme(step: Step) -> Lives:
    return by_derivative(step, distinct_axes("backward", step.saved["axis"], len(step.shapes["x"])))


def _take_along_axis(step: Step) -> Lives:
    axis = step.saved["axis"] % len(step.shape)
    return by_derivative(step, (axis,) if step.shape[axis] else None)


def _cumulative_prod(step: Step) -> Lives:
    if (mask := mask_of(step.live)) is None:
        return {}
    axis = step.saved["axis"]
    last_first = xt.moveaxis(xt.broadcast_to(mask, step.shape), axis, -1)[..., ::-1]
    used = (xt.cumulative_sum(last_first, axis=-1) > 0)[..., ::-1]
    mask = xt.moveaxis(used[..., bool(step.saved["initial"]) :], -1, axis)
    step.clear("x", mask, 1)
    return {"x": known(mask)}


def _accumulate(step: Step) -> Lives:
    if step.saved.get("op") in ("min", "max"):
        return by_derivative(step)
    if (mask := mask_of(step.live)) is None or "values" not in step.shapes:
        return {"x": step.live}
    places = xt.broadcast_to(mask, step.shape)
    values = _native.gather(places, step.saved["indices"], step.saved["axis"], True)
    return {"x": step.live, "values": known(values)}


def _transform(step: Step) -> Lives:
    return {"x": known(step.lines(step.saved["axis"]))}


def _matrices(step: Step) -> Lives:
    """Of a stack of matrices, each is left out whole or not at all."""
    ndim = len(step.shape)
    batch = max(len(step.shape_of("a")), ndim) - 2
    if (mask := step.lines(*range(batch, ndim))) is None:
        return {}
    mask = mask.reshape(mask.shape[:batch])
    return {"a": known(mask[..., None, None]), "b": known(mask[(...,) + (None,) * (ndim - batch)])}


def _lower_triangles(step: Step) -> Lives:
    matrices, lines = (
        mask_of(_matrices(step).get("a")),
        xt.arange(step.shape_of("a")[-1], device=step.device),
    )
    return {"a": known(both(lines <= lines[:, None], matrices))}


restrict(Masking(_where, selects=True, clears=False), ops.where)
restrict(Masking(_multiply), ops.multiply)
restrict(SELECTION, ops.maximum, ops.minimum, ops.clip, _native.gather, _native.compress)
restrict(SELECTION, ops.ceil, ops.floor, ops.trunc, ops.round, ops.floor_divide)
restrict(Masking(_extreme, selects=True, clears=False), _native.max, _native.min)
restrict(Masking(_take_along_axis, selects=True, clears=False), _native.take_along_axis)
restrict(REDUCTION._replace(clears=False), _native.sum)
restrict(MOVEMENT, _native.cumulative_sum)
restrict(Masking(_cumulative_prod), _native.cumulative_prod)
restrict(Masking(_accumulate, selects=True), _native.accumulate)
restrict(PRODUCT, _native.matmul, library_calls.library_matmul)
restrict(
    Masking(_transform, clears=False),
    *[TRANSFORMS[name] for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")],
)
restrict(
    Masking(_matrices),
    linalg.pseudo_inverse,
    *[
        getattr(linalg_factorisations, f"library_{name}")
        for name in ("inv", "solve", "det", "slogdet", "eig", "qr", "svd")
    ],
)
restrict(
    Masking(_lower_triangles, selects=True),
    linalg_factorisations.library_cholesky,
    linalg_factorisations.library_eigh,
)
