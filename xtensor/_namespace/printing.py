"""Arrays as text, laid out by NumPy and so under its print options."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.conversion import convert
from xtensor._native import Array


def host_values(x: Array) -> Any:
    """A NumPy array to read x's values from, at once. No hook sees this."""
    on_host = convert(_native.alias(x), None, "cpu", None)
    return on_host.device._runtime.view(on_host)


def _shown(x: Array) -> tuple[Any, AbstractContextManager[object]]:
    """Values that print as x's do, and the options to print them under.

    Of a long array on another device, only the edges are fetched, with one item to elide.
    """
    options = np.get_printoptions()
    if x.device == "cpu" or x.size <= options["threshold"]:
        return host_values(x), nullcontext()
    x, edge = _native.alias(x), options["edgeitems"]
    kept = [[*range(edge + 1), *range(n - edge, n)] if n > 2 * edge else range(n) for n in x.shape]
    return host_values(x[np.ix_(*kept)]), np.printoptions(threshold=0)


def represent(self: Array) -> str:
    prefix = f"{type(self).__name__}("
    values, options = _shown(self)
    with options:
        body = np.array2string(values, separator=", ", prefix=prefix)
    details = [f"dtype={self.dtype}"]
    if "..." in body or (self.size == 0 and self.ndim > 1):
        details.insert(0, f"shape={self.shape}")
    if self.device != "cpu":
        details.append(f"device='{self.device}'")
    if self.requires_grad:
        details.append("requires_grad=True")
    return f"{prefix}{body}, {', '.join(details)})"


def to_text(self: Array) -> str:
    values, options = _shown(self)
    with options:
        return str(values)


def formatted(self: Array, spec: str, /) -> str:
    if not spec:
        return str(self)
    if self.ndim:
        raise TypeError(f"only a 0-d array takes a format, but the shape is {self.shape}")
    return format(_native.item(_native.alias(self)), spec)
