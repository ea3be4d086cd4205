"""Chooses how a convolution, or the gradient of its weight, is computed."""

from collections.abc import Callable
from typing import Any

from xtensor._cuda.fused.checks import dense
from xtensor._cuda.fused.convolver import Convolver
from xtensor._cuda.fused.direct import Direct
from xtensor._cuda.fused.implicit_gemm import ImplicitGemm
from xtensor._cuda.fused.patches import Patches
from xtensor._cuda.fused.pointwise import Pointwise
from xtensor._cuda.fused.sweeps import Sweep
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Record, Tensor

METHODS: list[type[Convolver]] = [Direct, Pointwise, ImplicitGemm, Patches]


def _method(
    plan: Plan,
    x: Tensor,
    y: Tensor,
    has_bias: bool,
    deep: Record,
    down: Record,
    across: Record,
    groups: int,
) -> Convolver:
    """Volumes come here as batches of images, so `deep` has nothing to tell."""
    methods = (method(plan, x, y, Sweep(**down), Sweep(**across), groups) for method in METHODS)
    return next(method for method in methods if method.applies(has_bias))


def _convolve(
    plan: Plan, y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, **options: Any
) -> None:
    c = _method(plan, x, y, bias is not None, **options)
    filters = c.groups * c.filters
    c.convolve(dense(weight, x.dtype, filters * c.depth), dense(bias, x.dtype, filters))


def _by_weight(plan: Plan, dweight: Tensor, g: Tensor, x: Tensor, **options: Any) -> None:
    c = _method(plan, x, g, False, **options)
    c.by_weight(dense(dweight, x.dtype, c.groups * c.filters * c.depth))


KERNELS: dict[str, Callable[..., None]] = {
    "conv": _convolve,
    "conv_weight_backward": _by_weight,
}
