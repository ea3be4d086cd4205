"""Optimisers, which update parameters in place from their gradients."""

from xtensor._namespace.common import hints as _hints
from xtensor.nn._clipping import clip_grad_norm_, clip_grad_value_
from xtensor.nn._lbfgs import LBFGS
from xtensor.nn._optimizer import Optimizer
from xtensor.nn._optimizer_state import ParameterStates
from xtensor.nn._optimizers import SGD, Adadelta, Adagrad, Adam, AdamW, RMSprop
from xtensor.nn.optim import lr_scheduler

__all__ = [
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Optimizer",
    "ParameterStates",
    "RMSprop",
    "clip_grad_norm_",
    "clip_grad_value_",
    "lr_scheduler",
]

_hints.explain_calls(__name__, "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "RMSprop")
