"""`numpy.linalg` on xtensor."""

import numpy as _numpy

from xtensor._numpy.exports import complete as _complete
from xtensor._numpy.factorisations import *
from xtensor._numpy.linalg import *
from xtensor._numpy.norms import *

__getattr__ = _complete(__name__, _numpy.linalg)
