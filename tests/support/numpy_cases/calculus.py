"""Differences, integrals and interpolation."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

KNOTS = np.array([-1.5, -1, 0.25, 0.5, 1.75])
EDGES = np.array([-np.inf, -1.5, -1, 0, 0.25, 0.4, 0.5, 1, 1.75, np.inf, np.nan])

CASES = [
    Case("diff", floats(5)),
    Case("diff", bools(5)),
    Case("diff", floats(4, 3), 2, 0),
    Case("diff", floats(3), 0, prepend=1),
    Case("diff", integers(2, 3, dtype=np.uint8), prepend=0, append=[[1.5], [2]]),
    Case("ediff1d", floats(2, 3)),
    Case("ediff1d", floats(3), floats(2, 1), 0),
    Case("ediff1d", integers(0, dtype=np.int16), to_begin=[1, 2]),
    Case("trapezoid", floats(5)),
    Case("trapezoid", integers(3, 4), dx=0.5, axis=0),
    Case("trapezoid", floats(3, 4, dtype=np.float32), None, 2),
    Case("trapezoid", floats(5, 2), KNOTS, axis=0),
    Case("trapezoid", complexes(2, 4), floats(2, 4)),
    Case("trapezoid", [1, 2, 3], [4, 6, 8]),
    Case("gradient", floats(5)),
    Case("gradient", integers(3, 4, dtype=np.uint8), 2),
    Case("gradient", floats(3, 4, dtype=np.float32).T, 0.5, 3, edge_order=2),
    Case("gradient", complexes(5, 3), KNOTS, floats()),
    Case("gradient", floats(2, 5, 3), KNOTS, axis=1, edge_order=2),
    Case("gradient", floats(4), np.arange(4.0)),
    Case("gradient", [1, np.nan, 4, 7], [0, 2, 4, 6]),
    Case("gradient", floats(3, 2, 3), axis=(2, 0)),
    Case("interp", floats(2, 9), KNOTS, floats(5)),
    Case("interp", floats(9), KNOTS, complexes(5), 1j, floats()),
    Case("interp", 2.5, [1, 2, 3], [3, 2, 0]),
    Case("interp", floats(4), [0.5], floats(1), left=3),
    Case("interp", floats(9, high=9), floats(4), floats(4), period=-1.5),
    Case("interp", floats(0), KNOTS, floats(5)),
    # Many points, in any order and ascending.
    Case("interp", floats(3000), KNOTS, floats(5), right=0),
    Case("interp", np.linspace(-2, 2, 3000), KNOTS, floats(5)),
    *(
        Case("interp", x, xp, fp).without_gradient()
        for x in (EDGES, np.repeat(EDGES[:-1], 300), np.tile(EDGES, 300))
        for xp, fp in [
            (KNOTS, floats(5)),
            (KNOTS, [np.inf, np.inf, 1, np.nan, 2]),
            ([-1, -1, 0.5, 0.5, 1, 1], floats(6)),
            ([-np.inf, 0, np.inf], [1, 2, 2]),
        ]
    ),
]
