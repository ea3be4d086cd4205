"""A host simulator of two small GPUs, in place of `xtensor._cuda.driver` and nothing else.

It compiles and runs the real kernel sources, and CuPy's own Python for FFTs and linear algebra.
NumPy and LAPACK stand in for cuBLAS, cuSOLVER and cuFFT, and the host's libm for the device's, so
it proves nothing about those.
"""

import sys


def install():
    """Must come before the first use of a CUDA device."""
    import xtensor._cuda
    from simulator import driver

    sys.modules["xtensor._cuda.driver"] = xtensor._cuda.driver = driver


def is_installed():
    return getattr(sys.modules.get("xtensor._cuda.driver"), "__name__", "") == "simulator.driver"


def install_unless_there_is_a_gpu():
    import xtensor as xt

    if not xt.cuda.is_available():
        install()
