"""Operators that NumPy must compute: with an operand that only it takes, or under `errstate`."""

import operator
import sys
from typing import Any

from xtensor._namespace.array.precision import rounded
from xtensor._namespace.common.defaults import default_float
from xtensor._namespace.standard.data_types import float64
from xtensor._numpy import errors
from xtensor._numpy.callers import follows_numpy, is_xtensors
from xtensor._numpy.calls import host_copies, in_numpy, numpy_can_read

# By the name of xtensor's op, that of Python's operator.
_OPERATORS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "pow": "pow",
    "matmul": "matmul",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "bitwise_left_shift": "lshift",
    "bitwise_right_shift": "rshift",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
}


def operate(name: str, a: Any, b: Any, in_place: bool) -> Any:
    """The core calls this from the operator. NotImplemented leaves that as it is without NumPy."""
    names = sys._getframe(1).f_globals
    is_checked = bool(errors.checks) and errors.are_wanted()
    if is_xtensors(names) or not (is_checked or follows_numpy(names)):
        return NotImplemented
    prefix = "i" * in_place
    function = divmod if name == "divmod" else getattr(operator, f"__{prefix}{_OPERATORS[name]}__")
    if numpy_can_read((a, b)):
        result = in_numpy(function, (a, b), {})
        return result if default_float() is float64 else rounded(result, (a, b))
    if is_checked:
        function(*host_copies((a, b)))
    return NotImplemented
