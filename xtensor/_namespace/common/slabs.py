"""Working through a large array a slab at a time, so that temporaries do not grow with it."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.common.types import DType, Shape
from xtensor._native import Array

# In elements: enough to keep a device busy for much longer than a call takes.
CPU_SLAB, GPU_SLAB = 2**18, 2**24


def slab_size(device: Device) -> int:
    return CPU_SLAB if device == "cpu" else GPU_SLAB


def slabs(shape: Shape, device: Device) -> Iterator[tuple[Any, ...]]:
    """Subscripts that cut an array into slabs, which follow each other in row-major order."""
    size = slab_size(device)
    if math.prod(shape) <= size:
        yield (...,)
        return
    axis = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= size)
    step = size // math.prod(shape[axis + 1 :])
    for outer in product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def map_slabs(
    function: Callable[..., Array], shape: Shape, dtype: DType, device: Device, *operands: Any
) -> Array:
    """An elementwise function of Arrays and numbers, whose result has this shape and dtype."""
    if math.prod(shape) <= slab_size(device):
        return function(*operands)
    result = _native.empty(shape=shape, dtype=dtype, device=device)
    for key in slabs(shape, device):
        result[key] = function(*[slab_of(x, shape, key) for x in operands])
    return result


def slab_of(x: Any, shape: Shape, key: tuple[Any, ...]) -> Any:
    """The part of an operand that broadcasts to a slab."""
    return _native.broadcast_to(x, shape=shape)[key] if isinstance(x, Array) and x.ndim else x
