"""The default dtype and device."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from xtensor._core.device import Device
from xtensor._namespace.common.types import DeviceLike, DType
from xtensor._namespace.standard.data_types import float64

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

CPU = Device("cpu")  # `device is CPU` is quicker than a comparison with the name
# [dtype, device], which the core reads too. Outside `defaults` blocks, all threads share one list.
_shared = [float64, CPU]
current: ContextVar[list[Any]] = ContextVar("xtensor.defaults", default=_shared)

# Empty until float32 is first made the default. Until then, no call need ask for that.
others_used: set[DType] = set()


def default_float() -> DType:
    dtype: DType = current.get()[0]
    return dtype


def call_in_double(
    function: Callable[_P, _Result], /, *args: _P.args, **options: _P.kwargs
) -> _Result:
    """Call a function under the default float64."""
    token = current.set([float64, current.get()[1]])
    try:
        return function(*args, **options)
    finally:
        current.reset(token)


def in_double(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Run a function under the default float64, as it counts on that for integers and numbers."""

    @wraps(function)
    def call(*args: _P.args, **options: _P.kwargs) -> _Result:
        if current.get()[0] is float64:
            return function(*args, **options)
        return call_in_double(function, *args, **options)

    return call


def resolve_device(device: DeviceLike | None) -> Device:
    return Device(current.get()[1] if device is None else device)
