"""Derivatives as functions of functions. They nest, and touch no array's `grad`."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_operand
from xtensor._native import Array
from xtensor.autograd._pushforward import push_forward
from xtensor.autograd._tangents import Tangent, Tangents
from xtensor.autograd._trace import Trace
from xtensor.autograd._trees import flatten, flatten_like, unflatten
from xtensor.autograd._variables import require_differentiable, seed_for

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Argnums: TypeAlias = int | Sequence[int]


def require_function(name: str, function: object) -> None:
    if callable(function):
        return
    raise TypeError(
        f"{name}: takes a function, not a {type(function).__name__}. For PyTorch's "
        "autograd.grad(y, x), write grad(f)(x) with y = f(x), or y.backward(inputs=[x]) and x.grad"
    )


def at_arguments(
    name: str, function: Callable[..., Any], argnums: Argnums, args: Any, options: Any
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """A function of the arguments at `argnums` alone, and those."""
    places = [argnums] if isinstance(argnums, int) else list(argnums)
    in_range = all(-len(args) <= k < len(args) for k in places)
    if not in_range or len({k % len(args) for k in places}) < len(places):
        raise ValueError(
            f"{name}: argnums={argnums} must name distinct ones of {len(args)} arguments"
        )

    def partial(*chosen: Any) -> Any:
        given = list(args)
        for k, value in zip(places, chosen, strict=True):
            given[k] = value
        return function(*given, **options)

    return partial, tuple([args[k] for k in places])


def like(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """`wraps`, without the attributes: those of a Module are its parameters."""
    return wraps(function, updated=())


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

    return like(function)(both)  # type: ignore[no-any-return]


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

    return like(function)(gradient)  # type: ignore[no-any-return]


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
    value, found, _ = push_forward("jvp", Tangents(careful=True), function, primals, given, False)
    pushed = [
        _native.set_scalar(
            xt.zeros_like(y) if t is None else t.astype(y.dtype), _native.is_scalar(y)
        )
        for y, t in zip(flatten(value), found, strict=True)
    ]
    return value, unflatten(value, pushed)
