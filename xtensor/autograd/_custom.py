"""Functions whose derivative the user supplies."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

import xtensor as xt
from xtensor import _native
from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import as_result
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array
from xtensor.autograd._derivatives import Output
from xtensor.autograd._graph import BackwardPass, Node, ancestry, node_numbers, track
from xtensor.autograd._live import Live
from xtensor.autograd._mode import recording
from xtensor.autograd._saved import freed_graph_error, restore, save, with_history
from xtensor.autograd._tape import TAPE, AnyPrimitive, define
from xtensor.autograd._trees import flatten, flatten_like, tree_map, unflatten
from xtensor.autograd._variables import detach
from xtensor.autograd._views import node_of
from xtensor.autograd._writes import TrackedError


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
        arrays = [x for x in flatten(args) if isinstance(x, Array)]
        return _custom(*arrays, owner=self, rebuild=partial(_with_arrays, args))


def _with_arrays(args: tuple[Any, ...], arrays: Any) -> Any:
    remaining = iter(arrays)
    return tree_map(lambda x: next(remaining) if isinstance(x, Array) else x, args)


def _require_untracked(owner: custom_vjp, result: Any) -> Any:
    if recording.get() and any(getattr(y, "requires_grad", False) for y in flatten(result)):
        raise RuntimeError(f"{owner._name} uses a tracked array that is not one of its arguments")
    return result


@primitive("custom_vjp", "call")
def _custom(*arrays: Array, owner: custom_vjp, rebuild: Callable[[Any], Any]) -> Any:
    """`rebuild` puts the arrays back into the containers of the function's arguments."""
    return _require_untracked(owner, owner._function(*rebuild(arrays)))


class _Custom(Node):
    __slots__ = ("owner", "saved", "zeros")
    owner: custom_vjp
    zeros: Any  # the result, as zeros that take no memory
    saved: Any

    def propagate(
        self, g: list[Array | None], owned: bool, live: Live | None, flow: BackwardPass
    ) -> None:
        if self.saved is None:
            raise freed_graph_error()
        args, residuals = restore(self.saved)
        if flow.differentiable and self.owner._forward:
            arrays = [x for x in flatten(args) if isinstance(x, Array)]
            pairs = zip(arrays, self.parents, strict=True)
            tracked = [with_history(x, parent) if parent else x for x, parent in pairs]
            residuals = self.owner._forward(*_with_arrays(args, tracked))[1]
        seeds = [
            zero if part is None else part.astype(zero.dtype, copy=False)
            for zero, part in zip(flatten(self.zeros), g, strict=True)
        ]
        if flow.differentiable:
            parts = self._with_history(args, residuals, seeds)
        else:
            # Copies, since the function may write to them and other nodes hold the same arrays.
            found = self._gradients(args, residuals, [seed.copy() for seed in seeds])
            parts = [None if part is None else detach(part) for part in found]
        for parent, part in zip(map(flow.wanted, self.parents), parts, strict=True):
            if parent and part is not None:
                flow.send(parent, part, owned=False)
        if not flow.retain:
            self.saved, self.parents = None, ()

    def _gradients(self, args: Any, residuals: Any, seeds: list[Array]) -> list[Array | None]:
        """What the backward function gives for each of the parents."""
        name = f"the backward of {self.owner._name}"
        found = self.owner._backward(residuals, unflatten(self.zeros, seeds))
        if not isinstance(found, tuple) or len(found) != len(args):
            raise TypeError(f"{name} must return a tuple of {len(args)} gradients")
        parts = [
            part
            for given, arg in zip(found, args, strict=True)
            for part in (
                [None] * len(flatten(arg)) if given is None else flatten_like(name, given, arg)
            )
        ]
        of_arrays = [p for p, x in zip(parts, flatten(args), strict=True) if isinstance(x, Array)]
        checked: list[Array | None] = []
        for parent, part in zip(self.parents, of_arrays, strict=True):
            if parent and part is not None:
                part = xt.asarray(part, device=parent.device)
                if part.shape != parent.shape:
                    raise ValueError(f"{name} gave shape {part.shape} for shape {parent.shape}")
            checked.append(part if parent else None)
        return checked

    def _with_history(self, args: Any, residuals: Any, seeds: list[Array]) -> list[Array | None]:
        """The gradients, with a node that raises where the backward function cut their history.

        A gradient is linear in the seeds. So unless it is always zero, it must descend from them.
        """
        first, sources = next(node_numbers), [*map(node_of, seeds), *self.parents]
        given = [seed.copy() for seed in seeds]
        marks = set()
        for x in given:
            if is_floating(x.dtype):
                track(x, Node(x, node_of(x)))
                marks.add(node_of(x))
        watcher = _Watcher([x for x in flatten(residuals) if getattr(x, "requires_grad", False)])
        try:
            parts = self._gradients(args, residuals, given)
        except TrackedError:  # it hands them to another library
            parts = self._untracked(args, residuals, seeds)
        probed: list[Array | None] = []
        for k, part in enumerate(parts):
            if part is None:
                continue
            cut = self.parents if watcher.triggered else ()
            if marks.isdisjoint(ancestry([node_of(part)], first)):
                probed = probed or self._untracked(args, residuals, [*map(_probe_like, seeds)])
                if (probe := probed[k]) is None or xt.any(probe != 0):
                    cut = tuple(sources)
            if cut:
                parts[k] = _as_not_differentiable(part, self.owner._name, cut)
        return parts

    def _untracked(self, args: Any, residuals: Any, seeds: list[Array]) -> list[Array | None]:
        plain = tree_map(lambda x: detach(x) if isinstance(x, Array) else x, residuals)
        return self._gradients(args, plain, [detach(seed).copy() for seed in seeds])


