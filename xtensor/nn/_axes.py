"""PyTorch calls an axis `dim`, and the rest of xtensor `axis`. Layers take either."""

from typing import Any, TypeVar

_Axis = TypeVar("_Axis")


def either_axis(
    name: str, dim: _Axis | None, axis: _Axis | None, default: int | None = None, prefix: str = ""
) -> _Axis:
    """The one that was given. `default` is that of `dim`, and `prefix` comes before both names."""
    if axis is None:
        if dim is None:
            raise TypeError(f"{name}: needs the axis to work along, such as {prefix}dim=-1")
        return dim
    if dim not in (default, axis):
        raise TypeError(f"{name}: got {prefix}dim={dim} and {prefix}axis={axis}; give only one")
    return axis


def alias(name: str) -> Any:
    """A second name for an attribute."""
    return property(
        lambda self: getattr(self, name),
        lambda self, value: setattr(self, name, value),
        doc=f"The same as `{name}`.",
    )
