"""Compiled kernels on disk. Processes may share the folder, and a damaged entry is rebuilt."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("XTENSOR_CACHE_DIR") or Path(base, "xtensor"))


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, which `key` must determine."""
    path = cache_folder() / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        entry = path.read_bytes()
        if hashlib.sha256(entry[_DIGEST_BYTES:]).digest() == entry[:_DIGEST_BYTES]:
            return entry[_DIGEST_BYTES:]
    binary = build()
    # A folder that cannot be written costs only the time to compile again.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "entry")
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            draft.replace(path)
    return binary
