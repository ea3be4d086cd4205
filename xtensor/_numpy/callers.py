"""Whose code is running: a program that was written for NumPy, or a library that it uses."""

import os
import sys
import sysconfig
from functools import cache, partial
from typing import Any

# The global by which the core knows a module that the runner has rewritten.
MARK = "__xtensor_callee__"
# Of the standard library, those that store, send or time what they are given.
_NEED_NUMPY = frozenset({"csv", "ctypes", "json", "sqlite3", "timeit"})


def follows_numpy(names: dict[str, Any]) -> bool:
    """Whether these are the globals of a module that uses xtensor.numpy."""
    if MARK in names:
        return True
    module = sys.modules.get("xtensor.numpy")
    if module is None or is_xtensors(names):
        return False
    starred = names.get("ndarray", names) is vars(module).get("ndarray")
    return starred or any(value is module for value in list(names.values()))


def is_xtensors(names: dict[str, Any]) -> bool:
    return str(names.get("__name__")).startswith("xtensor.")


def caller_follows_numpy() -> bool:
    """Whether the code that called xtensor expects NumPy's ways, as all does under the runner."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("xtensor._numpy."):
        frame = frame.f_back
    names = frame.f_globals
    return not is_xtensors(names) if libraries.runner_is_on else follows_numpy(names)


@cache
def _standard_library() -> str:
    return os.path.join(sysconfig.get_path("stdlib"), "")


def is_installed(path: str) -> bool:
    """Whether this file belongs to Python or to an installed package."""
    folders = set(path.split(os.sep))
    is_package = not folders.isdisjoint(("site-packages", "dist-packages"))
    return is_package or path.startswith(_standard_library())


class Libraries(dict[str, bool]):
    """By a module's name, whether it must be given NumPy's arrays and not Arrays."""

    # Under the runner, also a file of the program's own that it has left as it is.
    runner_is_on = False

    def __missing__(self, name: str) -> bool:
        package = name.partition(".")[0]
        names = getattr(sys.modules.get(name), "__dict__", {})
        if package == "xtensor" or follows_numpy(names):
            found = False
        elif package in sys.stdlib_module_names:
            found = package.lstrip("_") in _NEED_NUMPY
        else:
            found = self.runner_is_on or is_installed(names.get("__file__") or "")
        self[name] = found
        return found


libraries = Libraries()


def owner_of(function: Any) -> Any:
    """The name of the module whose function a callable object stands for."""
    while isinstance(function, partial):
        function = function.func
    return getattr(getattr(function, "__objclass__", function), "__module__", None)
