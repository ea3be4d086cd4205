"""A state machine that writes a random program, which must do the same with and without `fuse`.

Lines are tried eagerly as they are written. The fused run comes at the end and is not looked at on
the way, since a look would flush its work.
"""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from random import Random

import numpy as np
from arrays import identical, is_floating, make, quiet, read, real_dtype, sample, threads
from fusing import OFF, fuse_mode
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from program_writer import Statements

import xtensor as xt
from xtensor import _native, autograd

TINY = [
    (5, 7),
    (40,),
    (4, 20),
    (3, 4, 5),
    (3, 5, 18),
    (70, 3),
    (9, 9),
    (6,),
    (2, 1, 3, 4),
    (),
    (0, 3),
]
TILED = [(191, 191), (40_001,), (12_000, 5), (5, 12_000), (34, 35, 37), (300, 170)]
# Too large for a core's own caches.
BANDED = [(900, 500), (70, 80, 90), (500_000,)]

_SEED = os.environ.get("XTENSOR_TEST_SEED", "0")
_VARIABLE = re.compile(r"v\d|[cdmnw]")
_kept_sample = lru_cache(32)(sample)


@dataclass(eq=False)
class Described:
    form: tuple
    values: np.ndarray

    def __eq__(self, other):
        if not isinstance(other, Described) or self.form != other.form:
            return False
        with quiet():
            a, b = self.values.ravel(), other.values.ravel()
            return a.tobytes() == b.tobytes() or bool(identical(a, b).all())

    def __repr__(self):
        return f"{self.form} {self.values.ravel()[:3].tolist()}..."


def describe(x):
    """All that a program can tell of an array, but for which NaNs it has."""
    if not isinstance(x, xt.Array):
        return Described((x.dtype, x.shape, x.strides), x.copy())
    form = x.dtype, x.shape, x.strides, _native.is_scalar(x), _native.is_readonly(x)
    return Described((*form, x.requires_grad), read(x.detach()))


def _new_variables():
    return {
        "np": np,
        "xt": xt,
        "autograd": autograd,
        "ops": _native.ops,
        "reductions": _native.reductions,
        "make": make,
        "describe": describe,
        "sample": lambda *args: _kept_sample(*args).copy(),
        "one_nan": lambda x: xt.where(xt.isnan(x), xt.nan, x),
        "rng": xt.random.Generator(0),
        "seen": [],
    }


def _execute(line, variables):
    """The type and the text of what a line raises, or None."""
    try:
        with quiet():
            exec(line, variables)
    except Exception as error:
        return type(error), str(error)
    return None


def outcome(lines, mode):
    """What a program raises, what it sees on the way, and what it leaves."""
    variables = _new_variables()
    with fuse_mode(mode):
        found = {f"line {k}": _execute(line, variables) for k, line in enumerate(lines)}
        found["seen"] = [describe(x) if isinstance(x, xt.Array) else x for x in variables["seen"]]
        if "w" in variables and variables["w"].grad is not None:
            found["w.grad"] = describe(variables["w"].grad)
        return found | {k: describe(x) for k, x in variables.items() if _VARIABLE.fullmatch(k)}


def differences(lines, mode):
    eager, fused = outcome(lines, OFF), outcome(lines, mode)
    return {
        name: (eager.get(name), fused.get(name))
        for name in eager | fused
        if eager.get(name) != fused.get(name)
    }


def assert_same_outcome(lines, mode):
    """A failure shows the program without the lines that it does not need."""
    if not (found := differences(lines, mode)):
        return
    for k in reversed(range(len(lines))):
        if still := differences(fewer := lines[:k] + lines[k + 1 :], mode):
            lines, found = fewer, still
    raise AssertionError("\n".join([f"in mode {mode}:", *lines, f"eager and fused: {found}"]))


def _memory_of(x):
    offset, nbytes = _native.storage_extent(x)
    return x.data_ptr + offset, x.data_ptr + offset + nbytes


