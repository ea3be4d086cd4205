"""The operations of `nn` that have kernels of their own, on arguments that are already checked."""

from xtensor.nn._fused.activations import (
    cross_entropy,
    dropout,
    gelu,
    log_softmax,
    relu,
    silu,
    softmax,
)
from xtensor.nn._fused.composite import Running, attention_weights
from xtensor.nn._fused.images import adaptive_avg_pool2d, avg_pool2d, conv2d, max_pool2d
from xtensor.nn._fused.norms import batch_norm, batch_norm_eval, group_norm, layer_norm, rms_norm
from xtensor.nn._fused.products import attention, linear
from xtensor.nn._fused.steps import adam_step, rmsprop_step, sgd_step

__all__ = [
    "Running",
    "adam_step",
    "adaptive_avg_pool2d",
    "attention",
    "attention_weights",
    "avg_pool2d",
    "batch_norm",
    "batch_norm_eval",
    "conv2d",
    "cross_entropy",
    "dropout",
    "gelu",
    "group_norm",
    "layer_norm",
    "linear",
    "log_softmax",
    "max_pool2d",
    "relu",
    "rms_norm",
    "rmsprop_step",
    "sgd_step",
    "silu",
    "softmax",
]
