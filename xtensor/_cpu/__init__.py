"""The CPU back end. Its kernels are native; importing this registers the device."""

from xtensor._core.device import DLPACK_CPU, add_device
from xtensor._cpu.runtime import NumPyRuntime
from xtensor._cpu.threads import default_thread_count
from xtensor._native import set_num_threads

add_device("cpu", (DLPACK_CPU, 0), NumPyRuntime(), None)
set_num_threads(default_thread_count())
