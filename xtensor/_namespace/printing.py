"""Arrays as text, laid out by NumPy and so under its print options."""

from typing import Any

import numpy as np

from xtensor import _native
from xtensor._namespace.conversion import convert
from xtensor._native import Array


def host_values(x: Array) -> Any:
    """A NumPy array to read x's values from, at once. No hook sees this."""
    on_host = convert(_native.alias(x), None, "cpu", None)
    return on_host.device._runtime.view(on_host)


def represent(self: Array) -> str:
    prefix = f"{type(self).__name__}("
    body = np.array2string(host_values(self), separator=", ", prefix=prefix)
    details = [f"dtype={self.dtype}"]
    if "..." in body or (self.size == 0 and self.ndim > 1):
        details.insert(0, f"shape={self.shape}")
    if self.device != "cpu":
        details.append(f"device='{self.device}'")
    return f"{prefix}{body}, {', '.join(details)})"


def to_text(self: Array) -> str:
    return str(host_values(self))


def formatted(self: Array, spec: str, /) -> str:
    if not spec:
        return str(self)
    if self.ndim:
        raise TypeError(f"only a 0-d array takes a format, but the shape is {self.shape}")
    return format(_native.item(_native.alias(self)), spec)
