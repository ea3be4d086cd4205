"""Compiled kernels on disk. Processes may share the folder, and a damaged entry is rebuilt."""

import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_DIGEST_BYTES = 32


@dataclass
class Counts:
    """Of the kernels that this process has asked for, on any device."""

    compiled: int = 0
    loaded: int = 0
    seconds: float = 0.0


counts = Counts()


@contextmanager
def timed() -> Iterator[None]:
    """Count the time of a block as spent on compiling."""
    start = time.perf_counter()
    yield
    counts.seconds += time.perf_counter() - start


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("XTENSOR_CACHE_DIR") or Path(base, "xtensor"))


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, which `key` must determine."""
    path = cache_folder() / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        entry = path.read_bytes()
        if hashlib.sha256(entry[_DIGEST_BYTES:]).digest() == entry[:_DIGEST_BYTES]:
            counts.loaded += 1
            return entry[_DIGEST_BYTES:]
    binary = build()
    counts.compiled += 1
    # A folder that cannot be written costs only the time to compile again.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "entry")
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            draft.replace(path)
    return binary
