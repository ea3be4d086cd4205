"""`numpy.random` on xtensor: NumPy's own numbers, as Arrays."""

import numpy.random as _random

from xtensor._numpy.exports import complete as _complete
from xtensor._numpy.random import *
from xtensor._numpy.random import drawing as _drawing

__getattr__ = _complete(__name__, _random, _drawing)
