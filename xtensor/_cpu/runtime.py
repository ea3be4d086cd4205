"""NumPy as the CPU's library for LAPACK and sorting."""

from contextlib import AbstractContextManager
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._cpu import numpy_threads, tall_matrices
from xtensor._cpu.headroom import with_blas_room, with_stack
from xtensor._native import Array

_FASTER: dict[str, Any] = {**tall_matrices.FUNCTIONS, **numpy_threads.ORDERINGS}


@cache
def _guarded(name: str) -> Any:
    call = with_stack if name in numpy_threads.ORDERINGS else with_blas_room
    return partial(call, _FASTER.get(name) or attrgetter(name)(np))


class NumPyRuntime:
    takes_misaligned = True

    def function(self, name: str) -> Any:
        return _guarded(name)

    def sort(self, x: Array, axis: int) -> None:
        with_stack(numpy_threads.sort, self.view(x), axis)

    def view(self, x: Array) -> Any:
        # The buffer protocol has no format for the types of ml_dtypes, so they travel as integers.
        opaque = x.itemsize < 4 and x.dtype.kind in "fV" and x.dtype.type is not np.float16
        carrier = np.dtype(f"u{x.itemsize}") if opaque else x.dtype
        memory = _native.from_pointer(
            _native.address(x),
            x.shape,
            x.strides,
            carrier,
            x.device,
            (x, _native.alias(x)),  # an export lasts as long as `x`, whose memory may be swapped
            _native.is_readonly(x),
        )
        array = np.asarray(memory)
        return array.view(x.dtype) if opaque else array

    def adopt(self, result: Any) -> Array:
        x = _native.from_numpy(np.asarray(result))
        _native.set_shared(x, False)
        return x

    def calling(self) -> AbstractContextManager[object]:
        # As in xtensor's own kernels, overflow and NaN are values and not warnings.
        return np.errstate(all="ignore")

    def current_stream(self) -> None:
        return None

    def export_to_stream(self, stream: object) -> None:
        if stream is not None:
            raise ValueError(f"the CPU has no streams, so stream must be None, not {stream!r}")

    def import_from_stream(self, stream: int) -> None:
        self.export_to_stream(stream)
