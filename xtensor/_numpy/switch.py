"""What importing xtensor.numpy sets up for the process."""

import sys

from xtensor import _native
from xtensor._namespace.array import printing
from xtensor._numpy import callers, operators
from xtensor._numpy.array_class import ndarray
from xtensor._numpy.exports import SubmoduleFinder


def switch_on() -> None:
    _native.set_numpy_hooks(
        operators.operate, callers.libraries, callers.owner_of, ndarray, sys.intern(callers.MARK)
    )
    sys.meta_path.insert(0, SubmoduleFinder())
    printing.style.is_numpys = True
