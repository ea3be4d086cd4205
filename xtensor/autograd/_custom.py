"""Functions whose derivative the user supplies."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._namespace.conversion import as_result
from xtensor._namespace.creation import constant
from xtensor._namespace.data_types import is_floating
from xtensor._native import Array, Primitive
from xtensor.autograd._calls import Output
from xtensor.autograd._graph import RECORDERS, Flow, Node
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import attached, fail_freed, restore, save
from xtensor.autograd._trees import flatten, flatten_like, tree_map, unflatten
from xtensor.autograd._variables import detach
from xtensor.autograd._views import node_of


class custom_vjp:
    """A decorator for a function that is differentiated as `defvjp` says, and not through its body.

    The function gets untracked arrays, and so may hand them to other libraries.
    """

    def __init__(self, function: Callable[..., Any], /) -> None:
        update_wrapper(self, function)
        self._function, self._name = function, getattr(function, "__name__", "function")
        self._forward: Callable[..., Any] | None = None

    def defvjp(self, forward: Callable[..., Any], backward: Callable[[Any, Any], Any]) -> None:
        """`forward(*args)` gives `(result, residuals)`, and `backward(residuals, g)` a tuple with
        the gradient of each argument, or None.

        For higher derivatives both must themselves be differentiable, and `forward` runs again.
        """
        self._forward, self._backward = forward, backward

    def __call__(self, *args: Any, **options: Any) -> Any:
        if options:
            bound = inspect.signature(self._function).bind(*args, **options)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{self._name}: a custom_vjp has no keyword-only arguments")
            args = bound.args
        return _custom(self, args, *[x for x in flatten(args) if isinstance(x, Array)])


def _with_arrays(args: tuple[Any, ...], arrays: Any) -> Any:
    remaining = iter(arrays)
    return tree_map(lambda x: next(remaining) if isinstance(x, Array) else x, args)


def _checked(owner: custom_vjp, result: Any) -> Any:
    if recording.get() and any(getattr(y, "requires_grad", False) for y in flatten(result)):
        raise RuntimeError(f"{owner._name} uses a tracked array that is not one of its arguments")
    return result


_custom: "Primitive[Any]" = Primitive(
    "custom_vjp",
    lambda owner, args, *arrays: _checked(owner, owner._function(*_with_arrays(args, arrays))),
)


class _Custom(Node):
    __slots__ = ("blanks", "owner", "saved")
    owner: custom_vjp
    blanks: Any  # the result, as zeros that take no memory
    saved: Any

    def propagate(self, g: list[Array | None], owned: bool, flow: Flow) -> None:
        if self.saved is None:
            raise fail_freed()
        args, residuals = restore(self.saved)
        name, places = f"the backward of {self.owner._name}", flatten(args)
        if flow.differentiable and self.owner._forward:
            arrays = [x for x in places if isinstance(x, Array)]
            pairs = zip(arrays, self.parents, strict=True)
            tracked = [attached(x, parent) if parent else x for x, parent in pairs]
            residuals = self.owner._forward(*_with_arrays(args, tracked))[1]
        zeros = flatten(self.blanks)
        # Copies, since the function may write to them and other nodes hold the same arrays.
        seeds = [
            (zero if part is None else part).copy() for zero, part in zip(zeros, g, strict=True)
        ]
        found = self.owner._backward(residuals, unflatten(self.blanks, seeds))
        if not isinstance(found, tuple) or len(found) != len(args):
            raise TypeError(f"{name} must return a tuple of {len(args)} gradients")
        parts = [
            part
            for given, arg in zip(found, args, strict=True)
            for part in (
                [None] * len(flatten(arg)) if given is None else flatten_like(name, given, arg)
            )
        ]
        of_arrays = [part for part, x in zip(parts, places, strict=True) if isinstance(x, Array)]
        for parent, part in zip(map(flow.wanted, self.parents), of_arrays, strict=True):
            if parent and part is not None:
                part = xt.asarray(part, device=parent.device)
                if part.shape != parent.shape:
                    raise ValueError(f"{name} gave shape {part.shape} for shape {parent.shape}")
                flow.send(parent, part if flow.differentiable else detach(part), False)
        if not flow.retain:
            self.saved, self.parents = None, ()


def _record(primitive: "Primitive[Any]", given: tuple[Any, ...]) -> Any:
    owner, args, *arrays = given
    if not recording.get():
        return primitive.run(*given)
    if owner._forward is None:
        raise NotImplementedError(f"{owner._name} has no derivative until its defvjp is called")
    parents = [node_of(x) for x in arrays]
    args = _with_arrays(args, map(detach, arrays))
    inputs = save(args)
    result, residuals = owner._forward(*args)
    # Copies, since the function may return its argument, or memory that others hold.
    result = tree_map(lambda y: as_result(xt.asarray(y, copy=True)), _checked(owner, result))
    outputs = flatten(result)
    node = _Custom(outputs[0], *parents)
    for item in flatten(residuals):
        if callable(item) or (hasattr(item, "__dict__") and not isinstance(item, Array)):
            raise TypeError(
                f"{owner._name}: residuals must be arrays and plain values in tuples, lists and "
                f"dicts, since arrays in a {type(item).__name__} are not safe from later writes"
            )
    node.owner, node.saved = owner, (inputs, save(residuals))
    node.blanks = tree_map(lambda y: constant(0, y.shape, y.dtype, y.device), result)
    for place, y in enumerate(outputs):
        if is_floating(y.dtype):
            _native.set_hook(y, Output(y, node, place, len(outputs)))
    return result


RECORDERS[_custom] = _record
