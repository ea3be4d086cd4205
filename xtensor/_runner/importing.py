"""Imports the program's own files rewritten, and installed libraries as they are."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from xtensor import _native
from xtensor._namespace.array.methods import add_members
from xtensor._numpy import callers
from xtensor._numpy.calls import numpy_can_read
from xtensor._runner.rewriting import rewritten

# Classes whose operators would take an Array for a list, or keep it as their data.
_OPERANDS = {"pandas": ("DataFrame", "Index", "Series"), "xarray": ("DataArray", "Dataset")}
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor"
_OPERATORS = [f"__{form}{name}__" for name in _ARITHMETIC.split() for form in ("", "i")]
_OPERATORS += [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]


class Loader(SourceFileLoader):
    """It neither reads nor writes cached bytecode, which plain Python would take for its own."""

    def get_code(self, fullname: str) -> CodeType:
        return rewritten(self.get_data(self.path), self.path)


class _LibraryLoader(SourceFileLoader):
    """Operators are not rewritten, as that would slow all arithmetic. So these classes' are."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for cls in map(vars(module).__getitem__, _OPERANDS[module.__name__]):
            for name in filter(partial(hasattr, cls), _OPERATORS):
                setattr(cls, name, _native.adopting(getattr(cls, name), None))


class _Finder:
    def __init__(self, is_own: Callable[[str], bool], loader: type[Loader]) -> None:
        self._is_own, self._loader = is_own, loader

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == "xtensor":
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (other.find_spec(name, path, target) for other in others)
        spec = next(filter(None, specs), None)
        if spec and type(spec.loader) is SourceFileLoader:
            if self._is_own(spec.loader.path):
                spec.loader = self._loader(name, spec.loader.path)
            elif name in _OPERANDS:
                spec.loader = _LibraryLoader(name, spec.loader.path)
        return spec


def _is_not_installed(path: str) -> bool:
    return not callers.is_installed(path)


def install(
    is_own: Callable[[str], bool] = _is_not_installed, loader: type[Loader] = Loader
) -> None:
    """From now on, files for whose paths `is_own` holds are rewritten when they are imported."""
    if callers.libraries.runner_is_on:
        return
    callers.libraries.runner_is_on = True
    import_module("xtensor.numpy")
    _native.start_runner()
    callers.libraries.clear()
    sys.meta_path.insert(0, _Finder(is_own, loader))
    as_xtensors = _native.Array.__reduce_ex__

    def reduce(self: _native.Array, protocol: int, /) -> Any:
        """What the program stores or sends must open without xtensor, as it did before."""
        if type(self) is not _native.Array or not numpy_can_read(self):
            return as_xtensors(self, protocol)
        return _native.for_numpy(self).__reduce_ex__(protocol)

    add_members({"__reduce_ex__": reduce})
