"""The operations of `nn` that have kernels of their own, on arguments that are already checked."""

from xtensor.nn._fused.composite import (
    attention,
    attention_weights,
    batch_norm,
    batch_norm_eval,
    cross_entropy,
    gelu,
    group_norm,
    layer_norm,
    linear,
    log_softmax,
    relu,
    rms_norm,
    silu,
    softmax,
)
from xtensor.nn._fused.composite_images import adaptive_avg_pool2d, avg_pool2d, conv2d, max_pool2d
from xtensor.nn._fused.composite_steps import adam_step, rmsprop_step, sgd_step

__all__ = [
    "adam_step",
    "adaptive_avg_pool2d",
    "attention",
    "attention_weights",
    "avg_pool2d",
    "batch_norm",
    "batch_norm_eval",
    "conv2d",
    "cross_entropy",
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
