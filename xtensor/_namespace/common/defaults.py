"""The default dtype and device."""

from contextvars import ContextVar
from typing import Any

from xtensor._core.device import Device
from xtensor._namespace.common.types import DeviceLike, DType
from xtensor._namespace.standard.data_types import float64

CPU = Device("cpu")  # `device is CPU` is quicker than a comparison with the name
# [dtype, device], which the core reads too. Outside `defaults` blocks, all threads share one list.
_shared = [float64, CPU]
current: ContextVar[list[Any]] = ContextVar("xtensor.defaults", default=_shared)


def default_float() -> DType:
    dtype: DType = current.get()[0]
    return dtype


def resolve_device(device: DeviceLike | None) -> Device:
    return Device(current.get()[1] if device is None else device)
