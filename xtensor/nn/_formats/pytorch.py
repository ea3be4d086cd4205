"""The files of `torch.save` from PyTorch 1.6 on, read without PyTorch.

Such a file is a zip archive of a pickle and one member for each storage. A pickle can call whatever
it names, so no name is ever imported: each is looked up in a table of stand-ins.
"""

import io
import math
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple
from zipfile import ZipFile

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.types import DType
from xtensor._native import Array
from xtensor.nn._formats.arrays import are_counts, read_values

_STORAGE_DTYPES = {
    "torch.BoolStorage": "bool",
    "torch.ByteStorage": "uint8",
    "torch.CharStorage": "int8",
    "torch.ShortStorage": "int16",
    "torch.IntStorage": "int32",
    "torch.LongStorage": "int64",
    "torch.HalfStorage": "float16",
    "torch.BFloat16Storage": "bfloat16",
    "torch.FloatStorage": "float32",
    "torch.DoubleStorage": "float64",
    "torch.ComplexFloatStorage": "complex64",
    "torch.ComplexDoubleStorage": "complex128",
    "torch.storage.UntypedStorage": "uint8",
}
# These have no storage class, so each tensor names its dtype.
_NEWER_DTYPES = ["uint16", "uint32", "uint64"]
_NEWER_DTYPES += ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
_DTYPES = {f"torch.{name}": name for name in [*_STORAGE_DTYPES.values(), *_NEWER_DTYPES]}


def read(archive: ZipFile, folder: str, device: xt.Device) -> Any:
    for member in archive.infolist():
        if member.CRC == 0:  # PyTorch can be told to leave checksums out
            del member.CRC  # which keeps zipfile from verifying one
    unpickler = _Unpickler(archive, folder, device)
    try:
        return _plain(unpickler.load(), {})
    except _Refused as error:
        raise ValueError(str(error)) from None
    # A damaged pickle can pass anything to anything.
    except (pickle.PickleError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"it is damaged: {error}") from None
    except (OverflowError, RecursionError) as error:
        raise ValueError(f"it is damaged, or nested too deeply: {error}") from None


class _Refused(Exception):
    """The file is sound, but holds more than tensors and plain containers."""


class _Name:
    """What a name in the pickle stands for. A pickle can also set the attributes of whatever it
    holds, so it never gets a function or class itself.
    """

    def __init__(self, name: str, function: Callable[..., Any] | None = None) -> None:
        self.name, self._function = name, function

    def __call__(self, *args: Any) -> Any:
        if self._function is None:
            raise _refusal(self.name)
        return self._function(*args)

    def __setstate__(self, state: object) -> None:
        raise _refusal(f"a changed {self.name}")


class _Storage(NamedTuple):
    key: str
    dtype: DType
    length: int


class _Dict(dict[Any, Any]):
    def __setstate__(self, state: object) -> None:
        """Drop the attribute in which a state dict has the version numbers of PyTorch's layers."""


def _refusal(name: str) -> _Refused:
    return _Refused(
        f"its pickle names {name}, and only dense tensors and plain containers are read, since "
        "anything else could run code. If you trust the file, open it with PyTorch and save "
        "only the tensors, such as model.state_dict()"
    )


def _with_attributes(rebuild: _Name, kind: _Name, args: tuple[Any, ...], state: object) -> Any:
    return rebuild(*args)


def _set(items: Any = ()) -> set[Any]:
    return set(_list(items))


def _list(items: Any) -> list[Any]:
    # Not any iterable: a tensor with strides of 0 can be of any length.
    if not isinstance(items, list | tuple):
        raise TypeError(f"expected a list, not {type(items).__name__}")
    return list(items)


def _dict(items: Any = ()) -> _Dict:
    return _Dict(items if isinstance(items, dict) else _list(items))


_BUILTINS: dict[str, Callable[..., Any]] = {
    "set": _set,
    "frozenset": lambda items=(): frozenset(_set(items)),
    "complex": complex,
    "bytes": lambda: b"",
    "bytearray": lambda data=b"": bytearray(b"" + data),
}
_FUNCTIONS: dict[str, Callable[..., Any] | None] = {
    **{f"{m}.{k}": f for m in ("builtins", "__builtin__") for k, f in _BUILTINS.items()},
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin-1"),  # bytes in protocol 2
    "collections.OrderedDict": _dict,
    "collections.Counter": _dict,
    "torch.Size": lambda extents: tuple(_list(extents)),
    "torch.device": lambda kind, index=None: kind + ("" if index is None else f":{index:d}"),
    "torch._utils._rebuild_parameter": lambda data, tracked, hooks: data,
    "torch._utils._rebuild_parameter_with_state": lambda data, tracked, hooks, state: data,
    "torch._tensor._rebuild_from_type_v2": _with_attributes,
    # These are only ever arguments.
    **dict.fromkeys(["torch.Tensor", "torch.nn.parameter.Parameter", *_STORAGE_DTYPES, *_DTYPES]),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: ZipFile, folder: str, device: xt.Device) -> None:
        # Read whole, so that its checksum is verified before any of it is interpreted.
        super().__init__(io.BytesIO(archive.read(f"{folder}/data.pkl")), encoding="utf-8")
        self._tensors = _Tensors(archive, folder, device)

    def find_class(self, module: str, name: str) -> _Name:
        functions: dict[str, Callable[..., Any] | None] = {
            **_FUNCTIONS,
            "torch._utils._rebuild_tensor": self._tensors.view,
            "torch._utils._rebuild_tensor_v2": self._tensors.version_2,
            "torch._utils._rebuild_tensor_v3": self._tensors.version_3,
        }
        if (path := f"{module}.{name}") not in functions:
            raise _refusal(path)
        return _Name(path, functions[path])

    def persistent_load(self, reference: Any) -> _Storage:
        match reference:
            case ("storage", _Name(name=kind), str(key), _, int(length)):
                return _Storage(key, _native.as_dtype(_STORAGE_DTYPES[kind]), length)
        raise ValueError("a reference is not to a storage")


