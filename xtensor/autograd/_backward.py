"""The backward pass that fills the `grad` of leaves."""

from collections.abc import Iterable, Sequence

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import ArrayLike
from xtensor._native import Array, Node
from xtensor.autograd import _stepped
from xtensor.autograd._graph import BackwardPass, Leaf, accumulate_grads, ancestry
from xtensor.autograd._implicit_detach import is_transformed
from xtensor.autograd._layers import is_tracked
from xtensor.autograd._leaves import UNTRACKED, detach, refuse_batched
from xtensor.autograd._mode import NOT_RECORDING, RECORDING
from xtensor.autograd._tape import TAPE


def seed_for(name: str, y: Array, gradient: ArrayLike | None) -> Array:
    """The checked gradient to start from."""
    if gradient is None:
        if y.size != 1 or y.dtype.kind == "c":
            raise ValueError(
                f"{name}: needs one real number or a seed gradient, but the result has dtype "
                f"{y.dtype} and shape {y.shape}"
            )
        return _native.full(shape=y.shape, value=1, dtype=y.dtype, device=y.device)
    seed = xt.asarray(gradient, dtype=y.dtype, device=getattr(gradient, "device", y.device))
    if seed.shape != y.shape:
        raise ValueError(f"{name}: a gradient of shape {seed.shape} does not fit shape {y.shape}")
    return seed.to_device(y.device)


def backward(
    y: Array,
    /,
    gradient: ArrayLike | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Array | Sequence[Array] | None = None,
) -> None:
    """Add the gradient of `y` to the `grad` of every leaf that it depends on, or only of `inputs`.

    Unless `y` is one real number, `gradient` says how much each element counts. Saved values are
    freed on the way, unless `retain_graph` is set. With `create_graph` the gradients are tracked
    too, and the graph is kept. After an error, no `grad` has changed.
    """
    node = TAPE.node_of(y)
    seed = seed_for("backward", y, gradient) if is_tracked(y) else None
    if len(_native.slots_of(y)) > 1 or node is None or gradient is not None:
        for x in y, seed:
            refuse_batched("backward", x)
        if (create_graph or node is None) and is_transformed(y):
            raise RuntimeError(
                "backward: a running transform cannot follow this pass; use grad or vjp there"
            )
    if node is None or seed is None:
        raise RuntimeError(UNTRACKED)
    targets = None if inputs is None else _nodes_of_inputs(inputs)
    retain = bool(create_graph if retain_graph is None else retain_graph)
    flow = BackwardPass(retain, bool(create_graph), targets and _between(targets, node))
    with RECORDING if create_graph else NOT_RECORDING:
        seeds = [(node, seed if create_graph else detach(seed), None)] if flow.wanted(node) else []
        if not (_stepped.driver and _stepped.driver(_stepped.SteppedPass(flow, seeds, targets))):
            accumulate_grads(flow.run(seeds, targets))


def _nodes_of_inputs(inputs: Array | Iterable[Array]) -> set[Node]:
    nodes = set()
    for x in [inputs] if isinstance(inputs, Array) else inputs:
        if not isinstance(x, Array):
            raise TypeError(f"backward: inputs must be arrays, not {type(x).__name__}")
        if (node := TAPE.get(x)) is None:
            cause = (
                "a view, which needs retain_grad before its use" if is_tracked(x) else "untracked"
            )
            raise RuntimeError(f"backward: one of the inputs is {cause}")
        nodes.add(node)
    if not nodes:
        raise ValueError("backward: inputs must not be empty")
    return nodes


def _between(starts: set[Node], end: Node) -> set[Node]:
    """The nodes on the ways from some to another."""
    found = set(starts)
    for node in ancestry([end]):
        # An earlier pass may have freed this node. It stays in, so that this pass raises.
        is_freed = not node.parents and not isinstance(node, Leaf)
        if is_freed or not found.isdisjoint(node.parents):
            found.add(node)
    return found
