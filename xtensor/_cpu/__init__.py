"""The CPU back end. Its kernels are native; importing this registers the device."""

import os

# OpenBLAS reads this when NumPy loads it. Its threads would otherwise spin for a tenth of a second
# at the start and after each call, on the cores that xtensor's pool needs. This is 2**18 cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")

from xtensor import _native
from xtensor._core.device import DLPACK_CPU, add_device
from xtensor._cpu.loop_loader import load_loop
from xtensor._cpu.resources import default_thread_count, limit_the_cache, share_blas_threads
from xtensor._cpu.runtime import NumPyRuntime

add_device("cpu", (DLPACK_CPU, 0), NumPyRuntime(), kernels=None)
_native.set_num_threads(default_thread_count())
share_blas_threads()
limit_the_cache()
_native.set_loop_loader(load_loop)
