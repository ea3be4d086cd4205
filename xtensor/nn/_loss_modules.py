"""Losses as modules. Their weights are buffers, and so follow `to`."""

from typing import Literal

from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array
from xtensor.nn import _losses
from xtensor.nn._losses import Reduction
from xtensor.nn._module import Module
from xtensor.nn._parameter import Parameter


def _weights(given: ArrayLike | None) -> Array | None:
    """An untracked copy, in the dtype that a parameter would have."""
    return None if given is None else Parameter(given, requires_grad=False).detach()


class L1Loss(Module):
    """`functional.l1_loss` as a module."""

    _repr_fields = "reduction"

    def __init__(self, *, reduction: Reduction = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.l1_loss(input, target, reduction=self.reduction)


class MSELoss(Module):
    """`functional.mse_loss` as a module."""

    _repr_fields = "reduction"

    def __init__(self, *, reduction: Reduction = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.mse_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(Module):
    """`functional.smooth_l1_loss` as a module."""

    _repr_fields = "reduction beta"

    def __init__(self, *, reduction: Reduction = "mean", beta: float = 1.0) -> None:
        self.reduction, self.beta = reduction, beta

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(Module):
    """`functional.huber_loss` as a module."""

    _repr_fields = "reduction delta"

    def __init__(self, reduction: Reduction = "mean", delta: float = 1.0) -> None:
        self.reduction, self.delta = reduction, delta

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.huber_loss(input, target, self.reduction, self.delta)


class NLLLoss(Module):
    """`functional.nll_loss` as a module."""

    _repr_fields = "ignore_index reduction"
    weight: Array | None

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
    ) -> None:
        self.register_buffer("weight", _weights(weight))
        self.ignore_index, self.reduction = ignore_index, reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(Module):
    """`functional.cross_entropy` as a module."""

    _repr_fields = "ignore_index reduction label_smoothing"
    weight: Array | None

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self.register_buffer("weight", _weights(weight))
        self.ignore_index, self.reduction = ignore_index, reduction
        self.label_smoothing = label_smoothing

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCELoss(Module):
    """`functional.binary_cross_entropy` as a module."""

    _repr_fields = "reduction"
    weight: Array | None

    def __init__(self, weight: ArrayLike | None = None, *, reduction: Reduction = "mean") -> None:
        self.register_buffer("weight", _weights(weight))
        self.reduction = reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(Module):
    """`functional.binary_cross_entropy_with_logits` as a module."""

    _repr_fields = "reduction"
    weight: Array | None
    pos_weight: Array | None

    def __init__(
        self,
        weight: ArrayLike | None = None,
        *,
        reduction: Reduction = "mean",
        pos_weight: ArrayLike | None = None,
    ) -> None:
        self.register_buffer("weight", _weights(weight))
        self.register_buffer("pos_weight", _weights(pos_weight))
        self.reduction = reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(Module):
    """`functional.kl_div` as a module."""

    _repr_fields = "reduction log_target"

    def __init__(
        self, *, reduction: Reduction | Literal["batchmean"] = "mean", log_target: bool = False
    ) -> None:
        self.reduction, self.log_target = reduction, log_target

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class HingeEmbeddingLoss(Module):
    """`functional.hinge_embedding_loss` as a module."""

    _repr_fields = "margin reduction"

    def __init__(self, margin: float = 1.0, *, reduction: Reduction = "mean") -> None:
        self.margin, self.reduction = margin, reduction

    def forward(self, input: ArrayLike, target: ArrayLike) -> Array:
        return _losses.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class MarginRankingLoss(Module):
    """`functional.margin_ranking_loss` as a module."""

    _repr_fields = "margin reduction"

    def __init__(self, margin: float = 0.0, *, reduction: Reduction = "mean") -> None:
        self.margin, self.reduction = margin, reduction

    def forward(self, input1: ArrayLike, input2: ArrayLike, target: ArrayLike) -> Array:
        return _losses.margin_ranking_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class TripletMarginLoss(Module):
    """`functional.triplet_margin_loss` as a module."""

    _repr_fields = "margin p eps swap reduction"

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: Reduction = "mean",
    ) -> None:
        self.margin, self.p = margin, p
        self.eps, self.swap = eps, swap
        self.reduction = reduction

    def forward(self, anchor: ArrayLike, positive: ArrayLike, negative: ArrayLike) -> Array:
        return _losses.triplet_margin_loss(
            anchor,
            positive,
            negative,
            self.margin,
            self.p,
            self.eps,
            self.swap,
            reduction=self.reduction,
        )
