"""The activations, which are maps."""

from functools import partial

from xtensor._cuda.elementwise import map_function
from xtensor._cuda.fused.call import Call, dense
from xtensor._cuda.operands import Operand
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import working_type

_FUNCTIONS = {"relu": "Relu", "gelu": "Gelu", "gelu_tanh": "GeluTanh", "silu": "Silu"}


def _activate(function: str, plan: Plan, call: Call) -> None:
    """y <- x; or dx <- g, x"""
    (out,) = call.results()
    inputs = [dense(x, out.dtype, out.size).reshape(out.size) for x in call.operands()]
    operands = [Operand(x, working_type(out.dtype)) for x in inputs]
    map_function(plan, "fused/activations", function, out.reshape(out.size), operands)


KERNELS = {
    name + suffix: partial(_activate, function)
    for name, function in _FUNCTIONS.items()
    for suffix in ("", "_backward")
}
