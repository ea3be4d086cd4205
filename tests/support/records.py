"""One record per function: how to draw its arguments, and a reference that is not xtensor.

Checking a record compares values, dtypes, shapes and exception types with the reference. It also
checks that the inputs are unchanged, that the result is a view or not as the record says, and
that the number of threads makes no difference.
"""

import math
import warnings
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pytest
from arrays import DTYPES, LAYOUTS, assert_matches, make, overlaps, quiet, read, sample, threads
from hypothesis import given, note
from hypothesis import strategies as st

import xtensor as xt

# Either side of the vector widths, the 64-item rows and the 8 KiB staging buffers.
MEDIUM_SHAPES = [
    *[(n,) for n in (7, 15, 16, 17, 25, 31, 33, 63, 64, 65, 129, 257, 513, 1025, 2049, 8193)],
    *[(3, 63), (3, 64), (65, 2), (8, 15), (16, 17), (67, 65), (7, 300), (1030, 3), (2, 1030)],
    *[(5, 9, 17), (33, 2, 3), (2, 70, 2), (3, 4, 5, 6), (2,) * 8, (2, 1) * 5, (17, 0), (0, 70)],
]
# Either side of the sizes at which work is split between threads.
LARGE_SHAPES = [(32767,), (32769,), (66001,), (3, 11003), (11003, 3), (190, 181), (9, 61, 67)]
SHAPES = MEDIUM_SHAPES + LARGE_SHAPES
ERRORS = (np.exceptions.AxisError, IndexError, OverflowError, TypeError, ValueError)


@dataclass
class Operand:
    """The reference gets `values`, and xtensor an Array with this layout."""

    values: np.ndarray
    layout: str = "contiguous"

    def __getattr__(self, name):
        return getattr(self.values, name)

    def __repr__(self):
        text = np.array2string(self.values, threshold=30, edgeitems=2)
        return f"<{self.layout} {self.dtype}{list(self.shape)} {text}>"


class Draw:
    """Draws arguments. Hypothesis picks the structure, and a seed for the many values."""

    def __init__(self, data):
        self.draw = data.draw

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.draw(st.booleans())

    def maybe(self, value):
        return value if self.flag() else None

    def rng(self):
        return np.random.default_rng(self.integer(0, 2**16))

    def small_shape(self, min_dims=0, max_dims=4):
        ndim = self.integer(min_dims, max_dims)
        return tuple(self.choice([3, 2, 1, 4, 5, 2, 3, 0]) for _ in range(ndim))

    def shape(self, min_dims=0):
        if self.flag():
            return self.choice([shape for shape in SHAPES if len(shape) >= min_dims])
        return self.small_shape(min_dims)

    def partner(self, shape):
        """A shape that broadcasts to `shape`."""
        if not self.flag():
            return shape
        return tuple(self.choice([n, 1]) for n in shape[self.integer(0, len(shape)) :])

    def laid_out(self, values):
        return Operand(np.asarray(values), self.choice(LAYOUTS))

    def array(self, dtypes=DTYPES, shape=None, kind="wild", min_dims=0, writable=False):
        shape = self.shape(min_dims) if shape is None else tuple(shape)
        dtype, seed = self.choice(dtypes), self.integer(0, 2**16)
        layout = self.choice(LAYOUTS if writable else [*LAYOUTS, "broadcast"])
        if layout == "broadcast" and math.prod(shape):
            core = sample(self.partner(shape), dtype, kind, seed)
            return Operand(np.broadcast_to(core, shape), layout)
        return Operand(sample(shape, dtype, kind, seed), layout.replace("broadcast", "contiguous"))

    def axis(self, ndim):
        return self.integer(-ndim, ndim - 1)

    def distinct_axes(self, ndim, count=None):
        count = self.integer(0, ndim) if count is None else count
        rng = self.rng()
        return tuple((rng.permutation(ndim) - ndim * rng.integers(0, 2, ndim))[:count].tolist())

    def axes(self, ndim):
        """None, one axis or a tuple of them."""
        form = self.integer(0, 3)
        if form == 0:
            return None
        return self.axis(ndim) if form < 3 and ndim else self.distinct_axes(ndim)


def call(*args, **kwargs):
    return args, kwargs


def _substitute(value, convert):
    if isinstance(value, Operand):
        return convert(value)
    if isinstance(value, tuple | list):
        return type(value)(_substitute(item, convert) for item in value)
    if isinstance(value, dict):
        return {name: _substitute(item, convert) for name, item in value.items()}
    return value


def for_numpy(value):
    return _substitute(value, attrgetter("values"))


def for_xtensor(value):
    return _substitute(value, lambda x: make(x.values, x.layout))


def outcome(reference, *args, **kwargs):
    """What the reference returns, or the type of the exception that it raises."""
    try:
        with quiet():
            return reference(*args, **kwargs)
    except ERRORS as error:
        return next(kind for kind in ERRORS if isinstance(error, kind))


def compare(function, reference, arguments, *, view=False, verify=None):
    """Call both. `view` is None where a result may or may not share an input's memory."""
    inputs = []

    def place(operand):
        inputs.append((make(operand.values, operand.layout), operand.values))
        return inputs[-1][0]

    args, kwargs = _substitute(arguments, place)
    host_args, host_kwargs = for_numpy(arguments)
    expected = None if verify else outcome(reference, *host_args, **host_kwargs)
    if isinstance(expected, type):
        with pytest.raises(expected):
            function(*args, **kwargs)
    else:
        with warnings.catch_warnings(action="error"):
            result = function(*args, **kwargs)
        if verify:
            with quiet():
                verify(read(result), *host_args, **host_kwargs)
        else:
            assert_matches(result, expected, arguments)
        parts = result if isinstance(result, tuple) else (result,)
        for part in parts:
            assert isinstance(part, xt.Array)
            assert part.device == xt.__array_namespace_info__().default_device()
            if view is not None and part.size:
                assert any(overlaps(part, x) for x, _ in inputs) == view
        if any(x.size >= 8192 for x in (*parts, *[x for x, _ in inputs])):
            with threads(1 if xt.get_num_threads() > 1 else 3):
                assert_matches(function(*args, **kwargs), read(result), "other threads")
    for x, values in inputs:
        assert_matches(x, values, "an input was changed")


@dataclass
class Record:
    name: str
    arguments: object  # takes a Draw, and gives call(...)
    reference: object = None  # by default NumPy's function of this name
    view: object = False
    verify: object = None  # for results that are not unique: takes the result and the arguments

    def check(self, data):
        arguments = self.arguments(Draw(data))
        note(f"{self.name}{arguments}")
        reference = self.reference or self.verify or attrgetter(self.name)(np)
        compare(attrgetter(self.name)(xt), reference, arguments, view=self.view, verify=self.verify)


def each(records):
    """Runs a test that takes `record` and `data` on every record, marked as covering its name."""
    cases = [pytest.param(record, marks=pytest.mark.covers(record.name)) for record in records]
    parametrize = pytest.mark.parametrize("record", cases, ids=attrgetter("name"))
    return lambda test: parametrize(given(data=st.data())(test))
