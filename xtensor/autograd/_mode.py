"""Whether operations are being recorded. Each thread and task has its own answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

recording = ContextVar("xtensor.recording", default=True)


@contextmanager
def recording_as(enabled: bool) -> Iterator[None]:
    token = recording.set(enabled)
    try:
        yield
    finally:
        recording.reset(token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Record nothing within a `with` block, or as `@no_grad()` within a function.

    Results are untracked there, and leaves may be written to.
    """
    with recording_as(False):
        yield