class _Tensors:
    """Makes the tensors of an archive. Those that shared a storage share memory again."""

    def __init__(self, archive: ZipFile, folder: str, device: xt.Device) -> None:
        self._archive, self._folder, self._device = archive, folder, device
        self._vectors: dict[tuple[str, DType], Array] = {}
        self._byteorder = "little"
        if f"{folder}/byteorder" in archive.namelist():
            self._byteorder = archive.read(f"{folder}/byteorder").decode("latin-1")
        if self._byteorder not in ("little", "big"):
            raise ValueError(f"it is damaged: its byte order is {self._byteorder!r}")

    def _vector(self, storage: _Storage, dtype: DType) -> Array:
        if (storage.key, dtype) not in self._vectors:
            member = self._archive.getinfo(f"{self._folder}/data/{storage.key}")
            if member.file_size != storage.length * storage.dtype.itemsize:
                raise ValueError(f"{member.filename} has the wrong size")
            with self._archive.open(member) as file:
                values = read_values(file, member.file_size, dtype, self._byteorder)
            self._vectors[storage.key, dtype] = values.to_device(self._device)
        return self._vectors[storage.key, dtype]

    def view(
        self, storage: _Storage, offset: int, shape: Any, strides: Any, dtype: DType | None = None
    ) -> Array:
        """Offset and strides count elements."""
        vector = self._vector(storage, storage.dtype if dtype is None else dtype)
        if not (are_counts(shape) and are_counts(strides) and are_counts([offset])):
            raise ValueError("a tensor has an impossible shape or strides")
        if math.prod(shape) == 0:
            return xt.empty(shape, dtype=vector.dtype, device=self._device)
        # The stride of an axis of length 1 is never used, and may be too large to count in bytes.
        steps = [min(step, vector.size) for step in strides]
        if offset + sum((n - 1) * s for n, s in zip(shape, steps, strict=True)) >= vector.size:
            raise ValueError("a tensor reaches past the end of its storage")
        size = vector.itemsize
        x = xt.as_strided(vector, shape, [step * size for step in steps], offset=offset * size)
        return x.detach()  # a root, so that it can be tracked apart from the storage's other views

    def version_2(
        self,
        storage: _Storage,
        offset: int,
        shape: Any,
        strides: Any,
        tracked: bool,
        hooks: object,
        pending: Any = None,
    ) -> Array:
        return _resolved(self.view(storage, offset, shape, strides), pending)

    def version_3(
        self,
        storage: _Storage,
        offset: int,
        shape: Any,
        strides: Any,
        tracked: bool,
        hooks: object,
        dtype: _Name,
        pending: Any = None,
    ) -> Array:
        x = self.view(storage, offset, shape, strides, _native.as_dtype(_DTYPES[dtype.name]))
        return _resolved(x, pending)


def _resolved(x: Array, pending: Any) -> Array:
    """PyTorch conjugates and negates lazily, and stores the flags beside the unchanged values."""
    for flag, is_set in (pending or {}).items():
        if is_set:
            x = {"conj": xt.conj, "neg": xt.negative}[flag](x)
    return x


def _plain(value: Any, done: dict[int, Any]) -> Any:
    """The value without stand-ins. `done` has the containers that the pickle may use again."""
    if isinstance(value, _Name):
        if value.name not in _DTYPES:
            raise _refusal(value.name)
        return _native.as_dtype(_DTYPES[value.name])
    if isinstance(value, _Storage):
        raise _refusal("a storage without a tensor")
    if not isinstance(value, dict | list | tuple | set | frozenset):
        return value
    if id(value) not in done:
        if isinstance(value, dict):
            done[id(value)] = {_plain(k, done): _plain(item, done) for k, item in value.items()}
        else:
            done[id(value)] = type(value)([_plain(item, done) for item in value])
    return done[id(value)]
