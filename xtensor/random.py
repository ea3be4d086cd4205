"""Random arrays. One seed gives one stream, for any number of threads and on every device.

The functions draw from a generator that all threads share; a `Generator` has a stream of its own.
"""

from xtensor._namespace.common import hints as _hints
from xtensor._namespace.common.public_names import publish as _publish
from xtensor._namespace.extra.random_functions import (
    bernoulli,
    beta,
    binomial,
    categorical,
    choice,
    exponential,
    gamma,
    get_state,
    integers,
    multivariate_normal,
    normal,
    permutation,
    poisson,
    random,
    seed,
    set_state,
    shuffle,
    standard_normal,
    uniform,
)
from xtensor._namespace.extra.random_generator import Generator

__all__ = [
    "Generator",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "choice",
    "exponential",
    "gamma",
    "get_state",
    "integers",
    "multivariate_normal",
    "normal",
    "permutation",
    "poisson",
    "random",
    "seed",
    "set_state",
    "shuffle",
    "standard_normal",
    "uniform",
]

_publish(__name__)
_hints.explain_absent_names(__name__, "torch")
