"""Calls of xtensor.numpy's native functions. Each module of this package has a list `CASES`.

tests/numpy/test_native.py compares each with NumPy, and checks its gradient.
"""

from importlib import import_module
from pkgutil import iter_modules

import numpy as np


class Case:
    """A call of the function of this dotted name, such as "linalg.inv" or "add.reduce".

    NumPy arrays among the arguments, also in lists and tuples, are passed as Arrays. The result
    must have NumPy's structure, dtypes, shapes and values, and leave the arguments as it does.
    """

    def __init__(self, name, /, *args, **options):
        self.name, self.args, self.options = name, args, options
        self.view, self.has_gradient = None, True

    def seen_through(self, view):
        """Compare `view(result)`, where a part of the result is arbitrary, as a sign may be."""
        self.view = view
        return self

    def without_gradient(self):
        """For a call that takes and gives floats, but has no derivative at these arguments."""
        self.has_gradient = False
        return self


_draws = np.random.default_rng(0)


def floats(*shape, low=-2.0, high=2.0, dtype=np.float64):
    return _draws.uniform(low, high, shape).astype(dtype)


def complexes(*shape):
    return np.asarray(floats(*shape) + 1j * floats(*shape))


def integers(*shape, low=-9, high=10, dtype=np.int64):
    return _draws.integers(low, high, shape).astype(dtype)


def bools(*shape):
    return np.asarray(_draws.random(shape) < 0.5)


def all_cases():
    cases = []
    for module in iter_modules(__path__):
        _draws.bit_generator.state = np.random.default_rng(0).bit_generator.state
        cases += import_module(f"{__name__}.{module.name}").CASES
    return cases
