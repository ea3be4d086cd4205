"""Test data, the ways into and out of xtensor on any device, and comparisons of results."""

import math
import warnings
from contextlib import contextmanager
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import xtensor as xt

BOOL = np.dtype(bool)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
SIGNED = [np.dtype(f"int{bits}") for bits in (64, 32, 16, 8)]
INTEGERS = SIGNED + [np.dtype(f"uint{bits}") for bits in (64, 32, 16, 8)]
HALVES = [np.dtype("float16"), BFLOAT16]
FLOATS = [np.dtype("float64"), np.dtype("float32"), *HALVES]
COMPLEX = [np.dtype("complex128"), np.dtype("complex64")]
REAL = [*FLOATS, *INTEGERS, BOOL]
DTYPES = REAL + COMPLEX
LAYOUTS = ["contiguous", "reversed", "stepped", "transposed", "rotated", "padded", "misaligned"]


@contextmanager
def quiet():
    """For references only: xtensor itself must not warn."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def threads(count):
    before = xt.get_num_threads()
    xt.set_num_threads(count)
    try:
        yield
    finally:
        xt.set_num_threads(before)


def is_floating(dtype):
    return dtype.kind in "fVc"


def real_dtype(dtype):
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def wide(values):
    return np.asarray(values).astype(complex if np.iscomplexobj(values) else float)


def with_float16_rules(rule, *items):
    """The dtypes that `rule` gives, where bfloat16 acts as float16 does; the two make float32.

    Items are dtypes, or anything else that `rule` takes.
    """
    dtypes = [item for item in items if isinstance(item, np.dtype)]
    if BFLOAT16 not in dtypes:
        return rule(*items)
    stand_in = np.dtype("float32" if HALVES[0] in dtypes else "float16")
    found = rule(*[stand_in if item is BFLOAT16 else item for item in items])
    return [BFLOAT16 if dtype == np.float16 else dtype for dtype in found]


def promoted(*operands):
    items = [x if isinstance(x, np.dtype) else getattr(x, "dtype", x) for x in operands]
    return with_float16_rules(lambda *given: [np.result_type(*given)], *items)[0]


def combine(real, imag, dtype=complex):
    """`real + 1j * imag`, without the harm that this does to infinities and signed zeros."""
    result = np.empty(np.broadcast_shapes(np.shape(real), np.shape(imag)), dtype)
    result.real, result.imag = real, imag
    return result


def special_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, info.bits - 1, info.bits, info.max // 2 + 1, info.max - 1]
        values += [info.max] + ([-1, -2, -7, info.min + 1, info.min] if info.min else [])
        return np.array(values, dtype)
    if dtype.kind == "c":
        parts = np.array([0, -0.0, 1, -1, 2.5, -0.5, np.inf, -np.inf, np.nan])
        return combine(parts[:, None], parts, dtype).ravel()
    info = ml_dtypes.finfo(dtype)
    values = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1.5, 2, 2.5, 3, info.max, np.inf]
    values = np.array([*map(float, values), np.nan])
    return np.concatenate([values, -values]).astype(dtype)


def sample(shape, dtype, kind="wild", seed=0):
    """Random values of one of these kinds.

    tame: finite, and near 1 in size. wild: of all sizes, with special values (complex ones stay
    finite). ties: few distinct values, among them both zeros and NaN. signs: 1 and -1, or 0 and 1.
    """
    rng, dtype, size = np.random.default_rng(seed), np.dtype(dtype), math.prod(shape)
    if dtype == BOOL:
        values = rng.random(size) < rng.choice([0.5, 0.5, 0.02, 0.98])
    elif kind == "signs":
        values = rng.choice([1, 0] if dtype.kind == "u" else [1, -1], size)
    elif dtype.kind == "c":
        parts = sample((2, size), float, "ties" if kind == "ties" else "tame", seed)
        values = combine(*parts)
    elif kind == "ties":
        pool = (
            [0, -0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan] if is_floating(dtype) else range(-2, 5)
        )
        values = rng.choice(rng.choice(pool, 6), size)
    elif is_floating(dtype):
        values = rng.standard_normal(size)
        if kind == "wild":
            values *= 2.0 ** rng.integers(-10, 10, size)
    elif kind == "wild":
        values = rng.integers(-(2**63), 2**63, size).astype(dtype)
        values >>= rng.integers(0, 8 * dtype.itemsize, size).astype(dtype)
    else:
        values = rng.integers(0 if dtype.kind == "u" else -9, 10, size)
    values = values.astype(dtype)
    if kind == "wild" and dtype.kind not in "bc" and size:
        count = rng.choice([0, 1, size // 3 + 1])
        values[rng.integers(0, size, count)] = rng.choice(special_values(dtype), count)
    return values.reshape(shape)


def make(values, layout="contiguous"):
    """An array on the default device that holds `values`, laid out in memory in this way.

    For "broadcast", the values must repeat along every axis whose NumPy stride is 0.
    """
    values = np.asarray(values)
    if layout == "misaligned":
        memory = np.empty(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
        memory[...] = values
        return xt.asarray(memory)
    if layout == "contiguous" or values.ndim == 0:
        return xt.asarray(values.copy())
    if layout == "broadcast":
        core = values[tuple(slice(None if stride else 1) for stride in values.strides)]
        return xt.broadcast_to(make(core), values.shape)
    if layout == "transposed":
        return make(values.T).T
    if layout == "rotated":
        return xt.moveaxis(make(np.moveaxis(values, -1, 0)), 0, -1)
    shape = values.shape
    if layout == "reversed":
        key = (slice(None, None, -1),) * values.ndim
    elif layout == "stepped":
        shape, key = (*shape[:-1], 2 * shape[-1]), (..., slice(1, None, 2))
    else:
        assert layout == "padded"
        shape, key = (*shape[:-1], shape[-1] + 3), (..., slice(1, -2))
    memory = np.full(shape, 77).astype(values.dtype)
    memory[key] = values
    return make(memory)[key]


def read(x):
    """A NumPy copy of an Array, or a tuple of them."""
    if isinstance(x, tuple):
        return tuple(map(read, x))
    assert isinstance(x, xt.Array)
    return np.array(x.to_device("cpu").__array__())


def overlaps(x, y):
    """Whether the address ranges of two Arrays meet."""

    def bounds(a):
        spans = [(n - 1) * stride for n, stride in zip(a.shape, a.strides, strict=True)]
        low = a.data_ptr + sum(min(span, 0) for span in spans)
        return low, low + sum(map(abs, spans)) + a.itemsize

    (x_low, x_high), (y_low, y_high) = bounds(x), bounds(y)
    return x.size > 0 and y.size > 0 and x_low < y_high and y_low < x_high


@dataclass
class Near:
    """An expected result that may be missed by `ulps * eps * (abs(values) + scale)`.

    The signs of its zeros are free.
    """

    values: object
    dtype: object
    ulps: float = 0
    scale: object = 0


def identical(actual, expected):
    """Elementwise equality that tells the zeros apart, and takes all NaNs as one."""
    if actual.dtype.kind == "c":
        return identical(actual.real, expected.real) & identical(actual.imag, expected.imag)
    if actual.dtype == BOOL:
        return actual.view(np.uint8) == expected
    bits = f"u{actual.itemsize}"
    return (actual.view(bits) == expected.view(bits)) | (
        (actual != actual) & (expected != expected)
    )


def _within(actual, near):
    exact = np.asarray(near.values)
    if not is_floating(actual.dtype):
        return actual == exact
    info = ml_dtypes.finfo(real_dtype(actual.dtype))
    rounded, actual = wide(exact.astype(actual.dtype)), wide(actual)
    size = np.abs(wide(exact)) + near.scale
    allowed = near.ulps * (float(info.eps) * size + float(info.smallest_subnormal))
    close = np.isfinite(allowed) & (np.abs(actual - exact) <= allowed)
    return close | identical(np.asarray(actual + 0), np.asarray(rounded + 0))


def assert_matches(actual, expected, context=""):
    """Equal dtypes, shapes and values. `actual` is an Array, a NumPy array or a tuple of them."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple), context
        for own, other in zip(actual, expected, strict=True):
            assert_matches(own, other, context)
        return
    actual = np.asarray(actual) if isinstance(actual, np.ndarray | np.generic) else read(actual)
    near = isinstance(expected, Near)
    values = np.asarray(expected.values if near else expected)
    assert actual.dtype == (expected.dtype if near else values.dtype), context
    assert actual.shape == values.shape, context
    if values.dtype == actual.dtype and actual.ravel().tobytes() == values.ravel().tobytes():
        return
    with quiet():
        right = np.asarray(_within(actual, expected) if near else identical(actual, values))
    if not right.all():
        at = tuple(np.argwhere(~right)[0].tolist())
        raise AssertionError(
            f"{np.sum(~right)} of {right.size} elements differ; at {at}, {actual[at]!r} should be "
            f"{values[at]!r}. {context}"
        )


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def whole_numbers(shape):
    rng = np.random.default_rng(0)
    return rng.integers(1, 128, shape) * rng.choice([-1.0, 1.0], shape)
