"""Safetensors, the format of `nn.save`.

Arrays are stored under their dotted paths, so a flat state dict is a file that any library reads.
The metadata holds the format's version and, as JSON, the containers and numbers round the arrays.
Tied weights are stored under each of their names, and a note lets them be loaded as one.
"""

import json
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.limits import nesting_error
from xtensor._namespace.common.types import DType
from xtensor._native import Array
from xtensor.nn._formats.arrays import are_counts, read_values
from xtensor.nn._formats.atomic_write import is_special, replacing
from xtensor.nn._overlaps import place_of

_FORMAT = "1"
_LARGEST_HEADER = 100_000_000  # the format's own limit
_PIECE = 2**20  # bytes are compared at a time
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


def write(state: Mapping[Any, Any], path: Path) -> None:
    import safetensors

    arrays: dict[str, Array] = {}  # which keeps alive the memory that the addresses point to
    tree = json.dumps(_describe(state, (), arrays), separators=(",", ":"))
    ties = dict(_ties(state, ""))
    arrays = {key: _native.export(x) for key, x in arrays.items()}
    specs = {
        key: safetensors.TensorSpec(
            dtype=x.dtype.name, shape=x.shape, data_ptr=_native.address(x), data_len=x.nbytes
        )
        for key, x in arrays.items()
    }
    # "pt" says that names and layouts are PyTorch's. huggingface_hub refuses metadata without it.
    metadata = {"format": "pt", "xtensor_format": _FORMAT, "xtensor_tree": tree}
    if ties:
        metadata["xtensor_ties"] = json.dumps(ties)
    try:
        if is_special(path):
            # Not serialize_file, which would rename a file of its own over this one.
            path.write_bytes(safetensors.serialize(specs, metadata))
        else:
            with replacing(path) as draft:
                safetensors.serialize_file(specs, draft, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"save: cannot write {path}: {error}") from None


def _describe(value: Any, path: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """The JSON form of a value. Its arrays go to `arrays`, dense and on the host."""
    if len(path) > _native.MAX_DIMS:
        raise nesting_error("save")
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


def _ties(state: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """The name of each array that is an earlier one of its dict again, and the name of that."""
    first: dict[object, str] = {}
    for name, value in state.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping):
            yield from _ties(value, f"{key}.")
        elif isinstance(value, Array) and value.size:
            earlier = first.setdefault(place_of(value), key)
            if earlier != key:
                yield key, earlier


class _Entry(NamedTuple):
    start: int
    end: int
    key: str
    dtype: DType
    shape: list[int]


def read(file: IO[bytes], device: xt.Device) -> dict[Any, Any]:
    # The library's readers hold the file in memory twice, or lack bfloat16 without PyTorch.
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = _read_header(file, size)
    metadata = header.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict):
        raise ValueError("its metadata is damaged")
    if (version := metadata.get("xtensor_format", _FORMAT)) != _FORMAT:
        raise ValueError(f"it has format {version}; upgrade xtensor to read it")
    entries = sorted(_entry(key, fields) for key, fields in header.items())
    _require_no_gaps(entries, size - file.tell())
    found = _read_arrays(file, entries, _noted_ties(metadata), device)
    arrays = {key: found[key] for key in header}
    if "xtensor_tree" not in metadata:
        return arrays
    try:
        state = dict(_rebuild(json.loads(metadata["xtensor_tree"]), arrays))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"its metadata is damaged: {error!r}") from None
    # Another tool may have added arrays, and kept the metadata.
    return state | arrays


def _read_header(file: IO[bytes], size: int) -> dict[str, Any]:
    length = int.from_bytes(file.read(8), "little")
    if length > min(size - 8, _LARGEST_HEADER):
        raise ValueError(f"it is cut short or damaged: it has no header of {length} bytes")
    try:
        return dict(json.loads(file.read(length).decode(), object_pairs_hook=_without_repeats))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its header is damaged: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a name occurs twice")
    return found


def _entry(key: str, fields: Any) -> _Entry:
    match fields:
        case {"dtype": str(name), "shape": shape, "data_offsets": [start, end]}:
            if name not in _DTYPES:
                raise ValueError(f"{key!r} has dtype {name}, which xtensor lacks")
            dtype = _native.as_dtype(_DTYPES[name])
            sound = are_counts([start, end]) and are_counts(shape)
            if sound and end - start == math.prod(shape) * dtype.itemsize:
                return _Entry(start, end, key, dtype, shape)
    raise ValueError(f"its header is damaged: the shape and offsets of {key!r} make no array")


def _require_no_gaps(entries: list[_Entry], nbytes: int) -> None:
    end = 0
    for entry in entries:
        if entry.start != end:
            raise ValueError(f"its header is damaged: {entry.key!r} overlaps or leaves a gap")
        end = entry.end
    if end != nbytes:
        fault = "cut short" if nbytes < end else "damaged"
        raise ValueError(f"it is {fault}: its arrays take {end} bytes, but it has {nbytes}")


def _noted_ties(metadata: dict[str, Any]) -> dict[str, str]:
    try:
        return {str(key): str(item) for key, item in json.loads(metadata["xtensor_ties"]).items()}
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
        return {}  # the arrays are all there without it


def _read_arrays(
    file: IO[bytes], entries: list[_Entry], ties: dict[str, str], device: xt.Device
) -> dict[str, Array]:
    """A tie holds only if the bytes are still the same, as another tool may have changed some."""
    base, by_key, found = file.tell(), {entry.key: entry for entry in entries}, dict[str, Array]()
    for entry in sorted(entries, key=lambda entry: entry.key in ties):
        other = by_key.get(ties.get(entry.key, entry.key))
        if other and other.key in found and _are_alike(file, base, entry, other):
            found[entry.key] = found[other.key].detach()
        else:
            file.seek(base + entry.start)
            found[entry.key] = _read_array(file, entry).to_device(device)
    return found


def _are_alike(file: IO[bytes], base: int, a: _Entry, b: _Entry) -> bool:
    def piece(entry: _Entry, offset: int) -> bytes:
        file.seek(base + entry.start + offset)
        return file.read(min(_PIECE, entry.end - entry.start - offset))

    offsets = range(0, a.end - a.start, _PIECE)
    return (a.dtype, a.shape) == (b.dtype, b.shape) and all(
        piece(a, offset) == piece(b, offset) for offset in offsets
    )


def _read_array(file: IO[bytes], entry: _Entry) -> Array:
    values = read_values(file, entry.end - entry.start, entry.dtype, "little")
    try:
        return values.reshape(entry.shape).detach()  # a root, which can be tracked
    except ValueError as error:
        raise ValueError(f"{entry.key!r} has an impossible shape: {error}") from None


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
