"""Optimisers, which update parameters in place from their gradients."""

from xtensor.nn._clipping import clip_grad_norm_
from xtensor.nn._optimizer import Optimizer
from xtensor.nn._optimizers import SGD, Adam, AdamW, RMSprop

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "clip_grad_norm_"]
