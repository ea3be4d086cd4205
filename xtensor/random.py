"""Random arrays. One seed gives one stream, for any number of threads and on every device.

The functions draw from a generator that all threads share; a `Generator` has a stream of its own.
"""

from xtensor._namespace.generator import Generator
from xtensor._namespace.random import (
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
