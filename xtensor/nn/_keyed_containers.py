"""Modules that hold modules or parameters by name, or parameters by position."""

from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from operator import index as as_index
from typing import Any, Self, TypeAlias, overload

from xtensor._native import Array
from xtensor.nn._module import Module
from xtensor.nn._parameter import Parameter

Items: TypeAlias = "Mapping[str, Any] | Iterable[tuple[str, Any]] | _Table"


def _as_member(owner: Module, value: Any) -> Any:
    """An array of any library becomes a Parameter. Other values stay, as in PyTorch."""
    if isinstance(value, Module):
        raise TypeError(
            f"{type(owner).__name__} holds Parameters, not a {type(value).__name__}; modules go in "
            "a ModuleList or a ModuleDict"
        )
    is_array = hasattr(value, "__dlpack__") and not isinstance(value, Parameter)
    return Parameter(value) if is_array else value


def _listing(members: Mapping[str, Any]) -> str:
    return "\n".join(
        f"({key}): {x.dtype} of shape {x.shape}" if isinstance(x, Array) else f"({key}): {x!r}"
        for key, x in members.items()
    )


class _Table(Module):
    """Items are attributes that are named by their keys, as state dicts have them."""

    def _items(self) -> dict[str, Any]:
        raise NotImplementedError

    def _store(self, items: dict[str, Any]) -> None:
        """Set all of these, or after an error none."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[str]:
        return iter(self._items())

    def __contains__(self, key: object) -> bool:
        return key in self._items()

    def __getitem__(self, key: str) -> Any:
        value = vars(self).get(key)
        return value if isinstance(value, Module | Parameter) else self._items()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def keys(self) -> KeysView[str]:
        """The keys, in the order in which they were first set."""
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        """The values, in the order of the keys."""
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        """Each key with its value."""
        return self._items().items()

    def pop(self, key: str) -> Any:
        """Remove a key, and return its value."""
        value = self[key]
        delattr(self, key)
        return value

    def clear(self) -> None:
        """Remove all items."""
        for key in self:
            self.pop(key)

    def update(self, items: Items, /) -> None:
        """Set items from a mapping or from pairs. A key is a string without dots."""
        given, known = dict(items), self._items()
        for key in given:
            self._require_name(key)
            if key in vars(self) and key not in known:
                raise ValueError(f"{type(self).__name__} already has an attribute {key!r}")
        self._store(given)


class ModuleDict(_Table):
    """A dict whose values count as children of its owner, which those of a plain dict do not."""

    def __init__(self, modules: "Items | None" = None) -> None:
        self.update(() if modules is None else modules)

    def _items(self) -> dict[str, Any]:
        return {key: x for key, x in vars(self).items() if isinstance(x, Module)}

    def _store(self, items: dict[str, Any]) -> None:
        for key, module in items.items():
            if not isinstance(module, Module):
                raise TypeError(f"ModuleDict holds Modules, but {key!r} is {module!r}")
        vars(self).update(items)


class ParameterDict(_Table):
    """A dict whose values count as parameters of its owner. An array is copied into a Parameter.

    As in PyTorch, the keys of a plain dict are sorted, and those of an OrderedDict or of pairs not.
    """

    _keys: tuple[str, ...] = ()

    def __init__(self, parameters: "Items | None" = None) -> None:
        self.update(() if parameters is None else parameters)

    def _items(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in self._keys}

    def _store(self, items: dict[str, Any]) -> None:
        vars(self).update({key: _as_member(self, x) for key, x in items.items()})
        self._keys = tuple(self._items() | items)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, Parameter):
            self._store({name: value})

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._keys = tuple([key for key in self._keys if key != name])

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._items())

    def __or__(self, other: Items) -> "ParameterDict":
        return self.copy().__ior__(other)

    def __ior__(self, other: Items) -> Self:
        self.update(other)
        return self

    def update(self, items: Items, /) -> None:
        """Set items from a mapping or from pairs. A key is a string without dots."""
        # The order decides which parameter gets which state of an optimiser from PyTorch.
        if isinstance(items, Mapping) and not isinstance(items, OrderedDict):
            items = sorted(items.items(), key=lambda item: str(item[0]))
        super().update(items)

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a key, or `default` if it is absent."""
        return self._items().get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        """The value of a key, which is first set to `default` if it is absent."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove the last key, and return it with its value."""
        key, _ = self._items().popitem()
        return key, self.pop(key)

    def copy(self) -> "ParameterDict":
        """A new dict of the same Parameters."""
        return ParameterDict(self)

    def extra_repr(self) -> str:
        return _listing(self._items())


class ParameterList(Module):
    """A list whose items count as parameters of its owner. An array is copied into a Parameter."""

    _size = 0

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.extend(() if values is None else values)

    def _key(self, index: int) -> str:
        if not -self._size <= as_index(index) < self._size:
            raise IndexError(f"ParameterList: index {index} is out of range for {self._size} items")
        return str(as_index(index) % self._size)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(self._size))

    def __contains__(self, value: object) -> bool:
        return any(x is value for x in self)  # `==` would compare elements

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "ParameterList": ...
    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return vars(self)[self._key(index)]
        # What `functional_call` has put in is no Parameter, and must not be copied into one.
        part = ParameterList()
        part._place(list(self)[index])
        return part

    def __setitem__(self, index: int, value: Any) -> None:
        vars(self)[self._key(index)] = _as_member(self, value)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def _place(self, members: list[Any]) -> None:
        vars(self).update({str(k): x for k, x in enumerate(members, self._size)})
        self._size += len(members)

    def append(self, value: Any) -> Self:
        """Add an item at the end."""
        return self.extend([value])

    def extend(self, values: Iterable[Any]) -> Self:
        """Add items at the end."""
        if hasattr(values, "__dlpack__"):
            raise TypeError("ParameterList: needs a list of arrays, not one array")
        self._place([_as_member(self, x) for x in values])
        return self

    def extra_repr(self) -> str:
        return _listing({str(k): x for k, x in enumerate(self)})
