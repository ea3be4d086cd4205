"""The names of a public module that are not native. Each stands for NumPy's own."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._numpy.callers import libraries
from xtensor._numpy.calls import in_numpy

_PACKAGE = "xtensor.numpy"
_LOOK_AT_THEIR_CALLER = "bmat", "info", "test"
OWN_SUBMODULES = "fft", "linalg", "random", "testing"


def running_in_numpy(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(theirs, updated=())
    def call(*args: Any, **options: Any) -> Any:
        return _native.for_caller(in_numpy(theirs, args, options))

    if not isinstance(theirs, BuiltinFunctionType):
        return call
    call.__module__ = _PACKAGE
    return _native.in_front_of(call, None, None, True)


def complete(
    name: str, source: ModuleType, stand_in: Callable[[Any], Any] = running_in_numpy
) -> Callable[[str], Any]:
    """Give the module `name` all the names of NumPy's `source`, through the `__getattr__` returned.

    `stand_in` makes one of a function. Classes, constants and submodules are NumPy's as they are.
    """
    members = vars(sys.modules[name])

    def publish(key: str, value: Any) -> None:
        is_ours = isinstance(value, FunctionType) and value is not getattr(source, key)
        if is_ours and value.__name__ == key:
            value.__module__ = name  # where pickle looks for it
        members[key] = value

    def resolve(key: str) -> Any:
        if key in ("__path__", "__wrapped__"):
            raise AttributeError(f"module {name!r} has no attribute {key!r}")
        if name == _PACKAGE and key in OWN_SUBMODULES:
            return import_module(f"{name}.{key}")
        value = getattr(source, key)
        # `nditer` writes only to NumPy's own arrays, which the runner gives it anyway.
        is_iterator = value is np.nditer and not libraries.runner_is_on
        is_function = callable(value) and (not isinstance(value, type) or is_iterator)
        is_kept = key.startswith("_") or key in _LOOK_AT_THEIR_CALLER
        publish(key, stand_in(value) if is_function and not is_kept else value)
        return members[key]

    for key in source.__all__:
        if key in members and getattr(members[key], "__module__", "").startswith("xtensor._"):
            publish(key, members[key])
    members["__all__"] = source.__all__
    members["__dir__"] = lambda: dir(source)
    return resolve


class SubmoduleFinder:
    """Makes `import xtensor.numpy.ma`, and so on, give NumPy's module."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        inner = name.removeprefix(f"{_PACKAGE}.")
        if inner == name or inner in OWN_SUBMODULES or not find_spec(f"numpy.{inner}"):
            return None
        return ModuleSpec(name, self, loader_state=f"numpy.{inner}")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
