"""Members of a module that share memory, as tied weights do."""

from collections.abc import Mapping
from typing import NamedTuple

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.slabs import slabs
from xtensor._native import Array
from xtensor.autograd._view_layouts import byte_range


class Span(NamedTuple):
    """The addresses from an array's lowest byte to just past its highest."""

    device: str
    start: int
    end: int


def _span(x: Array) -> Span:
    low, high = byte_range(x.shape, x.strides, x.dtype) if x.size else (0, 0)
    first = _native.address(x)
    return Span(str(x.device), first + low, first + high)


def place_of(x: Array) -> tuple[object, ...]:
    return x.device, _native.address(x), x.dtype, x.shape, x.strides


def same_elements(x: object, y: object) -> bool:
    """Whether these are two arrays on the very same memory."""
    return isinstance(x, Array) and isinstance(y, Array) and place_of(x) == place_of(y)


def covers(x: Array, y: Array) -> bool:
    """Whether a write to all of `x` sets all of `y`."""
    outer, inner = _span(x), _span(y)
    has_no_gaps = outer.end - outer.start == x.nbytes
    return same_elements(x, y) or (
        has_no_gaps and outer.start <= inner.start <= inner.end <= outer.end
    )


def overlapping(arrays: Mapping[str, Array]) -> list[list[str]]:
    """The groups of two or more keys whose arrays may share memory."""
    groups: list[list[str]] = []
    reached = Span("", 0, 0)
    for span, key in sorted((_span(x), key) for key, x in arrays.items()):
        if span.device == reached.device and (span.start < reached.end or span == reached):
            groups[-1].append(key)
            reached = reached._replace(end=max(reached.end, span.end))
        else:
            groups.append([key])
            reached = span
    return [group for group in groups if len(group) > 1]


def lying_in(arrays: Mapping[str, Array], others: Mapping[str, Array]) -> list[str]:
    """The keys of the arrays that may share memory with any of the others."""
    both = {f"+{key}": x for key, x in arrays.items()} | {f"-{key}": x for key, x in others.items()}
    mixed = [group for group in overlapping(both) if any(key[0] == "-" for key in group)]
    return [key[1:] for group in mixed for key in group if key[0] == "+"]


def find_conflict(
    keys: list[str], targets: Mapping[str, Array], values: Mapping[str, Array]
) -> tuple[str, str] | None:
    """Two keys whose values would put different numbers in one place."""
    distinct: list[str] = []
    for key in keys:
        y = targets[key]
        for earlier in distinct:
            x, value = targets[earlier], values[earlier]
            if same_elements(x, y):
                if not _equal(values[key], value):
                    return earlier, key
                break
            if xt.shares_memory(x, y) and not _equal(_after_both(x, value, y, values[key]), value):
                return earlier, key
        else:
            distinct.append(key)
    return None


def _after_both(x: Array, x_value: Array, y: Array, y_value: Array) -> Array:
    """What `x` would hold after a write to it and then one to `y`, tried out on other memory."""
    spans = _span(x), _span(y)
    start = min(span.start for span in spans) // 16 * 16  # which keeps each array's alignment
    scratch = xt.empty(max(span.end for span in spans) - start, dtype=xt.uint8, device=x.device)

    def twin(a: Array) -> Array:
        first = scratch[_native.address(a) - start :][: a.itemsize].view(a.dtype)
        return xt.as_strided(first, a.shape, a.strides)

    twin(x)[...] = x_value
    twin(y)[...] = y_value
    return twin(x)


def _equal(x: Array, y: Array) -> bool:
    if x.itemsize == 1:  # float8 has no comparisons
        x, y = x.view(xt.uint8), y.view(xt.uint8)
    return all(
        xt.all((x[key] == y[key]) | ((x[key] != x[key]) & (y[key] != y[key])))
        for key in slabs(x.shape, x.device)
    )
