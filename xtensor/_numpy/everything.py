"""NumPy's API on xtensor. Importing this registers every native function."""

from xtensor._numpy import ufuncs  # noqa: F401
from xtensor._numpy import elementwise  # noqa: F401
from xtensor._numpy import creation  # noqa: F401
from xtensor._numpy import shapes  # noqa: F401
from xtensor._numpy import positions  # noqa: F401
from xtensor._numpy import repetition  # noqa: F401
from xtensor._numpy import ranges  # noqa: F401
from xtensor._numpy import joining  # noqa: F401
from xtensor._numpy import padding  # noqa: F401
from xtensor._numpy import diagonals  # noqa: F401
from xtensor._numpy import indexing  # noqa: F401
from xtensor._numpy import grids  # noqa: F401
from xtensor._numpy import logic  # noqa: F401
from xtensor._numpy import statistics  # noqa: F401
from xtensor._numpy import totals  # noqa: F401
from xtensor._numpy import quantiles  # noqa: F401
from xtensor._numpy import nan_functions  # noqa: F401
from xtensor._numpy import histograms  # noqa: F401
from xtensor._numpy import sorting  # noqa: F401
from xtensor._numpy import sets  # noqa: F401
from xtensor._numpy import calculus  # noqa: F401
from xtensor._numpy import products  # noqa: F401
from xtensor._numpy import linalg  # noqa: F401
from xtensor._numpy import fft  # noqa: F401
