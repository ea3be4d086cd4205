"""Reverse-mode differentiation of any code on xtensor arrays."""

from xtensor._namespace.common.public_names import publish as _publish
from xtensor.autograd import _rules  # noqa: F401  (importing defines them)
from xtensor.autograd._checks import check_grads
from xtensor.autograd._custom import custom_vjp
from xtensor.autograd._mode import no_grad
from xtensor.autograd._transforms import grad, hessian, jacobian, jvp, value_and_grad, vjp
from xtensor.autograd._variables import backward, detach, is_leaf, retain_grad, variable
from xtensor.autograd._writes import TrackedError

# Last, so that no array can be tracked while rules are still missing.
# isort: split
from xtensor.autograd import _members  # noqa: F401

__all__ = [
    "TrackedError",
    "backward",
    "check_grads",
    "custom_vjp",
    "detach",
    "grad",
    "hessian",
    "is_leaf",
    "jacobian",
    "jvp",
    "no_grad",
    "retain_grad",
    "value_and_grad",
    "variable",
    "vjp",
]

_publish(__name__)
