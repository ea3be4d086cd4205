"""`make reference`: writes numpy-names.md, which says how each name of NumPy runs."""

from collections import defaultdict
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy

from xtensor._numpy.calls import NATIVE
from xtensor._numpy.exports import OWN_SUBMODULES
from xtensor._numpy.grids import Subscriptable

PAGE = Path(__file__).with_name("numpy-names.md")
MODULES = "numpy", "numpy.linalg", "numpy.fft", "numpy.random"
KINDS = "native", "runs in NumPy", "NumPy's own"
HEAD = f"""# NumPy's names

How each name of NumPy {numpy.__version__} runs in [`xtensor.numpy`](switching.md).
`make reference` writes this page.

- A **native** one is threaded, fused and differentiable, and runs on a GPU too.
- One that **runs in NumPy** does so on the same memory, and gives Arrays.
- The other classes, constants and submodules are **NumPy's own**.

| Module | Kind | Count | Names |
|---|---|--:|---|
"""


def kind_of(name: str, ours: Any, theirs: Any) -> str:
    if isinstance(ours, ModuleType) or ours is theirs:
        return "NumPy's own"
    is_ours = name in ("errstate", "flatiter", "ndarray", "seterr", "ufunc")
    is_ours |= isinstance(ours, Subscriptable)
    return "native" if is_ours or any(ours is f for f in NATIVE.values()) else "runs in NumPy"


def table() -> str:
    rows = []
    for module in MODULES:
        ours, theirs = import_module(f"xtensor.{module}"), import_module(module)
        found = defaultdict(list)
        for name in sorted(theirs.__all__, key=lambda name: (name.lower(), name)):
            if theirs is not numpy or name not in OWN_SUBMODULES:
                found[kind_of(name, getattr(ours, name), getattr(theirs, name))].append(f"`{name}`")
        rows += [
            f"| `{module}` | {kind} | {len(found[kind])} | {' '.join(found[kind])} |\n"
            for kind in KINDS
            if found[kind]
        ]
    return HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(table())
