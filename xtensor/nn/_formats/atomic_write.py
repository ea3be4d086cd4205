"""Replacing a file whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_special(path: Path) -> bool:
    """Whether something is there that must not be replaced, such as a pipe or a device."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is all on the disk."""
    path = Path(os.path.realpath(path))
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = None
    # A rename asks only for the right to write to the folder. `access` always says yes to root,
    # whose read-only checkpoints deserve the same protection.
    if mode is not None and not (mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only")
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    draft.touch(exist_ok=False)
    try:
        mode = mode or draft.stat().st_mode
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)  # safetensors leaves a file that only its owner can read
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
