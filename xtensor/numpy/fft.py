"""`numpy.fft` on xtensor."""

import numpy as _numpy

from xtensor._numpy.exports import complete as _complete
from xtensor._numpy.fft import *

__getattr__ = _complete(__name__, _numpy.fft)
