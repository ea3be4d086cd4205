"""CuPy as a GPU's array library, and the order of streams in an exchange."""

from contextlib import AbstractContextManager
from typing import Any

from xtensor import _native
from xtensor._core.device import Device
from xtensor._cuda import driver, fft_and_linalg
from xtensor._cuda.deferred import LEGACY_DEFAULT
from xtensor._native import Array

_NO_ORDERING = -1


class CuPyRuntime:
    takes_misaligned = False

    def __init__(self, index: int) -> None:
        self.index = index

    def function(self, name: str) -> Any:
        return fft_and_linalg.function(name)

    def sort(self, x: Array, axis: int) -> None:
        x[...] = _native.sort(x, axis=axis)  # by xtensor's kernel, as CuPy's misplaces NaNs

    def view(self, x: Array) -> Any:
        return driver.wrap(
            self.index, _native.address(x), x.shape, x.strides, x.dtype, _native.alias(x)
        )

    def adopt(self, result: Any) -> Array:
        address, array = driver.unwrap(self.index, result)
        device = Device(f"cuda:{self.index}")
        x = _native.from_pointer(
            address, array.shape, array.strides, array.dtype, device, array, False
        )
        _native.set_shared(x, False)
        return x

    def calling(self) -> AbstractContextManager[object]:
        return driver.calling_library(self.index)

    def current_stream(self) -> int:
        return driver.current_stream(self.index)

    def export_to_stream(self, stream: object) -> None:
        if stream is not None and type(stream) is not int:
            raise TypeError(f"stream must be an integer or None, not {type(stream).__name__}")
        consumer = LEGACY_DEFAULT if stream is None else stream
        if consumer not in (_NO_ORDERING, self.current_stream()):
            self._order(self.current_stream(), consumer)

    def import_from_stream(self, stream: int) -> None:
        self._order(stream, self.current_stream())

    def _order(self, first: int, then: int) -> None:
        if min(first, then) < 1:
            raise ValueError(
                f"{min(first, then)} is no CUDA stream: 1 is the legacy default, 2 the per-thread "
                "default, and any other a handle"
            )
        if first != then:
            driver.order_streams(self.index, first, self.index, then)
