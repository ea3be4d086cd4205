"""Joining, cutting, inserting, deleting and padding."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

MODES = "constant edge linear_ramp maximum mean median minimum reflect symmetric wrap"

CASES = [
    Case("concatenate", [floats(2, 3), integers(1, 3)]),
    Case("concatenate", (floats(3, 2).T, floats(4, 2).T), -1),
    Case("concatenate", floats(2, 3, 2), 1),
    Case("concatenate", [floats(2, 2, dtype="f4"), 1.5], None),
    Case("concatenate", [floats(2), [1, 2]], 0, floats(4)),
    Case("concat", [floats(2, dtype="f4"), bools(2)], dtype="i2", casting="unsafe"),
    Case("stack", [floats(2, 3), floats(2, 3)], -1),
    Case("stack", [1, floats()], out=floats(2)),
    Case("stack", [integers(2), integers(2)], dtype="f4"),
    Case("unstack", floats(2, 3), axis=1),
    Case("unstack", floats(2)),
    *[Case(name, [floats(), 2]) for name in ("hstack", "vstack", "dstack", "column_stack")],
    *[Case(name, floats(2, 3)) for name in ("hstack", "vstack", "dstack", "column_stack")],
    *[Case(name, [floats(2, 2), bools(2, 2)]) for name in ("hstack", "vstack", "dstack")],
    Case("column_stack", (floats(2), floats(2, 3))),
    Case("vstack", [integers(2), [1, 2]], dtype="i1"),
    Case("block", [[floats(2, 2), floats(2, 1)], [floats(2), 1]]),
    Case("block", [[[floats(2)]], [[integers(2)]]]),
    Case("block", floats(2)),
    Case("append", floats(2, 2), 1),
    Case("append", floats(2, dtype="f4"), 1.5),
    Case("append", floats(2, 2), [[1], [2]], 1),
    Case("split", floats(6), 2.0),
    Case("split", floats(2, 6), np.array([1, 4, 9]), 1),
    Case("array_split", floats(7), 3),
    *[Case(name, floats(2, 4, 2), 2) for name in ("hsplit", "vsplit", "dsplit")],
    Case("hsplit", floats(4), [1]),
    *[
        Case("delete", floats(3, 5), obj, 1)
        for obj in (1, -1, np.s_[1:3], np.s_[::-2], np.s_[3:1], [], integers(2, 2, low=-5, high=5))
    ],
    Case("delete", floats(2, 3), bools(6)),
    Case("delete", floats(3, 4).T, [0, 2], 0),
    *[Case("insert", floats(3, 3), obj, floats(3), 1) for obj in (1, [1], np.s_[:], [2, -1, 2])],
    Case("insert", floats(2, 2), integers(low=0, high=4), floats(2)),
    Case("insert", integers(4), np.array([True, False, True, False]), 2.5),
    Case("insert", floats(2), [], []),
    Case("trim_zeros", np.array([0, 0, 1, 0, 2, 0])),
    Case("trim_zeros", [0, 1, 0], "f"),
    Case("trim_zeros", np.pad(integers(2, 2, low=1), 1), "b", -1),
    Case("trim_zeros", np.zeros((2, 2), int)),
    *[Case("pad", floats(3, 4), ((1, 7), (9, 0)), mode) for mode in MODES.split()],
    *[Case("pad", integers(4, 1), 2, mode) for mode in MODES.split()],
    *[
        Case("pad", floats(3, 2), (8, 3), mode, reflect_type="odd")
        for mode in ("reflect", "symmetric")
    ],
    Case("pad", floats(2, 2), 1, constant_values=floats(2, 2)),
    Case("pad", integers(2), (1, 2), constant_values=2.7),
    Case("pad", complexes(2, 2), 2, "linear_ramp", end_values=(1, floats())),
    Case("pad", floats(4, 3), np.array([1, 2]), "mean", stat_length=((1, 2), (9, 2))),
    Case("pad", complexes(3), 1, "median"),
    Case("pad", floats(0, 2), ((0, 0), (1, 1)), "maximum"),
    Case("pad", floats(2), 1, "empty").seen_through(lambda x: x[1:-1]),
]
