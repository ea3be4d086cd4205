"""Functions whose derivative the user supplies.

They are no primitives, since they run the user's code, which may use any array. `_custom_layers.py`
takes a call through the layers.
"""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, TypeVar

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array
from xtensor.autograd._custom_batches import on_examples
from xtensor.autograd._custom_call import CustomCall, NoDerivativeError
from xtensor.autograd._custom_checks import are_transposes, probe_like
from xtensor.autograd._custom_layers import apply, differentiable_backward
from xtensor.autograd._reruns import SameDraws
from xtensor.autograd._saved import frozen
from xtensor.autograd._trace import Trace
from xtensor.autograd._trees import flatten, flatten_like, tree_map, unflatten
from xtensor.autograd._wrapping import Parameters, Result

_Rule = TypeVar("_Rule", bound=Callable[..., Any])


class _Custom(Generic[Parameters, Result]):
    def __init__(self, function: Callable[Parameters, Result], /) -> None:
        update_wrapper(self, function)  # type: ignore[arg-type]
        self._function, self._name = function, getattr(function, "__name__", "function")

    def _apply(self, kind: "type[_Bound]", args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if options:
            bound = inspect.signature(self._function).bind(*args, **options)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(
                    f"{self._name}: a {type(self).__name__} has no keyword-only arguments"
                )
            args = bound.args
        return apply(kind(self, args), [x for x in flatten(args) if isinstance(x, Array)])


class custom_vjp(_Custom[Parameters, Result]):
    """A decorator for a function that is differentiated as `defvjp` says, and not through its body.

    The function gets untracked arrays, and so may hand them to other libraries.
    """

    _forward: Callable[..., Any] | None = None

    def defvjp(self, forward: Callable[..., Any], backward: Callable[[Any, Any], Any]) -> None:
        """`forward(*args)` gives `(result, residuals)`, and `backward(residuals, g)` a tuple with
        the gradient of each argument, or None.

        For higher derivatives both must themselves be differentiable, and `forward` runs again.
        """
        self._forward, self._backward = forward, backward

    def __call__(self, *args: Parameters.args, **options: Parameters.kwargs) -> Result:
        return self._apply(_ByBackward, args, options)  # type: ignore[no-any-return]


class custom_jvp(_Custom[Parameters, Result]):
    """A decorator for a function whose tangent `defjvp` gives. Reverse mode follows from that.

    The function gets untracked arrays, and so may hand them to other libraries.
    """

    _jvp: Callable[..., Any] | None = None

    def defjvp(self, rule: _Rule) -> _Rule:
        """`rule(primals, tangents)` takes two tuples, and gives the result and its tangent.

        That must be linear in the tangents, and computed by xtensor. This can be a decorator.
        """
        self._jvp = rule
        return rule

    def __call__(self, *args: Parameters.args, **options: Parameters.kwargs) -> Result:
        return self._apply(_ByTangent, args, options)  # type: ignore[no-any-return]


class _Bound(CustomCall):
    """One call, with the containers and the other values that its arrays came in."""

    def __init__(self, owner: Any, args: tuple[Any, ...]) -> None:
        self.owner, self.name = owner, owner._name
        self._is_array = [isinstance(x, Array) for x in flatten(args)]
        self._frame = tree_map(lambda x: _HOLE if isinstance(x, Array) else x, args)
        self._drawn: list[Any] | None = None

    def begin(self) -> None:
        """From now on the user's functions may run again, and must then find all as it is now."""
        if self._drawn is None:
            self._frame, self._drawn = tree_map(frozen, self._frame), []

    def arguments(self, arrays: Any, other: Callable[[Any], Any] = lambda x: x) -> Any:
        remaining = iter(arrays)
        return tree_map(lambda x: next(remaining) if x is _HOLE else other(x), self._frame)

    def run(self, function: Callable[..., Any], *trees: Any, may_write: bool = False) -> Any:
        if self._drawn is None:
            return on_examples(function, *trees, may_write=may_write)
        with SameDraws(self._drawn):
            return on_examples(function, *trees, may_write=may_write)

    def value(self, arrays: list[Array]) -> Any:
        return self.run(
            lambda own: self.owner._function(*self.arguments(own)), arrays, may_write=True
        )


_HOLE = object()


class _ByBackward(_Bound):
    gives_tangent = False

    def begin(self) -> None:
        if self.owner._forward is None:
            raise NotImplementedError(f"{self.name} has no derivative until its defvjp is called")
        super().begin()

    def push(
        self, arrays: list[Array], tangents: list[Array | None], result: Any
    ) -> list[Array | None]:
        likes = [None if t is None else x for x, t in zip(arrays, tangents, strict=True)]
        zeros = [xt.zeros_like(y) for y in flatten(result)]

        def gradients(*seeds: Any) -> list[Array | None]:
            g = [zero if seed is None else seed for zero, seed in zip(zeros, seeds, strict=True)]
            return differentiable_backward(self, arrays, unflatten(result, g), likes)

        trace = Trace(self.name, gradients, tuple([_if_floating(zero) for zero in zeros]))
        used = [t for t, part in zip(tangents, trace.value, strict=True) if part is not None]
        pushed = list(trace.pull_back(used))
        probes = [*map(probe_like, zeros)]
        pulled = self.backward(
            self.forward(_constants(arrays))[1], unflatten(result, _constants(probes)), likes
        )
        if not are_transposes(tangents, pushed, probes, pulled):
            raise NoDerivativeError(
                f"the backward of {self.name} is not linear in its gradient, so it gives no "
                "tangent; use reverse mode, or a custom_jvp"
            )
        return pushed

    def forward(self, arrays: list[Array]) -> tuple[Any, Any]:
        result, residuals = self.run(
            lambda own: self.owner._forward(*self.arguments(own)), arrays, may_write=True
        )
        for item in flatten(residuals):
            if callable(item) or (hasattr(item, "__dict__") and not isinstance(item, Array)):
                raise TypeError(
                    f"{self.name}: residuals must be arrays and plain values in tuples, lists and "
                    f"dicts, since arrays in a {type(item).__name__} are not safe from later writes"
                )
        return result, residuals

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        name = f"the backward of {self.name}"
        found = on_examples(self.owner._backward, residuals, g)
        if not isinstance(found, tuple) or len(found) != len(self._frame):
            raise TypeError(f"{name} must return a tuple of {len(self._frame)} gradients")
        parts = [
            part
            for given, arg in zip(found, self._frame, strict=True)
            for part in (
                [None] * len(flatten(arg)) if given is None else flatten_like(name, given, arg)
            )
        ]
        of_arrays = [part for part, is_array in zip(parts, self._is_array, strict=True) if is_array]
        return [_checked(name, *pair) for pair in zip(of_arrays, likes, strict=True)]


class _ByTangent(_Bound):
    def begin(self) -> None:
        if self.owner._jvp is None:
            raise NotImplementedError(f"{self.name} has no derivative until its defjvp is called")
        super().begin()

    def forward(self, arrays: list[Array]) -> tuple[Any, Any]:
        return apply(self, arrays), tuple(arrays)

    def push(
        self, arrays: list[Array], tangents: list[Array | None], result: Any
    ) -> list[Array | None]:
        def rule(own: Any, moves: Any) -> Any:
            given = self.arguments(
                moves, lambda x: 0.0 if isinstance(x, int | float | complex) else None
            )
            return self.owner._jvp(self.arguments(own), given)

        name = f"the jvp of {self.name}"
        filled = [
            xt.zeros_like(x) if t is None else t for x, t in zip(arrays, tangents, strict=True)
        ]
        found = self.run(rule, arrays, filled)
        if not isinstance(found, tuple) or len(found) != 2:
            raise TypeError(f"{name} must return the result and its tangent")
        pairs = zip(flatten_like(name, found[1], result), flatten(result), strict=True)
        return [_checked(name, t, _if_floating(y)) for t, y in pairs]

    def backward(self, residuals: Any, g: Any, likes: list[Array | None]) -> list[Array | None]:
        def transposed(arrays: Any, g: Any) -> Any:
            def tangent(*moved: Any) -> Any:
                pushed = self.push(list(arrays), list(moved), g)
                return [
                    xt.zeros_like(y) if t is None else t
                    for t, y in zip(pushed, flatten(g), strict=True)
                ]

            zeros = tuple([None if x is None else xt.zeros_like(x) for x in likes])
            pulled = Trace(self.name, tangent, zeros).pull_back(flatten(g))
            probes = [None if x is None else probe_like(x) for x in zeros]
            pushed = self.push(_constants(arrays), probes, g)
            if not are_transposes(flatten(g), pulled, probes, pushed):
                raise NoDerivativeError(
                    f"the jvp of {self.name} is not linear in its tangents, or takes them out of "
                    "xtensor, so it gives no gradient; use forward mode, or a custom_vjp"
                )
            return pulled

        return list(on_examples(transposed, residuals, g))


def _if_floating(x: Array) -> Array | None:
    return x if is_floating(x.dtype) else None


def _constants(arrays: Any) -> list[Array]:
    return [_native.as_constant(x).copy() for x in arrays]


def _checked(name: str, part: Any, like: Array | None) -> Array | None:
    if part is None or like is None:
        return None
    found = xt.asarray(part, device=like.device)
    if found.shape != like.shape:
        raise ValueError(f"{name} gave shape {found.shape} for shape {like.shape}")
    return found
