"""Checkpoints as safetensors files.

Arrays are stored under their dotted paths, so a flat state dict is a file that any library reads.
The metadata holds the format's version and, as JSON, the containers and numbers round the arrays.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._namespace.limits import too_deep
from xtensor._namespace.settings import resolve_device
from xtensor._namespace.types import DeviceLike
from xtensor._native import Array

_FORMAT = "1"
_DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
}


def save(state: Mapping[Any, Any], path: str | os.PathLike[str]) -> None:
    """Write a dict to a safetensors file, which replaces any older one whole or not at all.

    Values are arrays, numbers, strings and None, or dicts, lists and tuples of those; keys are
    strings or integers. The format has no complex128.
    """
    import safetensors

    if not isinstance(state, Mapping):
        raise TypeError(f"save: needs a dict, such as a state_dict(), not a {type(state).__name__}")
    arrays: dict[str, Array] = {}  # which keeps alive the memory that the addresses point to
    tree = json.dumps(_describe(state, (), arrays), separators=(",", ":"))
    specs = {
        key: safetensors.TensorSpec(
            dtype=x.dtype.name, shape=x.shape, data_ptr=x.data_ptr, data_len=x.nbytes
        )
        for key, x in arrays.items()
    }
    try:
        with _replacing(Path(path).resolve()) as draft:
            metadata = {"xtensor_format": _FORMAT, "xtensor_tree": tree}
            safetensors.serialize_file(specs, draft, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"save: cannot write {path}: {error}") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is all on the disk."""
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    draft.touch(exist_ok=False)
    try:
        mode = (path if path.is_file() else draft).stat().st_mode
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)  # safetensors leaves a file that only its owner can read
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _describe(value: Any, path: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """The JSON form of a value. Its arrays go to `arrays`, dense and on the host."""
    if len(path) > _native.MAX_DIMS:
        raise too_deep("save")
    key = ".".join(map(str, path))
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        for name in value:
            if not isinstance(name, str | int):
                raise TypeError(f"save: a key must be a string or an integer, not {name!r}")
        return {"dict": [[k, _describe(item, (*path, k), arrays)] for k, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_describe(item, (*path, k), arrays) for k, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"save: {key!r} is a {type(value).__name__}, which has no stored form")
    try:
        x = xt.asarray(value.detach() if isinstance(value, Array) else value, device="cpu")
    except (TypeError, BufferError) as error:
        raise TypeError(f"save: cannot store {key!r}: {error}") from error
    if x.dtype.name not in _DTYPES.values():
        raise TypeError(f"save: {key!r} is {x.dtype}, which safetensors lacks; store its parts")
    if key in arrays or key == "__metadata__":
        raise ValueError(f"save: the name {key!r} would be used twice in the file")
    arrays[key] = xt.ascontiguousarray(x)
    return {"array": key}


def load(path: str | os.PathLike[str], device: DeviceLike | None = None) -> dict[Any, Any]:
    """The dict that `save` wrote, or the arrays of any other safetensors file by name.

    Arrays go to `device`, or to the default one. Nothing in the file is ever run.
    """
    import safetensors

    place, content = resolve_device(device), Path(path).read_bytes()
    try:
        entries = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(f"load: {path} is cut short, or no safetensors file: {error}") from None
    # The raw reader has checked the header, but does not hand over its metadata.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    del content
    metadata = header.pop("__metadata__", None) or {}
    if (version := metadata.get("xtensor_format", _FORMAT)) != _FORMAT:
        raise ValueError(f"load: {path} has format {version}; upgrade xtensor to read it")
    arrays = {key: _array(path, key, entries.pop(key)).to_device(place) for key in header}
    if "xtensor_tree" not in metadata:
        return arrays
    try:
        state = dict(_rebuild(json.loads(metadata["xtensor_tree"]), arrays))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"load: the metadata of {path} is damaged: {error!r}") from None
    # Another tool may have added arrays, and kept the metadata.
    return state | arrays


def _array(path: object, key: str, entry: dict[str, Any]) -> Array:
    if entry["dtype"] not in _DTYPES:
        raise ValueError(f"load: {key!r} in {path} has dtype {entry['dtype']}, which xtensor lacks")
    values = np.frombuffer(entry["data"], _native.as_dtype(_DTYPES[entry["dtype"]]))
    if sys.byteorder == "big":
        values = values.byteswap()
    try:
        x = _native.from_numpy(values.reshape(entry["shape"]))
    except ValueError as error:
        raise ValueError(f"load: {key!r} in {path} has an impossible shape: {error}") from None
    _native.set_shared(x, False)  # nothing else holds this buffer, so autograd need not copy it
    return x


def _rebuild(node: Any, arrays: dict[str, Array]) -> Any:
    """The value that a JSON form describes. Its arrays are taken out of `arrays`."""
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "array":
        return arrays.pop(content)
    if kind == "dict":
        return {key: _rebuild(item, arrays) for key, item in content}
    return {"list": list, "tuple": tuple}[kind](_rebuild(item, arrays) for item in content)