def _shows_a_nans_bits(arrays):
    """Whether some memory holds a NaN, and is also seen as another dtype."""
    for a, b in combinations(arrays, 2):
        if real_dtype(a.dtype) == real_dtype(b.dtype):
            continue
        (a_start, a_end), (b_start, b_end) = _memory_of(a), _memory_of(b)
        floats = [x for x in (a, b) if is_floating(x.dtype)]
        if a_start < b_end and b_start < a_end and any(xt.any(xt.isnan(x)) for x in floats):
            return True
    return False


class Programs(RuleBasedStateMachine):
    """Hypothesis chooses the kinds of lines, and a seed of their own their details.

    It would draw one seed for several programs in a row, so the seed counts those that `passed`.
    """

    def __init__(self, shapes, mode, favourite, passed):
        super().__init__()
        self.mode, self.passed, self.favourite = mode, passed, None
        self.lines, self.variables = [], _new_variables()
        self.arrays = {}  # all that were ever bound, by id
        random = Random(f"{_SEED} {shapes} {mode} {len(passed)}")
        self.write = Statements(random, self.variables, random.choice(shapes))
        for _ in range(3):
            self.add(self.write.new_input)
        self.favourite = favourite and getattr(self.write, favourite)

    def add(self, write, may_raise=0.05):
        """Most lines that raise are replaced by another try."""
        if self.favourite and self.write.chance(0.5):
            write = self.favourite
        for _ in range(4):
            line = write()
            with fuse_mode(OFF):
                if _execute(line, self.variables) and not self.write.chance(may_raise):
                    continue
                self.note_arrays()
                if any(".view(" in x for x in [*self.lines, line]) and self.is_unspecified():
                    continue
            self.lines.append(line)
            return

    def is_unspecified(self):
        """If so, the last line is undone."""
        if not _shows_a_nans_bits(self.arrays.values()):
            return False
        self.arrays.clear()
        self.variables.clear()
        self.variables |= _new_variables()
        for line in self.lines:
            _execute(line, self.variables)
            self.note_arrays()
        return True

    def note_arrays(self):
        self.arrays |= {id(x): x for x in self.variables.values() if type(x) is xt.Array}

    @rule()
    def compute(self):
        write = self.write
        kinds = [write.new_value] * 4 + [write.new_filled, write.new_reduction, write.new_input]
        kinds.append(write.like_reductions)
        self.add(write.choice(kinds))

    @rule()
    def view(self):
        self.add(self.write.new_view)

    @rule()
    def store(self):
        self.add(self.write.store)

    @rule()
    def update(self):
        self.add(self.write.update)

    @rule()
    def sweep(self):
        self.add(self.write.stencil)

    @rule()
    def mask(self):
        self.add(self.write.new_mask if self.write.chance(0.3) else self.write.masked)
        self.add(self.write.masked)

    @rule()
    def exchange(self):
        self.add(self.write.exchange)

    @rule()
    def differentiate(self):
        self.add(self.write.gradient)

    @rule()
    def interrupt(self):
        write = self.write
        kind = write.choice([write.immediate, write.deletion, write.draw, write.mistake])
        self.add(kind, may_raise=1 if kind == write.mistake else 0.05)

    def teardown(self):
        self.variables.clear()
        self.arrays.clear()
        assert_same_outcome(self.lines, self.mode)
        self.passed.append(len(self.lines))


def check_programs(shapes, mode, examples, favourite=None):
    """Half the lines are of the `favourite` kind, if that names a method of `Statements`."""
    options = settings(
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        max_examples=max(1, round(examples)),
        stateful_step_count=20,
        phases=[Phase.generate],  # dropping lines is much quicker than shrinking
    )
    passed = []
    with threads(3):
        run_state_machine_as_test(
            lambda: Programs(shapes, mode, favourite, passed), settings=options
        )
    assert passed
