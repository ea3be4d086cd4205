"""Runs a call with the shortcuts and without, and requires the same outcome."""

import warnings
from contextlib import contextmanager

import numpy as np

import xtensor as xt
from xtensor import _native


@contextmanager
def allowing(shortcuts, twins):
    before = _native.allow_shortcuts(shortcuts, twins)
    try:
        yield
    finally:
        _native.allow_shortcuts(*before)


def _values(x, rounds):
    values = x.to_numpy() if isinstance(x, xt.Array) else np.asarray(x)
    if values.dtype.kind not in "fc":
        return values.tobytes()
    parts = np.stack([values.real, values.imag]).astype(float)
    # Which of two NaNs an operation keeps is left open.
    return repr((parts.astype(np.float32) + 0 if rounds else parts).tolist())


def described(value, operands, rounds):
    """All that a program can tell of a result. If it `rounds`, values count to single precision."""
    if isinstance(value, list | tuple):
        return type(value), [described(item, operands, rounds) for item in value]
    if not isinstance(value, xt.Array):
        is_numpys = isinstance(value, np.ndarray | np.generic)
        return type(value), _values(value, rounds) if is_numpys else repr(value)
    return {
        "layout": (value.dtype, value.shape, value.device),
        "strides": [
            s for s, n in zip(value.strides, value.shape, strict=True) if n > 1 and value.size
        ],
        "flags": (_native.is_scalar(value), _native.is_readonly(value)),
        "is": [value is x for x in operands],
        "views": [_native.root(value) is _native.root(x) for x in operands],
        "values": _values(value, rounds),
    }


def outcome(call, make_operands, rounds):
    operands = make_operands()
    arrays = [x for x in operands if isinstance(x, xt.Array)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = described(call(*operands), arrays, rounds)
        except Exception as error:
            result = type(error), str(error)
    return result, described(operands, [], rounds), [warning.category for warning in caught]


def assert_same_both_ways(call, make_operands, rounds=False):
    with allowing(shortcuts=True, twins=True):
        short = outcome(call, make_operands, rounds)
    with allowing(shortcuts=False, twins=False):
        general = outcome(call, make_operands, rounds)
    assert short == general, f"\nshort:   {short}\ngeneral: {general}"
