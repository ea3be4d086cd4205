"""Runs the programs of scripts/ unchanged, each in a process, and compares what they print."""

import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "scripts"
COMMANDS = {"xtensor": [sys.executable, "-m", "xtensor"], "numpy": [sys.executable]}
# These spend their time on one element after another, and their rows say so.
ELEMENT_LOOPS = ("sequence_alignment", "soil_temperature")
# The scripts print six digits, and a difference in the last bits can move the sixth by one.
TOLERANCE = 1e-5
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Outcome:
    seconds: float  # of the whole process, with its start and its imports
    printed: str
    error: str | None  # how a process that failed ended


@dataclass(frozen=True)
class Script:
    stem: str

    @property
    def name(self) -> str:
        return f"{self.stem} (element loops)" if self.stem in ELEMENT_LOOPS else self.stem

    def run(self, library: str, folder: Path) -> Outcome:
        """Run in `folder`, which also keeps the compiled kernels for the next run."""
        command = [*COMMANDS[library], str(FOLDER / f"{self.stem}.py")]
        variables = os.environ | {"XTENSOR_CACHE_DIR": str(folder)}
        # NumPy was installed with its bytecode. A checkout of xtensor gets it at the first run.
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        last_words = done.stderr.strip().rpartition("\n")[2]
        error = f"ended with status {done.returncode}: {last_words}" if done.returncode else None
        return Outcome(seconds, done.stdout, error)


def scripts() -> Iterator[Script]:
    for path in sorted(FOLDER.glob("*.py")):
        yield Script(path.stem)


def printed_difference(got: str, want: str) -> str | None:
    """The first line that differs. Only numbers that are not whole may, by the tolerance."""
    for line, expected in zip_longest(got.splitlines(), want.splitlines()):
        if line is None or expected is None or not _same_line(line, expected):
            return f"printed {line!r}, not {expected!r}"
    return None


def _same_line(line: str, expected: str) -> bool:
    # Text and numbers take turns in these lists.
    got, want = _NUMBER.split(line), _NUMBER.split(expected)
    return got[::2] == want[::2] and all(map(_same_number, got[1::2], want[1::2]))


def _same_number(got: str, want: str) -> bool:
    if got.lstrip("-").isdigit() and want.lstrip("-").isdigit():
        return got == want
    # An equal value in another spelling, such as 2.0 for 2, is a difference in the text.
    x, y = float(got), float(want)
    return got == want or (x != y and math.isclose(x, y, rel_tol=TOLERANCE))
