"""Subscripts that hold arrays or masks, by NumPy's rules. The core handles the basic ones."""

from typing import Any

from xtensor import _native
from xtensor._namespace.array.conversion import beside
from xtensor._namespace.common.arguments import along
from xtensor._namespace.common.types import PYTHON_SCALARS
from xtensor._namespace.standard.data_types import int64
from xtensor._namespace.standard.manipulation_functions import flat
from xtensor._namespace.standard.searching_functions import nonzero
from xtensor._native import Array, ops


def get_advanced(x: Array, key: Any) -> Array:
    if type(key) is Array and x.ndim and key.dtype.kind == "b" and key.shape == x.shape:
        return _native.compress(x, key)
    view, indices, axis = resolve_key(x, key)
    return _native.gather(view, indices, axis=axis)


def _fill_by_where(x: Array, key: Any, value: Any) -> bool:
    """Assign through a key whose one array is a mask, without a count, if the value allows."""
    items = key if type(key) is tuple else (key,)
    places = [i for i, item in enumerate(items) if isinstance(item, Array)]
    if len(places) != 1 or (mask := items[places[0]]).dtype.kind != "b":
        return False
    before, after = items[: places[0]], items[places[0] + 1 :]
    if not all(
        item is None or item is ... or type(item) in (int, slice) for item in before + after
    ):
        return False
    view = _native.index(x, key=(*before, *[slice(None)] * mask.ndim, *after))
    if any(item is ... for item in before):
        trailing = sum(type(item) is not int for item in after)
    else:
        trailing = view.ndim - mask.ndim - sum(type(item) is not int for item in before)
    end = view.ndim - trailing
    value = beside(x, value, x.dtype)
    varies = any(n != 1 for n in value.shape[: max(value.ndim - trailing, 0)])
    if (
        varies
        or view.shape[end - mask.ndim : end] != mask.shape
        or (len(items) > 1 and value.size > 1)
    ):
        return False
    value = value[(0,) * max(value.ndim - trailing, 0) + (...,)].astype(x.dtype, copy=False)
    ops.where(mask[(...,) + (None,) * trailing], value, view, out=view)
    return True


def _is_followed_mask(item: Any) -> bool:
    return isinstance(item, Array) and _native.has_layers(item) and item.dtype.kind == "b"


def set_advanced(x: Array, key: Any, value: Any) -> None:
    # A layer may hold many masks in the place of one, which then has no count.
    is_followed = any(map(_is_followed_mask, key if type(key) is tuple else (key,)))
    if is_followed and _fill_by_where(x, key, value):
        return
    if type(key) is Array and key.dtype.kind == "b" and key.shape == x.shape:
        # This spares a GPU the wait for a count. On the CPU it would rewrite elements outside the
        # mask, which another thread may be writing.
        if x.device != "cpu" and type(value) in PYTHON_SCALARS:
            fill = _native.full(shape=(), value=value, dtype=x.dtype, device=x.device)
            ops.where(key, fill, x, out=x)
            return
        if x.ndim != 1 and x.is_contiguous:
            x, key = flat(x), flat(key)
    view, indices, axis = resolve_key(x, key)
    _native.scatter(view, value, indices, axis=axis)


def index_array(x: Array, item: Any) -> Array:
    array = beside(x, item)
    if array.size == 0 and isinstance(item, list | tuple | range):
        return _native.astype(array, dtype=int64)
    return array


def key_item(x: Array, item: Any) -> Any:
    """An integer, slice, None or ellipsis as it is, and anything else as an Array."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if hasattr(item, "__index__") and not hasattr(item, "shape") and not isinstance(item, bool):
        return beside(x, item.__index__())
    try:
        array = index_array(x, item)
    except TypeError:
        array = None
    if array is None or array.dtype.kind not in "biu":
        what = type(item).__name__ if array is None else array.dtype
        raise IndexError(f"indices must be integers, slices, None, ... or masks, not {what}")
    return array


def _axes_consumed(item: Any) -> int:
    if isinstance(item, Array) and item.dtype.kind == "b":
        return item.ndim
    return int(item is not None and item is not ...)


def _mask_positions(mask: Array, extents: tuple[int, ...]) -> tuple[Array, ...]:
    if any(own not in (extent, 0) for own, extent in zip(mask.shape, extents, strict=True)):
        raise IndexError(f"a mask of shape {mask.shape} does not match axes of sizes {extents}")
    return nonzero(mask if mask.ndim else mask[None])


def resolve_key(x: Array, key: Any) -> tuple[Array, tuple[Array, ...], int]:
    """A view of `x`, and arrays of positions for its consecutive axes from some first one."""
    # Iterative solvers select and update their active rows like this at every step.
    if type(key) is Array and key.ndim == 1 and x.ndim:
        if key.dtype.kind in "iu":
            return x, (key,), 0
        if key.dtype.kind == "b" and key.size == x.shape[0]:
            return x, (_native.flatnonzero(key),), 0
    items = [key_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    consumed = sum(map(_axes_consumed, items))
    if consumed > x.ndim:
        raise IndexError(f"too many indices: {consumed} for an array of shape {x.shape}")

    basic: list[Any] = []
    indices: list[Array] = []
    indexed: list[int] = []  # the axes of the view that `indices` address
    axis = view_axis = 0
    for item in items:
        width = x.ndim - consumed if item is ... else _axes_consumed(item)
        if isinstance(item, Array):
            is_mask = item.dtype.kind == "b"
            found = _mask_positions(item, x.shape[axis : axis + width]) if is_mask else (item,)
            indices += found
            indexed += range(view_axis, view_axis + len(found))
            basic += [slice(None)] * width or [None]
            view_axis += len(found)
        else:
            basic.append(item)
            view_axis += width if item is ... else not isinstance(item, int)
        axis += width
    view = _native.index(x, key=tuple(basic))
    if not all(positions.size for positions in indices):
        # Nothing is selected, so no position is read. A 0-d one is checked as an integer would be.
        for positions, axis in zip(indices, indexed, strict=True):
            if positions.ndim == 0:
                _native.index(view, key=along(axis, int(positions)))

    # The result's new axes replace the indexed ones, but come first if a slice, None or an
    # ellipsis stands between the arrays. Beside an array, an integer counts as one.
    places = [i for i, item in enumerate(items) if isinstance(item, Array | int)]
    if places[-1] - places[0] == len(places) - 1:
        return view, tuple(indices), indexed[0]
    others = [i for i in range(view.ndim) if i not in indexed]
    return _native.permute_dims(view, axes=indexed + others), tuple(indices), 0
