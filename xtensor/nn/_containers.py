"""Modules that hold a sequence of others."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, overload

from xtensor.nn._checks import integer
from xtensor.nn._module import Module


class _Row(Module):
    """Children are attributes that are named by their positions, as state dicts have them."""

    def _named(self) -> list[tuple[str, Module]]:
        return [item for item in vars(self).items() if isinstance(item[1], Module)]

    def _checked(self, modules: Iterable[Any]) -> list[Module]:
        listed = list(modules)
        for module in listed:
            if not isinstance(module, Module):
                raise TypeError(f"{type(self).__name__} holds Modules, not {module!r}")
        return listed

    def _renumber(self, modules: Iterable[Module]) -> None:
        checked = self._checked(modules)
        for name, _ in self._named():
            delattr(self, name)
        vars(self).update({str(k): module for k, module in enumerate(checked)})

    def __len__(self) -> int:
        return len(self._named())

    def __iter__(self) -> Iterator[Module]:
        return (module for _, module in self._named())

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._named()[index][1]
        chosen = dict(self._named()[index])
        return Sequential(chosen) if isinstance(self, Sequential) else ModuleList(chosen.values())

    def __setitem__(self, index: int, module: Module) -> None:
        (vars(self)[self._named()[index][0]],) = self._checked([module])

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def pop(self, key: int | slice = -1) -> Any:
        """Remove a module or a slice, and return it. All are then named by their new positions."""
        removed = self[key]
        del self[key]
        return removed

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        return self.extend([module])

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        position = len(self)
        for module in self._checked(modules):
            while str(position) in vars(self):  # a slice keeps its names
                position += 1
            vars(self)[str(position)] = module
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before a position. All are then named by their new positions."""
        modules = list(self)
        modules.insert(index, module)
        self._renumber(modules)
        return self


class Sequential(_Row):
    """Modules that are called in turn, each on the result of the last. One dict names them."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        if len(modules) == 1 and isinstance(named := modules[0], Mapping):
            for name, module in zip(named, self._checked(named.values()), strict=True):
                self.add_module(name, module)
        else:
            self.extend(self._checked(modules))

    def __add__(self, other: "Sequential") -> "Sequential":
        return Sequential(*self, *other) if isinstance(other, Sequential) else NotImplemented

    def __mul__(self, count: int) -> "Sequential":
        return Sequential(*list(self) * integer("Sequential", "a factor", count, 1))

    def __rmul__(self, count: int) -> "Sequential":
        return self * count

    def __imul__(self, count: int) -> Self:
        return self.extend(list(self * count)[len(self) :])

    def forward(self, input: Any) -> Any:
        for module in vars(self).values():
            if isinstance(module, Module):
                input = module(input)
        return input


class ModuleList(_Row):
    """A list whose items count as children of its owner, which those of a plain list do not."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])
