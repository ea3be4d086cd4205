"""Saving and loading checkpoints. The formats are in `_formats`."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xtensor as xt
from xtensor._namespace.common.defaults import resolve_device
from xtensor._namespace.common.hints import explained
from xtensor._namespace.common.types import DeviceLike
from xtensor.nn._formats import archives, safetensors, shards
from xtensor.nn._formats.detection import identify


def save(state: Mapping[Any, Any], path: str | os.PathLike[str]) -> None:
    """Write a dict to a safetensors file, which replaces any older one whole or not at all.

    Values are arrays, numbers, strings and None, or dicts, lists and tuples of those; keys are
    strings or integers. The format has no complex128. A read-only file is a PermissionError, and a
    pipe or a device is written into.
    """
    if not isinstance(state, Mapping):
        raise TypeError(f"save: needs a dict, such as a state_dict(), not a {type(state).__name__}")
    try:
        safetensors.write(state, Path(path))
    except OSError as error:
        if error.errno is None:
            raise
        # It may name the draft, which means nothing to the caller.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@explained
def load(path: str | os.PathLike[str], device: DeviceLike | None = None) -> Any:
    """What `save` or `torch.save` wrote, or the arrays of a safetensors or `.npz` file by name.

    `path` may also be an index of shards, or a model's folder. Arrays go to `device`, or to the
    default one. Nothing in a file is ever run: a PyTorch file that holds more than tensors and
    plain containers is a ValueError, as is a file that is damaged or of another kind.
    """
    place, path = resolve_device(device), Path(path)
    if path.is_dir():
        path = shards.checkpoint_in(path)
    with _reading(path) as file:
        if identify(file) != "index":
            return _read(file, place)
        places = shards.read_index(file)
    return shards.join(path, places, lambda shard: _load_shard(shard, place))


def _load_shard(path: Path, device: xt.Device) -> Any:
    with _reading(path) as file:
        return _read(file, device)


def _read(file: IO[bytes], device: xt.Device) -> Any:
    match identify(file):
        case "safetensors":
            return safetensors.read(file, device)
        case "zip":
            return archives.read(file, device)
    raise ValueError("it is JSON, where a shard should be")


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        try:
            yield file if file.seekable() else io.BytesIO(file.read())
        except ValueError as error:
            raise ValueError(f"load: cannot read {path}: {error}") from None
