"""The names of a public module that are not native: each stands for NumPy's own."""

from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

from xtensor._numpy.calls import in_numpy


def _running_in_numpy(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(theirs)
    def call(*args: Any, **options: Any) -> Any:
        return in_numpy(theirs, args, options)

    return call


def resolver(members: dict[str, Any], source: ModuleType) -> Callable[[str], Any]:
    def resolve(name: str) -> Any:
        if name in ("__path__", "__file__"):
            raise AttributeError(name)
        value = getattr(source, name)
        if callable(value) and not isinstance(value, type):
            value = _running_in_numpy(value)
        members[name] = value
        return value

    return resolve
