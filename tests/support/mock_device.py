"""A second device whose back end is NumPy on host memory, written against the Python seam."""

import ctypes
import math
import sys
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
from elementwise_ops import UFUNC_OPS
from philox import philox
from special_references import INNER, SPECIALS, evaluated

import xtensor as xt
from xtensor import _native
from xtensor._core.device import add_device
from xtensor._cpu.runtime import NumPyRuntime

DLPACK_EXTENSION = 12
COMBINE = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
POWERS = {"cube": 3, "fourth_power": 4, "inverse_square": -2}
POWERS |= {"half_power": 0.5, "inverse_root": -0.5, "three_halves": 1.5}
BEYOND_NUMPY = {
    **{name: partial(evaluated, row.exact) for name, row in SPECIALS.items()},
    **{name: partial(evaluated, exact) for name, exact in INNER.items()},
    **UFUNC_OPS,
    **{name: lambda x, n=n: np.power(x, n) for name, n in POWERS.items()},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "gammaln": np.vectorize(lambda x: math.lgamma(x) if x else math.inf),
    "ndtr": np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
}


def _squares(values, axes, divisor):
    return (values**2).sum(axes, keepdims=True) / divisor


def _variance(values, axes, divisor):
    return _squares(values - values.mean(axes, keepdims=True), axes, divisor)


MOMENTS = {
    "mean_square": _squares,
    "norm": lambda *args: np.sqrt(_squares(*args)),
    "var": _variance,
    "std": lambda *args: np.sqrt(_variance(*args)),
}


def on_memory(tensor):
    data, dtype, shape, strides = tensor
    if isinstance(data, bytes):
        return np.frombuffer(data, dtype).reshape(())
    interface = {"data": (data, False), "typestr": dtype.str, "shape": shape, "strides": strides}
    return np.asarray(type("Memory", (), {"__array_interface__": {**interface, "version": 3}})())


def element_addresses(x, indices):
    data, _, shape, strides = x
    addresses = np.full(shape, data) + sum(map(np.multiply, np.indices(shape), strides))
    for positions, extent, stride, _ in indices:
        positions = on_memory(positions).astype(np.int64)
        if ((positions < -extent) | (positions >= extent)).any():
            raise IndexError("index out of bounds")
        addresses += positions % extent * stride
    return [on_memory((int(address), x[1], (), ())) for address in addresses.flat]


class Described(NamedTuple):
    word: int
    offset: int
    dtype: np.dtype
    shape: tuple
    strides: tuple
    immediate: bool


def located(value, words):
    """Each Described as (address or bytes, dtype, shape, strides)."""
    if type(value) is tuple:
        return tuple(located(item, words) for item in value)
    if type(value) is not Described:
        return value
    own = words[8 * value.word :]
    address = int.from_bytes(own[:8], sys.byteorder) + value.offset
    return own[: value.dtype.itemsize] if value.immediate else address, *value[2:5]


def planned(kernel):
    """A planner that plans nothing, and leaves all to the call."""

    def plan(self, *described):
        def call(words):
            self.calls[kernel.__name__] += 1
            return kernel(self, *located(described, words))

        return call

    return plan


class Kernels:
    tensor, scalar = Described, int

    def __init__(self):
        self.calls, self.plans = Counter(), {}

    def allocate(self, nbytes):
        self.calls["allocate"] += 1
        owner = np.empty(nbytes + 1, np.uint8)
        return owner.ctypes.data, owner

    upload = download = staticmethod(ctypes.memmove)

    @planned
    def map(self, op, dtype, result, out, inputs):
        operands = [on_memory(x) for x in inputs]
        first = op == "where"
        operands[first:] = [x.astype(dtype) for x in operands[first:]]
        with np.errstate(all="ignore"):
            on_memory(out)[...] = (BEYOND_NUMPY.get(op) or getattr(np, op))(*operands)

    def reduce(self, op, method, dtype, out, x, axes, divisor):
        def call(words):
            self.calls["reduce"] += 1
            values, result = on_memory(located(x, words)).astype(dtype), located(out, words)
            along = axes if method != "locate" else axes[0] if len(axes) == 1 else None
            on_memory(result)[...] = (
                MOMENTS[op](values, along, memoryview(words).cast("d")[divisor])
                if op in MOMENTS
                else getattr(np, op)(values, axis=along, keepdims=True)
            )

        return call

    @planned
    def scan(self, op, dtype, out, x):
        on_memory(out)[...] = COMBINE[op].accumulate(on_memory(x), axis=-1, dtype=out[1])

    @planned
    def argsort(self, out, x, descending):
        order = np.argsort(-on_memory(x) if descending else on_memory(x), stable=True)
        on_memory(out)[...] = order[..., : out[2][-1]]

    top_k = argsort

    @planned
    def search(self, out, ordered, values, right):
        side = "right" if right else "left"
        on_memory(out)[...] = np.searchsorted(on_memory(ordered), on_memory(values), side)

    @planned
    def gather(self, out, x, indices, trusted):
        on_memory(out)[...] = np.reshape(element_addresses(x, indices), out[2])

    @planned
    def scatter(self, x, indices, values):
        for element, value in zip(
            element_addresses(x, indices), on_memory(values).flat, strict=True
        ):
            element[...] = value

    @planned
    def accumulate(self, op, x, indices, values, trusted):
        places = element_addresses(x, indices)
        for element, value in zip(places, on_memory(values).flat, strict=True):
            COMBINE[op](element, value, out=element)

    def random_bits(self, out, *scalars):
        def call(words):
            key, stream, first = (memoryview(words).cast("Q")[word] for word in scalars)
            on_memory(located(out, words))[...] = philox(key, stream, first, out.shape[0])

        return call

    @planned
    def count(self, mask):
        return np.count_nonzero(on_memory(mask))

    @planned
    def compact(self, out, x, mask):
        on_memory(out)[...] = (
            on_memory(x)[on_memory(mask)] if x else np.flatnonzero(on_memory(mask))
        )

    def fuses(self):
        return False

    def has_sort(self):
        return False

    def has_fused(self, name, dtype):
        return False

    def has_matmul(self, dtype):
        return dtype.kind != "c"

    @planned
    def matmul(self, out, a, b):
        on_memory(out)[...] = on_memory(a) @ on_memory(b)


class Runtime(NumPyRuntime):
    def view(self, x):
        return on_memory((x.data_ptr, x.dtype, x.shape, x.strides))

    def adopt(self, result):
        a = np.asarray(result)
        device = xt.Device("mock")
        return _native.from_pointer(a.ctypes.data, a.shape, a.strides, a.dtype, device, a, False)


kernels = Kernels()
device = add_device("mock", (DLPACK_EXTENSION, 0), Runtime(), kernels)