def _probe_like(x: Array) -> Array:
    """Values without a pattern, which no gradient is likely to cancel."""
    steps = xt.arange(1, x.size + 1, dtype=xt.float64, device=x.device)
    return (1.5 + xt.sin(steps * steps)).reshape(x.shape).astype(x.dtype)


class _Watcher:
    """Notes whether the memory of some arrays is exported or written to."""

    def __init__(self, arrays: list[Array]) -> None:
        self.triggered = False
        for x in arrays:
            _native.watch(x, self)

    def __call__(self, written: Array) -> bool:
        self.triggered = True
        return True  # no need to be told again


class _NotDifferentiable(Node):
    """A value that also depends on `parents[1:]`, in a way that was not recorded."""

    __slots__ = ("name",)
    name: str

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        if any(map(flow.wanted, self.parents[1:])):
            raise RuntimeError(
                f"the backward of {self.name} computes outside xtensor or on detached arrays, so "
                "it has no derivative, which jvp and higher derivatives need; write it with "
                "xtensor's functions, or give it a custom_vjp of its own"
            )
        Node.propagate(self, g, owned, live, flow)


def _as_not_differentiable(part: Array, name: str, cut: tuple[Node | None, ...]) -> Array:
    result = detach(part).copy()
    node = _NotDifferentiable(result, node_of(part), *cut)
    node.name = name
    track(result, node)
    return result


def _record(
    called: AnyPrimitive, *arrays: Array, owner: custom_vjp, rebuild: Callable[[Any], Any]
) -> Any:
    if not recording.get():
        return TAPE.forward(called, *arrays, owner=owner, rebuild=rebuild)
    if owner._forward is None:
        raise NotImplementedError(f"{owner._name} has no derivative until its defvjp is called")
    parents = [node_of(x) for x in arrays]
    args = rebuild(map(detach, arrays))
    inputs = save(args)
    result, residuals = owner._forward(*args)
    _require_untracked(owner, result)
    # Copies, since the function may return its argument, or memory that others hold.
    result = tree_map(lambda y: as_result(xt.asarray(y, copy=True)), result)
    outputs = flatten(result)
    node = _Custom(outputs[0], *parents)
    for item in flatten(residuals):
        if callable(item) or (hasattr(item, "__dict__") and not isinstance(item, Array)):
            raise TypeError(
                f"{owner._name}: residuals must be arrays and plain values in tuples, lists and "
                f"dicts, since arrays in a {type(item).__name__} are not safe from later writes"
            )
    node.owner, node.saved = owner, (inputs, save(residuals))
    node.zeros = tree_map(lambda y: broadcast_scalar(0, y.shape, y.dtype, y.device), result)
    for place, y in enumerate(outputs):
        if is_floating(y.dtype):
            track(y, Output(y, node, place, len(outputs)))
    return result


define(_custom, _record)
