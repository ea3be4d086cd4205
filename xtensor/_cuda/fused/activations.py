"""The activations, which are maps."""

from collections.abc import Callable
from functools import partial
from typing import Any

from xtensor._cuda.elementwise import map_function
from xtensor._cuda.fused.checks import dense
from xtensor._cuda.operands import Function, Operand
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import Tensor, working_type

# Each op's function in activations.cuh, and the options that it takes, in its order.
_FUNCTIONS = {
    "relu": "Relu",
    "gelu": "Gelu",
    "gelu_tanh": "GeluTanh",
    "silu": "Silu",
    "mish": "Mish",
    "leaky_relu": "LeakyRelu slope",
    "elu": "Elu slope depth width",
    "softplus": "Softplus beta threshold",
    "hardtanh": "Hardtanh low high",
    "hardsigmoid": "Hardsigmoid",
    "hardswish": "Hardswish",
    "softsign": "Softsign",
}


def _map(function: str, plan: Plan, out: Tensor, *inputs: Tensor, **options: Any) -> None:
    name, *wanted = function.split()
    flat = [dense(x, out.dtype, out.size).reshape(out.size) for x in inputs]
    operands = [Operand(x, working_type(out.dtype)) for x in flat]
    scalars = [options[option] for option in wanted]
    map_function(
        plan, "fused/activations", Function(name, operands, scalars), out.reshape(out.size)
    )


def _forward(function: str, plan: Plan, y: Tensor, x: Tensor, **options: Any) -> None:
    _map(function, plan, y, x, **options)


def _backward(function: str, plan: Plan, dx: Tensor, g: Tensor, **rest: Any) -> None:
    """The point is the operand `x`, or the result `y`."""
    _map(function, plan, dx, g, rest["x" if "x" in rest else "y"], **rest)


KERNELS: dict[str, Callable[..., None]] = {
    name + suffix: partial(planner, function)
    for name, function in _FUNCTIONS.items()
    for suffix, planner in (("", _forward), ("_backward", _backward))
}
