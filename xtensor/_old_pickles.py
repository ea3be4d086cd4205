"""Migration of pickles from release 0.1.0, which name private modules that have since moved.

Unpickling imports such a module. It gets an empty one that looks each name up in its present home.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# The present home of the names in each old module.
_HOMES = {
    f"xtensor._namespace.{old}": home
    for home, modules in {
        "xtensor": """aliases assembly closeness conversion covariance creation data_types einsum
            elementwise export extrema forwarding indexing manipulation memory methods missing polar
            printing products quantiles scatter searching sets settings shorthands sorting
            statistics strides tracking utility""",
        "xtensor.fft": "fourier",
        "xtensor.lib.stride_tricks": "windows",
        "xtensor.linalg": "factorisations linear_algebra",
        "xtensor.random": "generator random",
        "xtensor.special": "special",
        "xtensor._namespace.common.float64": "float64",
        "xtensor._namespace.standard.inspection": "inspection",
    }.items()
    for old in modules.split()
} | {f"xtensor.autograd.{old}": "xtensor.autograd" for old in ("_transforms", "_variables")}


class _Finder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in _HOMES:
            return None
        return ModuleSpec(name, self, loader_state=_HOMES[name])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module, home = ModuleType(spec.name), import_module(spec.loader_state)
        names = getattr(home, "__all__", vars(home))

        def find(name: str) -> object:
            if name not in names:
                raise AttributeError(f"module {spec.name!r} has no attribute {name!r}")
            return getattr(home, name)

        vars(module)["__getattr__"] = find
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass


def install() -> None:
    sys.meta_path.append(_Finder())
