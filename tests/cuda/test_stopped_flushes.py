"""A flush may stop after any group, for Ctrl-C or to pause, and what is left must still be right.

The grouping is that of every device, but only here can a test raise at a group of its choice.
"""

import itertools
import random
from contextlib import suppress

import numpy as np
import pytest
from arrays import read

import xtensor as xt
from xtensor import _native
from xtensor._cuda import backend, groups

ROWS, COLUMNS = 4, 3


def random_program(xp, seed):
    """Fills, copies and updates of rows. Most of its arrays are temporaries."""
    rng = random.Random(seed)
    arrays = [xp.asarray(np.arange(12.0).reshape(ROWS, COLUMNS) + k) for k in (1, 20)]
    kept = []

    def rows(count):
        start = rng.randrange(ROWS - count + 1)
        return rng.choice(arrays[-3:])[start : start + count]

    for _ in range(12):
        count = rng.randint(1, ROWS)
        match rng.randrange(8):
            case 0:
                arrays.append(xp.full((ROWS, COLUMNS), rng.randrange(9) / 2))
            case 1:
                arrays.append(rows(ROWS).copy())
            case 2:
                arrays.append(rows(ROWS) + rows(1))
            case 3:
                rows(count)[...] = rows(count).copy()
            case 4:
                target = rows(count)
                target += rows(1) * 2
            case 5:
                rows(1)[...] = xp.sum(rows(count), axis=0)
            case 6:
                kept.append(rows(count) - rows(1))
            case 7:
                kept.append(xp.sum(rows(count) * 3, axis=0))
    return kept + [x for x in arrays if rng.random() < 0.4]


def a_fill_that_a_later_group_reads_in_part(xp, seed):
    x, buffer = xp.asarray(np.ones((ROWS, COLUMNS))), xp.zeros((ROWS, COLUMNS))
    buffer[0] = xp.sum(x, axis=0)
    return [buffer, xp.sum(buffer[1] + xp.sum(x * buffer[0], axis=0))]


def a_border_that_is_copied_along(xp, seed):
    x = xp.asarray(np.arange(12.0).reshape(ROWS, COLUMNS) ** 2)
    for _ in range(5):
        y = x.copy()
        y[1:-1] = x[:-2] - x[2:] + xp.sum(x)
        x = y
    return [x]


@pytest.mark.parametrize(
    ("program", "seeds"),
    [(a_fill_that_a_later_group_reads_in_part, [0]), (a_border_that_is_copied_along, [0])]
    + [(random_program, range(k, k + 40)) for k in range(0, 160, 40)],
)
def test_the_results_are_right_wherever_it_stops(
    program, seeds, everything_compiled, fresh_plans, monkeypatch
):
    xt.ones(1)
    kernels, countdown = backend.backends[0], 0
    issue = kernels.issue

    def stopping(*given):
        nonlocal countdown
        if (countdown := countdown - 1) == 0:
            raise KeyboardInterrupt
        issue(*given)

    monkeypatch.setattr(groups, "_MOST_WEIGHT", 0)  # which spares compiling
    monkeypatch.setattr(kernels, "issue", stopping)
    for seed in seeds:
        wanted = [x.tolist() for x in program(np, seed)]
        for stop in itertools.count(2):
            with suppress(KeyboardInterrupt), everything_compiled():
                countdown = 0
                found = program(xt, seed)
                countdown = stop
                _native.flush_all()
            stopped, countdown = countdown <= 0, 0
            assert [read(x).tolist() for x in found] == wanted, (seed, stop)
            if not stopped:
                break
