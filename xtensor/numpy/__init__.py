"""NumPy's API on xtensor: `import xtensor.numpy as np`."""

import numpy as _numpy

from xtensor._numpy.applying import *
from xtensor._numpy.array_class import *
from xtensor._numpy.blocks import *
from xtensor._numpy.calculus import *
from xtensor._numpy.choices import *
from xtensor._numpy.comparisons import *
from xtensor._numpy.conversion import *
from xtensor._numpy.convolution import *
from xtensor._numpy.correlation import *
from xtensor._numpy.creation import *
from xtensor._numpy.diagonals import *
from xtensor._numpy.editing import *
from xtensor._numpy.einsum import *
from xtensor._numpy.elementwise import *
from xtensor._numpy.errors import *
from xtensor._numpy.exports import complete as _complete
from xtensor._numpy.flat import *
from xtensor._numpy.grids import *
from xtensor._numpy.histograms import *
from xtensor._numpy.indexing import *
from xtensor._numpy.inspection import *
from xtensor._numpy.interpolation import *
from xtensor._numpy.joining import *
from xtensor._numpy.nan_functions import *
from xtensor._numpy.padding import *
from xtensor._numpy.positions import *
from xtensor._numpy.products import *
from xtensor._numpy.quantiles import *
from xtensor._numpy.ranges import *
from xtensor._numpy.repetition import *
from xtensor._numpy.sets import *
from xtensor._numpy.shapes import *
from xtensor._numpy.sorting import *
from xtensor._numpy.statistics import *
from xtensor._numpy.switch import switch_on as _switch_on
from xtensor._numpy.totals import *
from xtensor._numpy.ufuncs import *
from xtensor._numpy.wrapped import *
from xtensor.numpy import fft, linalg

__getattr__ = _complete(__name__, _numpy)
_switch_on()
