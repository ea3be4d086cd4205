"""Schedulers, which change an optimiser's learning rates as training goes on."""

from xtensor._namespace.common.public_names import publish as _publish
from xtensor.nn._schedulers.base import LambdaLR, LRScheduler
from xtensor.nn._schedulers.combined import ChainedScheduler, SequentialLR
from xtensor.nn._schedulers.cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, OneCycleLR
from xtensor.nn._schedulers.factors import ConstantLR, ExponentialLR, LinearLR, MultiStepLR, StepLR
from xtensor.nn._schedulers.plateau import ReduceLROnPlateau

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # the name under which much PyTorch code subclasses it

_publish(__name__)
