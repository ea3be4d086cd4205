"""Lets threadpoolctl list xtensor's threads, and limit them."""

import threadpoolctl

from xtensor import _native
from xtensor._namespace.standard.constants import __version__


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "xtensor"
    filename_prefixes = ("_native",)
    check_symbols = ("xtensor_get_num_threads",)

    def get_num_threads(self) -> int:
        return _native.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # A limit is set for all libraries at once, so one out of range is clamped and not refused.
        _native.set_num_threads(num_threads)

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(Controller)
