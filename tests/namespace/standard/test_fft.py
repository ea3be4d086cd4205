"""The `fft` extension, against NumPy in double precision and against the definition."""

from functools import partial

import numpy as np
import pytest
from arrays import DTYPES, FLOATS, REAL, Near, assert_matches, make, real_dtype, sample, wide
from factorisations import library_dtype
from records import Record, call, each

import xtensor as xt

NORMS = ["backward", "ortho", "forward"]


def _signal(d, name):
    dtypes = REAL if name in ("rfft", "rfftn", "ihfft") else DTYPES
    return d.array(dtypes, d.choice([d.small_shape(1, 3), (67,), (16, 30)]), "tame")


def _one_axis(name, d):
    x = _signal(d, name)
    return call(x, n=d.maybe(d.integer(1, 9)), axis=d.axis(x.ndim), norm=d.choice(NORMS))


def _many_axes(name, d):
    x = _signal(d, name)
    axes = d.maybe(d.distinct_axes(x.ndim, d.integer(1, x.ndim)))
    sizes = axes and d.maybe([d.choice([4, 1, 7, -1]) for _ in axes])
    return call(x, s=sizes, axes=axes, norm=d.choice(NORMS))


def _transform(name, x, **options):
    values, dtype = getattr(np.fft, name)(wide(x), **options), library_dtype(x)
    if x.size == 0:  # NumPy pads an empty axis with whatever its memory holds
        values[...] = 0
    dtype = np.result_type(dtype, 1j) if values.dtype.kind == "c" else real_dtype(dtype)
    return Near(values, dtype, 16, abs(values).max(initial=0) + abs(wide(x)).max(initial=0))


def _frequency_arguments(d):
    return call(d.integer(1, 70), d=d.choice([1, 0.1, -3]), dtype=d.maybe(d.choice(FLOATS)))


def _frequencies(name, n, d, dtype):
    return Near(getattr(np.fft, name)(n, d), float if dtype is None else dtype, 2)


def _shift_arguments(d):
    x = d.array(min_dims=1)
    return call(x, axes=d.choice([None, d.axis(x.ndim), (d.axis(x.ndim), d.axis(x.ndim))]))


RECORDS = [
    *[
        Record(f"fft.{name}", partial(_one_axis, name), partial(_transform, name))
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    ],
    *[
        Record(f"fft.{name}", partial(_many_axes, name), partial(_transform, name))
        for name in ("fftn", "ifftn", "rfftn", "irfftn")
    ],
    Record("fft.fftfreq", _frequency_arguments, partial(_frequencies, "fftfreq")),
    Record("fft.rfftfreq", _frequency_arguments, partial(_frequencies, "rfftfreq")),
    Record("fft.fftshift", _shift_arguments),
    Record("fft.ifftshift", _shift_arguments),
]


@each(RECORDS)
def test_matches_the_reference(record, data):
    record.check(data)


@pytest.mark.parametrize("n", [1, 8, 13])
def test_the_transform_is_the_sum_that_defines_it(n):
    x = sample((n,), complex)
    expected = np.exp(-2j * np.pi * (np.outer(range(n), range(n)) % n) / n) @ x
    assert_matches(xt.fft.fft(make(x)), Near(expected, complex, 8, abs(x).sum()))
