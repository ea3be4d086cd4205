"""Selecting and writing by position, diagonals and triangles, and functions along axes."""

import numpy as np

from numpy_cases import Case, bools, floats, integers

CASES = [
    Case("take", floats(2, 3), 4),
    Case("take", floats(2, 3), [[0, -1], [1, 1]], 1),
    Case("take", floats(3), [1.0, True]),
    Case("take", floats(3), []),
    Case("take", floats(), [0, 0], 0),
    *[Case("take", floats(4), integers(5), None, floats(5), mode) for mode in ("wrap", "clip")],
    Case("take_along_axis", floats(2, 4), integers(2, 3, low=-4, high=4)),
    Case("take_along_axis", floats(2, 4), integers(3, 1, low=0, high=2), 0),
    Case("take_along_axis", floats(2, 4), integers(3, low=0, high=8), None),
    Case("put", floats(2, 3), [0, -1, 2], floats(2)),
    Case("put", floats(2, 3).T, [1, -2], floats(4)),
    *[Case("put", integers(4), [-6, 9], [1.5, 2], mode) for mode in ("wrap", "clip")],
    Case("put", floats(2), [0], []),
    Case("put_along_axis", floats(2, 3), np.array([[0], [-1]]), floats(2, 1), 1),
    Case("put_along_axis", floats(2, 3), np.array([[1]]), 7, 0),
    Case("put_along_axis", floats(2, 3), np.array([4, 1]), floats(2), None),
    *[
        Case(name, floats(3, 4).T, bools(4, 3), values)
        for name in ("putmask", "place")
        for values in (2, floats(5), floats(4, 3))
    ],
    Case("putmask", integers(4), [0, 2, 0, 1], [7, 8]),
    Case("compress", [0, 2], floats(3, 2), 0),
    Case("compress", bools(6), floats(3, 2)),
    Case("compress", [True, False, True], floats(4), out=floats(2)),
    Case("extract", integers(2, 3, low=0, high=2), floats(3, 2)),
    *[Case(name, bools(2, 3, 4)) for name in ("nonzero", "flatnonzero", "argwhere")],
    *[Case("argwhere", value) for value in (0, 1, [0.0, np.nan])],
    Case("unravel_index", 17, (2, 3, 4)),
    Case("unravel_index", integers(2, 2, low=0, dtype="u1"), (3, 4), "F"),
    Case("unravel_index", 0, ()),
    Case("ravel_multi_index", (1, 2), (3, 4)),
    Case("ravel_multi_index", integers(2, 5, low=0, high=3), (3, 4), order="F"),
    Case("ravel_multi_index", (integers(3), integers(2, 1)), (3, 4), ("clip", "wrap")),
    Case("apply_along_axis", lambda line: line[0] * line[-1], 1, floats(2, 3, 2)),
    Case("apply_along_axis", lambda line, n: line[:n, None] * line, 0, floats(3, 2), 2),
    Case("apply_along_axis", len, 0, integers(3)),
    Case("apply_over_axes", lambda x, axis: x.sum(axis), floats(2, 3, 4), [0, -1]),
    *[Case("diag", x, k) for x in (floats(3), floats(3, 4)) for k in (0, -1, 5)],
    Case("diagflat", floats(2, 2), 1),
    Case("diagonal", floats(3, 4)),
    Case("diagonal", floats(3, 2, 4), 1, -1, 0),
    Case("trace", floats(3, 4)),
    Case("trace", bools(3, 3, 2), -1),
    Case("trace", integers(2, 3, 3), 0, 1, 2, "f4"),
    Case("trace", floats(3, 3, 2), out=floats(2)),
    *[Case(name, floats(2, 3, 4), k) for name in ("tril", "triu") for k in (-7, -1, 0, 2)],
    *[Case(name, integers(3, dtype="u1")) for name in ("tril", "triu")],
    Case("fill_diagonal", floats(3, 4), floats(2)),
    Case("fill_diagonal", integers(2, 2, 2), 2.5),
    *[Case("fill_diagonal", floats(rows, 2), floats(3), True) for rows in (1, 2, 3, 4, 6, 8)],
    Case("diag_indices", 2, 3),
    Case("diag_indices_from", integers(3, 3)),
    *[Case(name, 3, 1, 4) for name in ("tril_indices", "triu_indices")],
    *[Case(name, integers(4, 3), -1) for name in ("tril_indices_from", "triu_indices_from")],
]
