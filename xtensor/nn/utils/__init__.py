"""Helpers for training, in the places where PyTorch has them."""

from xtensor.nn._clipping import clip_grad_norm_, clip_grad_value_
from xtensor.nn.utils import rnn

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]
