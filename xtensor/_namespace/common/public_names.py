"""A pickle refers to a function or class by its module, so that must be one that never moves."""

import sys
from types import FunctionType
from typing import Any


def publish(*modules: str) -> None:
    """Make each module the home of what it exports. The first to export something keeps it."""
    for module in modules:
        members = vars(sys.modules[module])
        for name in members["__all__"]:
            value = members.get(name)
            if isinstance(value, FunctionType | type) and _is_private(value):
                value.__module__ = module
            if isinstance(value, type) and value.__module__ == module:
                _publish_methods(value)


def _publish_methods(cls: type) -> None:
    # Those of a private base have no other public name.
    for owner in [cls, *(base for base in cls.__mro__ if base.__name__.startswith("_"))]:
        for name, member in vars(owner).items():
            method: Any = member.__func__ if isinstance(member, staticmethod) else member
            is_method = isinstance(method, FunctionType) and getattr(cls, name) is method
            if is_method and _is_private(method):
                method.__module__, method.__qualname__ = cls.__module__, f"{cls.__name__}.{name}"


def _is_private(value: FunctionType | type) -> bool:
    return value.__module__.startswith("xtensor.") and "._" in value.__module__
