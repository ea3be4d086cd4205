"""Errors that give xtensor's spelling of what NumPy and PyTorch write differently."""

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What to write, and the names in NumPy and PyTorch that it replaces.
_SPELLINGS = {
    "Array": "ndarray Tensor",
    "abs": "absolute fabs",
    "acos": "arccos",
    "acosh": "arccosh",
    "asarray": "as_tensor asanyarray from_numpy",
    "asarray(x, copy=True)": "array tensor copy clone",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh",
    "bitwise_invert": "invert bitwise_not",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
    "bool": "bool_",
    "broadcast_arrays": "broadcast_tensors",
    "clip": "clamp",
    "concat": "concatenate cat",
    "conj": "conjugate",
    "cumulative_max": "cummax",
    "cumulative_min": "cummin",
    "divide": "true_divide div",
    "equal": "eq",
    "expand_dims": "unsqueeze",
    "eye": "identity",
    "float16": "half",
    "float32": "single",
    "float64": "double",
    "greater": "gt",
    "greater_equal": "ge",
    "int64": "int_ intp long",
    "less": "lt",
    "less_equal": "le",
    "linalg.cross": "cross",
    "linalg.diagonal": "diagonal",
    "linalg.inv": "inverse",
    "linalg.outer": "outer",
    "linalg.trace": "trace",
    "linalg.vector_norm": "norm",
    "matmul": "dot mm bmm mv",
    "max": "amax",
    "min": "amin",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "permute_dims": "permute",
    "pow": "power",
    "random.integers": "randint",
    "random.permutation": "randperm",
    "random.random": "rand",
    "random.seed": "manual_seed",
    "random.standard_normal": "randn",
    "remainder": "mod",
    "repeat": "repeat_interleave",
    "reshape(x, -1)": "ravel flatten",
    "round": "around rint",
    "special.erf": "erf",
    "special.expit": "sigmoid",
    "special.gammaln": "lgamma",
    "special.log_softmax": "log_softmax",
    "special.logsumexp": "logsumexp",
    "special.softmax": "softmax",
    "subtract": "sub",
    "take": "index_select",
    "take_along_axis": "gather take_along_dim",
    "top_k": "topk",
    "unique_values": "unique",
    "unstack": "unbind",
}


def missing_name_error(name: str) -> AttributeError:
    hints = [f"write xtensor.{ours}" for ours, names in _SPELLINGS.items() if name in names.split()]
    if name in np.__all__:
        hints.append(f"use xtensor.numpy.{name}, which follows NumPy")
    message = f"module 'xtensor' has no attribute {name!r}"
    return AttributeError(f"{message}; {', or '.join(hints)}" if hints else message)


def hides_misplaced(function: _Function) -> _Function:
    """Leave `*misplaced` out of the signature that `inspect` shows.

    That parameter only catches options given by position, for `misplaced_error`. A wrapper could
    catch them too, but would slow every call.
    """
    del function.__annotations__["misplaced"]
    whole = signature(function)
    shown = [parameter for name, parameter in whole.parameters.items() if name != "misplaced"]
    vars(function)["__signature__"] = whole.replace(parameters=shown)
    return function


def misplaced_error(name: str, misplaced: tuple[object, ...], *options: str) -> TypeError:
    """`options` are those that NumPy takes in these positions, by default only `axis`."""
    written = [
        f"{option}={value!r}" if _is_plain(value) else f"{option}=..."
        for option, value in zip(options or ["axis"], misplaced, strict=False)
    ]
    return TypeError(
        f"{name}: too many positional arguments; options go by name, so write {', '.join(written)}"
    )


def _is_plain(value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return value is None or all(isinstance(item, int) for item in items)
