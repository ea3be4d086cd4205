"""Derivatives and batches of any code on xtensor arrays."""

from xtensor._namespace.common import hints as _hints
from xtensor._namespace.common.public_names import publish as _publish

# Importing these defines the rules.
from xtensor.autograd import _batch_rules, _calls, _forward_rules, _rules  # noqa: F401
from xtensor.autograd._backward import backward
from xtensor.autograd._batching import BatchedError
from xtensor.autograd._checkpoint import checkpoint
from xtensor.autograd._checks import check_grads
from xtensor.autograd._custom import custom_jvp, custom_vjp
from xtensor.autograd._gradients import grad, jvp, value_and_grad, vjp
from xtensor.autograd._jacobians import hessian, jacfwd, jacobian, jacrev
from xtensor.autograd._leaves import detach, is_leaf, retain_grad, variable
from xtensor.autograd._mode import enable_grad, no_grad
from xtensor.autograd._vmap import vmap
from xtensor.autograd._writes import TrackedError

# Last, so that no array can be tracked while rules are still missing.
# isort: split
from xtensor.autograd import _members  # noqa: F401

__all__ = [
    "BatchedError",
    "TrackedError",
    "backward",
    "check_grads",
    "checkpoint",
    "custom_jvp",
    "custom_vjp",
    "detach",
    "enable_grad",
    "grad",
    "hessian",
    "is_leaf",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jvp",
    "no_grad",
    "retain_grad",
    "value_and_grad",
    "variable",
    "vjp",
    "vmap",
]

_publish(__name__)
_hints.explain_absent_names(__name__, "torch.autograd")
_hints.explain_calls(__name__, "checkpoint", "grad")
