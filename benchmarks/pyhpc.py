"""The programs of dionhaefner/pyhpc-benchmarks, run from a checkout of that repository."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from benchmarks.compiled.program import Kernel
from benchmarks.libraries import COMPILERS

VARIABLE = "PYHPC_BENCHMARKS"
LEFT_OUT = f"pyhpc is left out: set {VARIABLE} to a checkout of dionhaefner/pyhpc-benchmarks"
SIZE = 2**20


@dataclass(frozen=True)
class OceanProgram:
    """A folder of the checkout, which has a file for each library."""

    folder: Path
    prefix: str  # of the names of those files
    writes: Sequence[int] = ()  # positions of the inputs that are overwritten

    @property
    def name(self) -> str:
        return self.folder.name

    def generate(self) -> list[np.ndarray]:
        return list(self._load("__init__").generate_inputs(SIZE))

    def version(self, library: str, xp: ModuleType) -> Kernel:
        """The repository's own version for a compiler, and for the others its NumPy source."""
        if library in COMPILERS:
            return self._load(f"{self.prefix}_{library}").run
        module = self._load(f"{self.prefix}_numpy")
        module.np = import_module("xtensor.numpy") if library == "xtensor" else xp
        return module.run

    def _load(self, stem: str) -> ModuleType:
        # An import would not do: the checkout's package is called `benchmarks` too.
        path = self.folder / f"{stem}.py"
        name = f"pyhpc_{self.name}_{stem}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module


def is_named() -> bool:
    return bool(os.environ.get(VARIABLE))


def pyhpc() -> Iterator[OceanProgram]:
    root = Path(os.environ[VARIABLE]).resolve() / "benchmarks"
    for program in (
        OceanProgram(root / "equation_of_state", "eos"),
        OceanProgram(root / "isoneutral_mixing", "isoneutral", range(16, 23)),
        OceanProgram(root / "turbulent_kinetic_energy", "tke", (19, 20)),
    ):
        if not program.folder.is_dir():
            sys.exit(
                f"{VARIABLE} names no checkout of pyhpc-benchmarks: {program.folder} is missing"
            )
        yield program
