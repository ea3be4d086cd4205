"""Checkpoints in several files, and the folders that Hugging Face's libraries write."""

import errno
import json
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import IO, Any

# Safetensors come first, as many folders have the same weights in both forms.
_PATTERNS = [
    ("*.safetensors", "*.safetensors.index*.json"),
    ("*pytorch_model*.bin", "*.bin.index*.json"),
]
_SHARD = re.compile(r"-\d+-of-\d+\.")


def checkpoint_in(folder: Path) -> Path:
    """The one file of weights, or index of shards, in a folder."""
    for patterns in _PATTERNS:
        names = [path.name for pattern in patterns for path in folder.glob(pattern)]
        names = sorted(name for name in names if not (name[0] == "." or _SHARD.search(name)))
        if len(names) > 1:
            raise ValueError(f"load: {folder} has several checkpoints; name one of {names}")
        if names:
            return folder / names[0]
    message = "The folder has no safetensors file, pytorch_model.bin or index of shards"
    raise FileNotFoundError(errno.ENOENT, message, str(folder))


def read_index(file: IO[bytes]) -> dict[str, str]:
    """The file of each array, as a path within the index's folder."""
    try:
        index = json.load(file)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it seems to be JSON that is cut short or damaged: {error}") from None
    places = index.get("weight_map")
    if not isinstance(places, dict):
        raise ValueError(
            "it is JSON, but has no weight_map as an index of shards does; "
            "load the file with the weights, or their folder"
        )
    for key, name in places.items():
        if not isinstance(name, str) or "\0" in name:
            raise ValueError(f"it is damaged: {key!r} is said to be in {name!r}")
        # Judged by the text, as each file in Hugging Face's cache is a link that leads elsewhere.
        # A Windows path knows both kinds of slash.
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts or not path.parts:
            raise ValueError(f"it names {name!r}, which is outside its folder")
    return places


def join(index: Path, places: dict[str, str], load: Callable[[Path], Any]) -> dict[Any, Any]:
    """The arrays of all shards, in the order of the index."""
    names = dict.fromkeys(places.values())
    for name in names:
        (index.parent / name).stat()  # a missing shard is reported before gigabytes are read
    shards = {name: load(index.parent / name) for name in names}
    state = {}
    for key, name in places.items():
        if not isinstance(shards[name], dict) or key not in shards[name]:
            raise ValueError(f"load: {index} says that {key!r} is in {name}, which lacks it")
        state[key] = shards[name][key]
    # What the index does not list is kept too, as it is by transformers.
    return state | {k: x for shard in shards.values() for k, x in shard.items() if k not in state}
