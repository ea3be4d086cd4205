"""Which layers differentiate at present. Each thread and task has its own answer."""

import inspect
from collections.abc import Callable, Generator
from contextvars import ContextVar
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast

from xtensor._native import Setting, next_layer_number

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The layers with lower numbers record nothing. So a transform that starts under `no_grad` works.
muted = ContextVar("xtensor.muted", default=0)
# What each open block will restore.
_earlier: ContextVar[Any] = ContextVar("xtensor.earlier_muted")
NOT_RECORDING = Setting(muted, _earlier, next_layer_number)
RECORDING = Setting(muted, _earlier, int)


class _Decorating(Setting):
    """A `with` block, or a decorator of functions and generators."""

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


class _Mode(_Decorating):
    _muting: ClassVar[Callable[[], int]]

    def __new__(cls) -> Self:
        self = super().__new__(cls)
        self.__init__()  # type: ignore[misc]  # unpickling does not call it
        return self

    def __init__(self) -> None:
        super().__init__(muted, _earlier, type(self)._muting)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class no_grad(_Mode):
    """Record nothing within a `with` block, or as `@no_grad()` within a function or generator.

    Results are untracked there, and leaves may be written to.
    """

    _muting = next_layer_number


class enable_grad(_Mode):
    """Record again within `no_grad`, as an optimiser must when it calls a closure."""

    _muting = int
