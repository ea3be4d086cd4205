"""Arrays as text, laid out by NumPy and so under its print options."""

import re
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.primitive import primitive
from xtensor._namespace.array.conversion import convert
from xtensor._native import Array

# Importing xtensor.numpy sets this, so that a program prints what it did with NumPy.
style = SimpleNamespace(is_numpys=False)


@primitive("host_values", "read")
def host_values(x: Array) -> Any:
    """A NumPy array to read x's values from, at once. It must not be kept or written to."""
    on_host = convert(x, device="cpu")
    return on_host.device._runtime.view(on_host)


def _text(x: Array, lay_out: Callable[[Any], str]) -> str:
    """What a function of NumPy makes of x's values.

    Of a long array on another device, only the edges are fetched, with one item to elide.
    """
    options = np.get_printoptions()
    if x.device == "cpu" or x.size <= options["threshold"]:
        return lay_out(host_values(x))
    x, edge = _native.as_constant(x), options["edgeitems"]
    kept = [[*range(edge + 1), *range(n - edge, n)] if n > 2 * edge else range(n) for n in x.shape]
    # The option is set in a copy of the context, so that not even Ctrl-C can leave it on.
    context = copy_context()
    context.run(np.set_printoptions, threshold=0)
    return context.run(lay_out, host_values(x[np.ix_(*kept)]))


def represent(self: Array) -> str:
    return describe(self)


def describe(self: Array, *more: str) -> str:
    """The text of `repr`, with further details at its end."""
    if self.device != "cpu":
        more = (f"device='{self.device}'", *more)
    if style.is_numpys and type(self) is Array:
        if not more:
            return repr(host_values(self)[() if _native.is_scalar(self) else ...])
        text = re.sub(r"shape=\(.*?\)", f"shape={self.shape}", _text(self, repr))
        return f"{', '.join([text[:-1], *more])})"
    prefix = f"{type(self).__name__}("
    body = _text(self, partial(np.array2string, separator=", ", prefix=prefix))
    details = [f"dtype={self.dtype}"]
    if "..." in body or (self.size == 0 and self.ndim > 1):
        details.insert(0, f"shape={self.shape}")
    return f"{prefix}{body}, {', '.join([*details, *more])})"


def to_text(self: Array) -> str:
    return _text(self, str)


def formatted(self: Array, spec: str, /) -> str:
    if not spec:
        return str(self)
    if self.ndim:
        raise TypeError(f"only a 0-d array takes a format, but the shape is {self.shape}")
    return format(_native.item(self), spec)
