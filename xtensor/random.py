"""Random arrays. One seed gives one stream, for any number of threads and on every device.

The functions draw from a generator that all threads share; a `Generator` has a stream of its own.
"""

from xtensor._namespace.extra.random_functions import (
    bernoulli,
    categorical,
    get_state,
    integers,
    normal,
    permutation,
    seed,
    set_state,
    uniform,
)
from xtensor._namespace.extra.random_generator import Generator

__all__ = [
    "Generator",
    "bernoulli",
    "categorical",
    "get_state",
    "integers",
    "normal",
    "permutation",
    "seed",
    "set_state",
    "uniform",
]
