"""Derivatives as functions of functions. They nest, and touch no array's `grad`."""

from collections.abc import Callable, Sequence
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_operand
from xtensor._native import Array
from xtensor.autograd._backward import seed_for
from xtensor.autograd._jvp import push_forward
from xtensor.autograd._leaves import require_differentiable
from xtensor.autograd._tangents import Tangent, Tangents
from xtensor.autograd._trace import Trace
from xtensor.autograd._trees import flatten, flatten_like, unflatten
from xtensor.autograd._wrapping import (
    Argnums,
    Parameters,
    Result,
    at_arguments,
    named_like,
    require_function,
)


def _value_and_grad(
    function: Callable[..., Any], argnums: Argnums, has_aux: bool, args: Any, options: Any
) -> tuple[Trace, Any]:
    trace = Trace("grad", *at_arguments("grad", function, argnums, args, options), has_aux)
    if not isinstance(trace.value, Array):
        raise TypeError(
            f"grad: the function must return an array, not {type(trace.value).__name__}"
        )
    gradients = trace.pull_back([None], retain=False)
    return trace, gradients[0] if isinstance(argnums, int) else gradients


def value_and_grad(
    function: Callable[Parameters, Result], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[Parameters, tuple[Result, Any]]:
    """Like `grad`, but the new function returns `(value, gradient)`.

    With `has_aux`, it returns `((value, aux), gradient)`.
    """
    require_function("value_and_grad", function)

    def both(*args: Any, **options: Any) -> tuple[Any, Any]:
        trace, found = _value_and_grad(function, argnums, has_aux, args, options)
        return (trace.value, trace.aux) if has_aux else trace.value, found

    return named_like(function, both)


def grad(
    function: Callable[Parameters, Any], argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[Parameters, Any]:
    """The gradient of a function that returns one real number, by the arguments at `argnums`.

    Those may be arrays, or tuples, lists and dicts of them. With `has_aux`, the function returns
    `(value, aux)` and the new one `(gradient, aux)`.
    """
    require_function("grad", function)

    def gradient(*args: Any, **options: Any) -> Any:
        trace, found = _value_and_grad(function, argnums, has_aux, args, options)
        return (found, trace.aux) if has_aux else found

    return named_like(function, gradient)


def vjp(
    function: Callable[..., Result], /, *primals: Any
) -> tuple[Result, Callable[[Any], tuple[Any, ...]]]:
    """`function(*primals)`, and a function from a gradient of that to a tuple of the primals'."""
    trace = Trace("vjp", function, primals)
    return trace.value, lambda g: trace.pull_back(flatten_like("vjp", g, trace.value))


def jvp(
    function: Callable[..., Result], primals: Sequence[Any], tangents: Sequence[Any], /
) -> tuple[Result, Result]:
    """`function(*primals)`, and its derivative in the direction `tangents`, in forward mode."""
    if not isinstance(primals, tuple | list):
        raise TypeError(f"jvp: primals must be a tuple of arguments, not {type(primals).__name__}")
    given = []
    for x, t in zip(
        flatten(primals := tuple(primals)), flatten_like("jvp", tangents, primals), strict=True
    ):
        require_differentiable("jvp", x := as_operand(x))
        given.append(Tangent(seed_for("jvp", x, t).copy()))
    value, found, _ = push_forward(
        "jvp", Tangents(keeps_masks=True), function, primals, given, False
    )
    pushed = [
        _native.set_scalar(
            xt.zeros_like(y) if t is None else t.astype(y.dtype), _native.is_scalar(y)
        )
        for y, t in zip(flatten(value), found, strict=True)
    ]
    return value, unflatten(value, pushed)
