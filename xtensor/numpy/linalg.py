"""`numpy.linalg` on xtensor."""

import numpy as _numpy

from xtensor._numpy.exports import resolver as _resolver
from xtensor._numpy.factorisations import *
from xtensor._numpy.linalg import *
from xtensor._numpy.norms import *

__getattr__ = _resolver(globals(), _numpy.linalg)
