"""What this namespace supports."""

from xtensor import _native
from xtensor._core.device import Device, all_devices
from xtensor._namespace.common.defaults import default_float, resolve_device
from xtensor._namespace.common.types import DeviceLike, DType
from xtensor._namespace.standard.data_type_functions import isdtype
from xtensor._namespace.standard.data_types import int64

_STANDARD_DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float32", "float64", "complex64", "complex128"),
)


class Info:
    """The standard's inspection namespace."""

    def __reduce__(self) -> tuple[object, ...]:
        return __array_namespace_info__, ()  # which has a public name, as this class has not

    def capabilities(self) -> dict[str, bool | int]:
        """The optional features of the standard that are present."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _native.MAX_DIMS,
        }

    def default_device(self) -> Device:
        """Where new arrays go; see `set_defaults`."""
        return resolve_device(None)

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The dtypes that new arrays get, which are the same on every device."""
        resolve_device(device)
        return {
            "real floating": default_float(),
            "complex floating": _native.result_type((default_float(), 1j)),
            "integral": int64,
            "indexing": int64,
        }

    def devices(self) -> tuple[Device, ...]:
        """Every device that can hold arrays."""
        return all_devices()

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes of this kind, by name. The half types are not among them."""
        resolve_device(device)
        names = [name for name in _STANDARD_DTYPES if kind is None or isdtype(name, kind)]
        return {name: _native.as_dtype(name) for name in names}


def __array_namespace_info__() -> Info:
    """An object that tells the capabilities, devices and dtypes of this namespace."""
    return Info()
