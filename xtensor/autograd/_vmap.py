"""`vmap`: a function of one example, run on a batch."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.arguments import one_axis
from xtensor._native import Array
from xtensor.autograd._batching import Batching, with_batching
from xtensor.autograd._trees import flatten, tree_map
from xtensor.autograd._wrapping import Parameters, Result, named_like, require_function

# An axis, None for no batch, or a container of these that is shaped like the top of a tree.
AxisTree: TypeAlias = Any


def vmap(
    function: Callable[Parameters, Result], in_axes: AxisTree = 0, out_axes: AxisTree = 0
) -> Callable[Parameters, Result]:
    """A function that gives what `function` would for each example of a batch, in one call.

    `in_axes` is the axis along which the arguments hold their examples, or a tuple with one for
    each argument. None gives an argument to all examples as it is. `out_axes` says the same of the
    results. Both may follow tuples, lists and dicts further down. Keyword arguments go to all
    examples, and may hold no array that has axes.
    """
    require_function("vmap", function)

    def mapped(*args: Any, **options: Any) -> Any:
        for name, value in options.items():
            if any(getattr(x, "ndim", 0) for x in flatten(value)):
                raise TypeError(
                    f"vmap: pass the array {name!r} by position, where in_axes says if it is mapped"
                )
        batches: list[Array] = []
        slots = _by_axes("in_axes", in_axes, args, lambda x, axis: _collect_batch(batches, x, axis))

        def body(layer: Batching) -> Any:
            examples = iter([*map(layer.example, batches)])
            given = _by_axes("in_axes", in_axes, slots, lambda x, axis: next(examples))
            return _by_axes(
                "out_axes", out_axes, function(*given, **options), _Joining(layer), layer
            )

        return with_batching(_common_size(batches), body)

    return named_like(function, mapped)


def _collect_batch(batches: list[Array], value: Any, axis: int) -> Array:
    x = as_array(value)
    if x.ndim == 0:
        raise ValueError(
            "vmap: a number has no axis to map over; give None as its entry of in_axes"
        )
    axis = one_axis("vmap", axis, x.ndim)
    batches.append(xt.moveaxis(x, axis, 0) if axis else x)
    return x


def _common_size(batches: list[Array]) -> int:
    sizes = [batch.shape[0] for batch in batches]
    if not sizes:
        raise ValueError("vmap: in_axes must map at least one array")
    if len(set(sizes)) > 1:
        raise ValueError(f"vmap: the mapped axes must have one size, but have the sizes {sizes}")
    return sizes[0]


class _Joining:
    """Makes arrays of results, which share memory neither with arguments nor with each other."""

    def __init__(self, layer: Batching) -> None:
        self._layer = layer
        self._storages: set[int] = set()

    def __call__(self, y: Any, axis: int) -> Array:
        batch: Array = self._layer.expanded(as_array(y))
        serial = _native.storage_serial(batch)
        is_shared = serial in self._storages or self._layer.is_from_outside(batch)
        if is_shared or _native.is_readonly(batch):
            batch = batch.copy()
        self._storages.add(serial)
        axis = one_axis("vmap", axis, batch.ndim)
        return xt.moveaxis(batch, 0, axis) if axis else batch


def _by_axes(
    name: str,
    axes: AxisTree,
    tree: Any,
    function: Callable[[Any, int], Any],
    layer: Batching | None = None,
) -> Any:
    """`tree` with `function(x, axis)` for each array that has an axis.

    No other may be batched by `layer`.
    """
    if axes is None:
        if layer is not None and any(layer.find(x) is not None for x in flatten(tree)):
            raise ValueError("vmap: a result differs between examples, but has None in out_axes")
        return tree
    if not isinstance(axes, tuple | list | dict):
        return tree_map(lambda x: function(x, axes), tree)
    parts = (_by_axes(name, *pair, function, layer) for pair in _pairs(name, axes, tree))
    if isinstance(tree, dict):
        return dict(zip(tree, parts, strict=True))
    return getattr(tree, "_make", type(tree))(parts)


def _pairs(name: str, axes: Any, tree: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(axes, dict):
        if not isinstance(tree, dict) or tree.keys() != axes.keys():
            raise ValueError(f"vmap: {name} has the keys {list(axes)}, but its value does not")
        return ((axes[key], item) for key, item in tree.items())
    if not isinstance(tree, tuple | list) or len(tree) != len(axes):
        count = f"{len(tree)} values" if isinstance(tree, tuple | list) else "one value"
        raise ValueError(f"vmap: {name} has the {len(axes)} entries {axes} for {count}")
    return zip(axes, tree, strict=True)
