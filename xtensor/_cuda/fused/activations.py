"""The activations, which are maps."""

from collections.abc import Callable
from functools import partial

from xtensor._cuda.elementwise import map_function
from xtensor._cuda.fused.checks import dense
from xtensor._cuda.operands import Function, Operand
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Tensor, working_type

_FUNCTIONS = {"relu": "Relu", "gelu": "Gelu", "gelu_tanh": "GeluTanh", "silu": "Silu"}


def _map(function: str, plan: Plan, out: Tensor, *inputs: Tensor) -> None:
    flat = [dense(x, out.dtype, out.size).reshape(out.size) for x in inputs]
    operands = [Operand(x, working_type(out.dtype)) for x in flat]
    map_function(plan, "fused/activations", Function(function, operands), out.reshape(out.size))


def _forward(function: str, plan: Plan, y: Tensor, x: Tensor) -> None:
    _map(function, plan, y, x)


def _backward(function: str, plan: Plan, dx: Tensor, g: Tensor, **point: Tensor) -> None:
    """The point is the operand `x`, or the result `y`."""
    _map(function, plan, dx, g, *point.values())


KERNELS: dict[str, Callable[..., None]] = {
    name + suffix: partial(planner, function)
    for name, function in _FUNCTIONS.items()
    for suffix, planner in (("", _forward), ("_backward", _backward))
}
