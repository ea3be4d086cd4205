"""Arrays from other objects (`asarray`, `from_dlpack`), and the casts that functions share."""

import math
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._core.device import Device, device_holding, dlpack_device
from xtensor._namespace.common.defaults import call_in_double, default_float, resolve_device
from xtensor._namespace.common.dtypes import DOUBLES, floating_dtype, widened
from xtensor._namespace.common.limits import NESTING, first_leaf, retry_if_out_of_memory
from xtensor._namespace.common.shortcuts import Shortcut
from xtensor._namespace.common.types import PYTHON_SCALARS, DeviceLike, DType, DTypeLike
from xtensor._namespace.standard.data_types import complex128, float64, uint8
from xtensor._native import Array

_HELD_BY_VALUE = (*NESTING, np.generic)
_CONTAINERS = (list, tuple, deque)
_DLPACK_VERSION = (1, 3)
# What NumPy makes of the typestr of bfloat16 and the float8 types is raw bytes, or an error.
_BFLOAT16_TYPESTR = "<V2"
_FLOAT8_TYPESTRS = ("<V1", "<f1")


class CopyNeededError(BufferError, ValueError):
    """`copy=False` cannot be honoured. The standard names both BufferError and ValueError."""


@Shortcut("as_array", obj=..., dtype=None)
def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """Convert an array of any library, a buffer, a scalar or nested sequences to an Array.

    Memory is shared where dtype, byte order and device allow. `copy=True` always copies, and
    `copy=False` raises a ValueError if it would have to. Arrays stay on their own device by
    default, and other objects go to the default device. A scalar, such as the result of a full
    reduction, is copied into a 0-d array.
    """
    copy = copy if copy is None else bool(copy)
    if isinstance(obj, Array):
        if _native.is_scalar(obj):
            x = convert(obj[...], dtype, device=device, copy=copy is not False)
            return _native.set_scalar(x, False)
        if dtype is None and device is None and not copy:
            return obj
        return convert(obj, dtype, device=device, copy=copy)
    if type(obj) in PYTHON_SCALARS or isinstance(obj, _HELD_BY_VALUE):
        if copy is False:
            raise CopyNeededError(f"asarray: a {type(obj).__name__} must be copied, but copy=False")
        return _from_values(obj, None if dtype is None else _native.as_dtype(dtype), device)
    if not isinstance(obj, np.ndarray) and hasattr(obj, "__dlpack__"):
        try:
            imported = _import(obj, device, False if copy is False else None)
        except TypeError:
            # Arrow has no DLPack form for bools, which it packs, or for nulls.
            if not hasattr(obj, "__array__"):
                raise
            return _from_host_memory(obj, dtype, resolve_device(device), copy)
        return _with_storage_of(obj, convert(imported, dtype, copy=copy))
    if interface := getattr(obj, "__cuda_array_interface__", None):
        return convert(_from_cuda_interface(obj, interface, copy), dtype, device=device, copy=copy)
    return _from_host_memory(obj, dtype, resolve_device(device), copy)


def as_array(x: Any) -> Array:
    """`asarray` for the arguments of other functions, where speed matters."""
    return x if type(x) is Array else asarray(x)


def as_result(x: Array) -> Array:
    """Mark a 0-d result as a scalar, which hashes and which `+=` rebinds, as NumPy's scalars do.

    Primitives mark their own results. A view of one, or an array that was filled in, needs this.
    """
    return _native.set_scalar(x, True)


def as_operand(x: Any) -> Array:
    """`as_array`, except that a number becomes a 0-d array that is marked as a scalar."""
    return as_result(asarray(x)) if isinstance(x, Number) else as_array(x)


def beside(x: Array, other: Any, dtype: DType | None = None) -> Array:
    """`other` as an operand for `x`. Only objects that are no Array yet move to x's device."""
    if isinstance(other, Array):
        return other
    return (
        among((x,), other, x.device)
        if dtype is None
        else asarray(other, dtype=dtype, device=x.device)
    )


def among(operands: Iterable[Any], x: Any, device: DeviceLike | None = None) -> Array:
    """`as_array`, but Python's floats stay doubles if one of the operands is an array of those."""
    if type(x) is Array:
        return x
    keeps = default_float() is not float64 and any(
        isinstance(y, Array | np.ndarray) and y.dtype in DOUBLES for y in operands
    )
    if keeps:
        return call_in_double(asarray, x, device=device)
    return asarray(x) if device is None else asarray(x, device=device)


