"""Whether operations are being recorded. Each thread and task has its own answer."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

recording = ContextVar("xtensor.recording", default=True)
# What each open no_grad block will restore.
_earlier: ContextVar[tuple[bool, ...]] = ContextVar("xtensor.earlier", default=())


@contextmanager
def recording_as(enabled: bool) -> Iterator[None]:
    token = recording.set(enabled)
    try:
        yield
    finally:
        recording.reset(token)


class no_grad:
    """Record nothing within a `with` block, or as `@no_grad()` within a function or generator.

    Results are untracked there, and leaves may be written to.
    """

    def __enter__(self) -> None:
        _earlier.set((*_earlier.get(), recording.get()))
        recording.set(False)

    def __exit__(self, *error: object) -> None:
        recording.set(_earlier.get()[-1])
        _earlier.set(_earlier.get()[:-1])

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **options: Any) -> Any:
            with self:
                return function(*args, **options)

        # The caller's own mode holds again at each yield.
        def generate(*args: Any, **options: Any) -> Generator[Any, Any, Any]:
            steps = function(*args, **options)
            advance, value = steps.send, None
            while True:
                try:
                    with self:
                        item = advance(value)
                except StopIteration as end:
                    return end.value
                try:
                    advance, value = steps.send, (yield item)
                except BaseException as error:
                    advance, value = steps.throw, error

        return cast(
            _Function, wraps(function)(generate if inspect.isgeneratorfunction(function) else call)
        )
