"""Sliding windows."""

from xtensor._namespace.array.conversion import as_array
from xtensor._namespace.common.arguments import integers, one_axis
from xtensor._namespace.common.types import ArrayLike, Axes, ShapeLike
from xtensor._namespace.extra.strides import as_strided
from xtensor._native import Array


def sliding_window_view(x: ArrayLike, window_shape: ShapeLike, axis: Axes | None = None) -> Array:
    """A view of every window of this shape along these axes, by default all.

    Those axes count the windows, and new ones at the end run through each. Where windows overlap,
    the view is read-only.
    """
    name, x = "sliding_window_view", as_array(x)
    sizes = integers(name, window_shape)
    axes = (
        range(x.ndim) if axis is None else [one_axis(name, i, x.ndim) for i in integers(name, axis)]
    )
    if len(sizes) != len(axes):
        raise ValueError(
            f"{name}: windows of shape {sizes} need {len(sizes)} axes, not {len(axes)}"
        )
    shape = list(x.shape)
    for i, size in zip(axes, sizes, strict=True):
        if not 0 <= size <= shape[i]:
            raise ValueError(f"{name}: a window of {size} does not fit an axis of {shape[i]}")
        shape[i] -= size - 1
    return as_strided(x, (*shape, *sizes), (*x.strides, *[x.strides[i] for i in axes]))
