"""`fuse`: putting off elementwise work, so that it runs in fewer passes over memory."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast, overload

from xtensor import _native

_F = TypeVar("_F", bound=Callable[..., Any])

_MODES = {"": 0, "0": 0, "1": 1, "all": 2}
_REPORTED_LINES = 10

_enabled: ContextVar[bool | None] = ContextVar("xtensor.fuse", default=None)
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_fuse")


class Flushes(NamedTuple):
    file: str
    line: int
    times: int


class FuseReport(NamedTuple):
    groups: int
    compiled: int
    loaded: int
    compile_seconds: float
    flushes: tuple[Flushes, ...]

    def __str__(self) -> str:
        lines = [
            f"{self.groups} groups run; {self.compiled} kernels compiled and {self.loaded} "
            f"loaded from disk, in {self.compile_seconds:.3f} s"
        ]
        lines += [f"{x.times:>8} flushes at {x.file}:{x.line}" for x in self.flushes]
        return "\n".join(lines)


class _Block(_native.Setting):
    """A `with` block or a decorator."""

    def __init__(self, enabled: bool) -> None:
        self._is_enabled = enabled
        begin = partial(_native.begin_fuse_block, enabled)
        super().__init__(_enabled, _earlier, begin, _native.end_fuse_block)

    def __call__(self, function: _F) -> _F:
        if not callable(function):
            raise TypeError(f"fuse: expected a function, not {type(function).__name__}")
        if hasattr(type(function), "_fuse_calls"):  # it must stay what it is, as a module must
            return cast(_F, cast(Any, function)._fuse_calls(self._is_enabled))
        if inspect.iscoroutinefunction(function):

            async def wrapper(*args: Any, **options: Any) -> Any:
                with self:
                    return await function(*args, **options)

        elif inspect.isasyncgenfunction(function):
            raise TypeError("fuse: cannot decorate an async generator; use `with fuse():` in it")
        elif inspect.isgeneratorfunction(function):

            def wrapper(*args: Any, **options: Any) -> Any:  # type: ignore[misc]
                return (yield from _Resumed(function(*args, **options), self))

        else:

            def wrapper(*args: Any, **options: Any) -> Any:  # type: ignore[misc]
                with self:
                    return function(*args, **options)

        return cast(_F, wraps(function)(wrapper))


class _Resumed(Generator[Any, Any, Any]):
    """A generator that is within a block while it runs, but not while it is suspended."""

    def __init__(self, generator: Generator[Any, Any, Any], block: AbstractContextManager[None]):
        self._generator, self._block = generator, block
        self._own: tuple[bool | None, Any] | None = None  # with the blocks that it has left open

    def send(self, value: Any) -> Any:
        return self._resume(self._generator.send, value)

    def throw(self, *error: Any) -> Any:
        return self._resume(self._generator.throw, *error)

    def _resume(self, method: Callable[..., Any], *args: Any) -> Any:
        with self._block:
            outside = _enabled.get(), _earlier.get()
            try:
                _restore(*self._own or outside)
                return method(*args)
            finally:
                self._own = _enabled.get(), _earlier.get()
                _restore(*outside)


def _restore(enabled: bool | None, earlier: Any) -> None:
    _enabled.set(enabled)
    _earlier.set(earlier)


class _Fuse:
    """Run array code in fewer passes over memory, with the same results.

    Use it as a decorator, or as `with fuse():`. It holds for this thread or task, and all work is
    done when the outermost block ends. With `enabled=False`, a block computes each op at once.
    A module of `nn` is given back itself, and its calls are fused from then on.
    """

    __name__ = "fuse"

    @overload
    def __call__(self, function: _F, /, *, enabled: bool = True) -> _F: ...
    @overload
    def __call__(self, /, *, enabled: bool = True) -> _Block: ...
    def __call__(self, function: Any = None, /, *, enabled: bool = True) -> Any:
        block = _Block(bool(enabled))
        return block if function is None else block(function)

    def report(self, *, reset: bool = False) -> FuseReport:
        """What `fuse` has done in this process, since the last call with `reset`.

        It counts the `groups` that were run, and the kernels that were `compiled` or `loaded` from
        disk, in `compile_seconds`. `flushes` has the lines that most often needed a pending value.
        """
        from xtensor._core.kernel_cache import counts

        groups, sites = _native.fuse_counts(reset)
        lines = Counter[tuple[str, int]]()
        for file, line, times in sites:
            lines[file, line] += times
        flushes = (Flushes(*site, times) for site, times in lines.most_common(_REPORTED_LINES))
        found = FuseReport(groups, counts.compiled, counts.loaded, counts.seconds, tuple(flushes))
        if reset:
            counts.compiled, counts.loaded, counts.seconds = 0, 0, 0.0
        return found

    def __reduce__(self) -> str:
        return "fuse"


fuse = _Fuse()

if (_mode := os.environ.get("XTENSOR_FUSE", "")) not in _MODES:
    raise ValueError(f"XTENSOR_FUSE is {_mode!r}, but must be 0, 1 or all")
_native.set_up_fuse(_enabled, __file__[: __file__.rindex("_namespace")])
_native.set_fuse_mode(_MODES[_mode])