def before_cast(x: Any, dtype: DTypeLike | None) -> Array:
    """`as_array` of what is then cast to `dtype`, if one is given, and so must not be rounded."""
    if type(x) is Array:
        return x
    keeps = dtype is not None and default_float() is not float64
    return call_in_double(asarray, x) if keeps else asarray(x)


def convert(
    x: Array,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """`x` with that dtype and device: `x` itself, unless that takes a copy or `copy` is set."""
    wanted = x.dtype if dtype is None else _native.as_dtype(dtype)
    moves = device is not None and Device(device) is not x.device
    if copy is False and (moves or wanted != x.dtype):
        raise CopyNeededError(
            f"{x.dtype} data on {x.device} must be copied to become {wanted} on "
            f"{device or x.device}, but copy=False"
        )
    if wanted != x.dtype or (copy and not moves):
        x = _native.astype(x, dtype=wanted)
    return _native.transfer(x, device=device) if moves else x


def as_wide_float(x: Array) -> Array:
    """Half types as float32 and integers as floats, since LAPACK and FFTs take nothing else."""
    return convert(x, widened(floating_dtype(x.dtype)))


def _from_values(obj: Any, dtype: DType | None, device: DeviceLike | None) -> Array:
    if type(obj) in PYTHON_SCALARS:
        return _native.full(shape=(), value=obj, dtype=dtype, device=device)
    first, depth = first_leaf("asarray", obj)
    if isinstance(first, Array):
        return _from_arrays(obj, depth + first.ndim, dtype, device or first.device)
    if "numpy.ma" in sys.modules:  # no masked array can exist before this is imported
        _refuse_masks_within(obj, depth + getattr(first, "ndim", 0))
    try:
        values = retry_if_out_of_memory(np.array, obj)
    except BufferError:  # a later item is an Array that a layer keeps from NumPy
        return _from_arrays(obj, depth + getattr(first, "ndim", 0), dtype, resolve_device(device))
    # Item by item, NumPy checks the range of integers and takes numbers of any class.
    if dtype is not None and values.dtype != dtype:
        kind = values.dtype.kind
        if (kind == "O" and _holds_numbers(values)) or (kind in "iuf" and dtype.kind in "iu"):
            values = np.array(obj, dtype=dtype)
    if dtype is None and values.dtype == float64 and type(first) is int and values.max() >= 2**63:
        # NumPy makes floats of a list in which only some of the integers need uint64.
        items = np.array(obj, dtype=object)
        if all(isinstance(item, int) and item >= 0 for item in items.flat):
            values = items.astype(np.uint64)
    if dtype is None and values.dtype in (float64, complex128) and not hasattr(first, "dtype"):
        dtype = _native.result_type((default_float(), 1j if values.dtype.kind == "c" else 1.0))
    x = _from_numpy(values, obj, shared=False)
    return convert(x, dtype, device=resolve_device(device))


def _from_arrays(items: Any, ndim: int, dtype: DType | None, device: DeviceLike) -> Array:
    """Stack without leaving xtensor, so that devices and layers are kept."""
    for item in items:
        if isinstance(item, NESTING):
            first, depth = first_leaf("asarray", item)
            if depth + getattr(first, "ndim", 0) >= ndim:
                raise ValueError("asarray: items have unequal shapes, or a list contains itself")
    parts = [asarray(item, dtype=dtype, device=device) for item in items]
    if dtype is None and default_float() is not float64 and any(x.dtype in DOUBLES for x in parts):
        return call_in_double(_from_arrays, items, ndim, dtype, device)
    for part in parts:
        if part.shape != parts[0].shape:
            raise ValueError(f"asarray: items have unequal shapes {parts[0].shape}, {part.shape}")
    return _native.concat(*[part[None] for part in parts], axis=0)


def _from_host_memory(
    obj: Any, dtype: DTypeLike | None, device: Device, copy: bool | None
) -> Array:
    refuse_mask(obj)
    source = memoryview(obj) if isinstance(obj, bytes) else obj
    values = np.asarray(source, copy=False) if copy is False else np.asarray(source)
    # A DataFrame whose columns differ in kind gives objects.
    may_convert = copy is not False and (dtype is not None or not isinstance(obj, np.ndarray))
    if values.dtype.kind == "O" and may_convert and _holds_numbers(values):
        return asarray(values.ravel().tolist(), dtype=dtype, device=device).reshape(values.shape)
    if copy is False and not values.dtype.isnative:
        raise CopyNeededError("asarray: the byte order must be changed, but copy=False")
    return convert(_from_numpy(values, obj, shared=True), dtype, device=device, copy=copy)


def _holds_numbers(objects: Any) -> bool:
    return all(issubclass(kind, Number | np.bool_) for kind in set(map(type, objects.ravel())))


def _refuse_masks_within(obj: Any, depth: int) -> None:
    """Search nested sequences a level at a time, which keeps the loop over items out of Python."""
    level: list[Any] = [[obj]]
    for _ in range(depth + 1):
        kinds = set(map(type, chain.from_iterable(level)))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            for item in chain.from_iterable(level):
                refuse_mask(item)
        if not any(issubclass(kind, _CONTAINERS) for kind in kinds):
            return
        level = [item for item in chain.from_iterable(level) if isinstance(item, _CONTAINERS)]


def refuse_mask(obj: object) -> None:
    if type(obj) is not np.ndarray and isinstance(obj, np.ndarray) and np.ma.is_masked(obj):
        raise TypeError("the mask of a masked array would be lost; pass x.filled(value)")


def _from_numpy(values: Any, source: object, shared: bool) -> Array:
    if values.dtype.kind in "OSUT":
        raise TypeError(
            f"asarray: cannot convert this {type(source).__name__} (NumPy dtype {values.dtype}): "
            "arrays hold only bools and numbers that fit 64 bits"
        )
    if not values.dtype.isnative:
        values, shared = values.astype(values.dtype.newbyteorder("=")), False
    x = _native.from_numpy(values)
    if not shared:
        _native.set_shared(x, False)
    return x


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """Share the memory of any object that has `__dlpack__`.

    The result is read-only if the producer says so, or if it predates DLPack 1.0 and cannot say.
    `copy=True` gives a writable copy. `copy=False` raises where a copy would be needed.
    """
    copy = copy if copy is None else bool(copy)
    if isinstance(x, Array):
        return convert(_native.set_scalar(_native.export(x), False), device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__; try asarray")
    return _with_storage_of(x, _import(x, device, copy))


def _torch_if_tensor(x: object) -> Any:
    """The module `torch` if `x` is one of its tensors, and else None."""
    torch = sys.modules.get("torch")
    return torch if isinstance(x, getattr(torch, "Tensor", ())) else None


def _import(x: Any, device: DeviceLike | None, copy: bool | None) -> Array:
    refuse_mask(x)
    torch = _torch_if_tensor(x)
    if torch is None:
        return _from_producer(x, None, device, copy)
    if x.is_neg():
        # PyTorch exports the memory as it is, without the negation that it has put off.
        if copy is False:
            raise CopyNeededError(
                "from_dlpack: a lazily negated tensor must be copied, but copy=False"
            )
        x = x.resolve_neg()
    result = _from_plain_tensor(x, torch)
    if result is None:
        return _from_producer(x, torch, device, copy)
    return convert(result, device=device, copy=copy)


def _with_storage_of(source: Any, x: Array) -> Array:
    """`x`, made an owner of the storage if it shares that of a PyTorch tensor.

    A capsule holds only the tensor, whose `set_` and `resize_` would free the memory under `x`.
    """
    torch = _torch_if_tensor(source)
    if torch is None or x.size == 0 or _native.address(x) != source.data_ptr():
        return x
    storage = source.untyped_storage()
    if source.is_cpu and storage.resizable():
        # PyTorch's one way to forbid resizing. Bytes, since NumPy lacks some of the dtypes.
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()
    layout = _native.address(x), x.shape, x.strides, x.dtype, x.device
    return _native.from_pointer(*layout, (x, storage), _native.is_readonly(x))


def _from_plain_tensor(tensor: Any, torch: Any) -> Array | None:
    """A CPU tensor through PyTorch's C exchange API, or None if it needs `__dlpack__`.

    That API is several times faster, but it skips what `__dlpack__` checks and what a subclass
    overrides. So it is not used for other producers, whose checks are unknown.
    """
    if type(tensor) is not torch.Tensor or not tensor.is_cpu or tensor.layout is not torch.strided:
        return None
    api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    if api is None or tensor.requires_grad or tensor.is_conj():
        return None
    return _native.from_exchange_api(api, tensor)


def _on_producer_device(source: Device | None, torch: Any) -> AbstractContextManager[object]:
    """The context in which to ask for a capsule. `torch` is None unless it is the producer.

    PyTorch refuses to export from a GPU that is not its current one, and CuPy would order the
    stream of the wrong GPU.
    """
    if source is None or source.type != "cuda":
        return nullcontext()
    return source._runtime.calling() if torch is None else torch.cuda.device(source.index)


def _from_producer(x: Any, torch: Any, device: DeviceLike | None, copy: bool | None) -> Array:
    source = dlpack_device(x.__dlpack_device__())
    stream = None if source is None else source._runtime.current_stream()
    legacy: dict[str, Any] = {} if stream is None else {"stream": stream}
    options = {**legacy, "max_version": _DLPACK_VERSION}
    if source is None and device is not None:
        options["dl_device"] = Device(device)._dlpack
    # CuPy refuses copy=True within a device, so such a copy is made here.
    if copy is False or (copy and source == "cpu"):
        options["copy"] = copy
    with _on_producer_device(source, torch):
        try:
            capsule = x.__dlpack__(**options)
        except TypeError as error:
            if type(error) is not TypeError:  # the producer's own refusal, not an unknown keyword
                raise
            capsule = x.__dlpack__(**legacy)
    result, copied = _native.from_capsule(capsule)
    if copied and copy is False:
        raise CopyNeededError("from_dlpack: the producer made a copy, but copy=False")
    if copy and copied and not _native.is_readonly(result):
        copy = None
    return convert(_aligned(result, copy), device=device, copy=copy)


def _from_cuda_interface(owner: object, interface: dict[str, Any], copy: bool | None) -> Array:
    if interface.get("mask") is not None:
        raise TypeError("asarray: the mask of this CUDA array would be lost")
    dtype, shape = _interface_dtype(owner, interface["typestr"]), tuple(interface["shape"])
    address, readonly = interface["data"]
    device = Device("cuda") if 0 in shape else device_holding("cuda", address)
    dense = tuple(dtype.itemsize * math.prod(shape[i + 1 :]) for i in range(len(shape)))
    strides = interface.get("strides") or dense
    x = _native.from_pointer(address, shape, strides, dtype, device, owner, readonly)
    if interface.get("stream") is not None:
        device._runtime.import_from_stream(interface["stream"])
    return _aligned(x, copy)


def _interface_dtype(owner: object, typestr: str) -> DType:
    # CuPy and PyTorch both write this for bfloat16; raw bytes and records are "|V2".
    if typestr == _BFLOAT16_TYPESTR:
        return _native.as_dtype("bfloat16")
    if typestr in _FLOAT8_TYPESTRS:
        own = getattr(owner, "dtype", None)
        if isinstance(own, np.dtype) and own.str == typestr:
            return _native.as_dtype(own)
        raise TypeError(
            f"asarray: the typestr {typestr} does not say which 8-bit type this CUDA array has; "
            "hand it over as uint8, and then use x.view(dtype)"
        )
    described = np.dtype(typestr)
    if not described.isnative:
        raise TypeError(f"asarray: a GPU cannot read {described.str}, for its byte order")
    return _native.as_dtype(described)


def _aligned(x: Array, copy: bool | None) -> Array:
    """`x`, or a copy of its bytes if its device would fault on reading it."""
    steps = [stride for extent, stride in zip(x.shape, x.strides, strict=True) if extent > 1]
    if x.device._runtime.takes_misaligned or math.gcd(_native.address(x), *steps) % x.itemsize == 0:
        return x
    if copy is False:
        raise CopyNeededError(f"{x.dtype} data on {x.device} must be aligned, but copy=False")
    shape, strides = (*x.shape, x.itemsize), (*x.strides, 1)
    raw = _native.from_pointer(_native.address(x), shape, strides, uint8, x.device, x, True).copy()
    return _native.from_pointer(
        _native.address(raw), x.shape, raw.strides[:-1], x.dtype, x.device, raw, False
    )
