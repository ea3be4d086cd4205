"""New arrays, ranges and grids."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers


def shape_and_dtype(x):
    return x.shape, x.dtype.name


CASES = [
    Case("empty", (2, 3), "i2", "F").seen_through(shape_and_dtype),
    Case("empty_like", integers(2, 3), shape=4).seen_through(shape_and_dtype),
    *[Case(name, 3) for name in ("zeros", "ones")],
    *[Case(name, (), bool) for name in ("zeros", "ones")],
    *[Case(name, np.array([2, 3]), complex, "F") for name in ("zeros", "ones")],
    *[Case("full", (2, 3), value) for value in (True, 7, 2**63, 1.5, 1j, np.int8(3), [1, 2, 3])],
    Case("full", 3, 2.7, int),
    Case("full", (2, 3), floats(3), order="F"),
    *[Case(name, integers(2, 3).T) for name in ("zeros_like", "ones_like")],
    *[Case(name, [1, 2], "f4", "C", True, (2, 2)) for name in ("zeros_like", "ones_like")],
    Case("full_like", integers(3), 2.7),
    Case("full_like", floats(2, 3), floats(2, 1)),
    Case("eye", 3),
    Case("eye", 2, 4, 1, int, "F"),
    Case("eye", 2, k=-5),
    Case("identity", 2, bool),
    *[Case("tri", 3, 4, k) for k in (-5, -1, 0, 2, 9)],
    Case("tri", 0, dtype=int),
    Case("vander", floats(4)),
    Case("vander", integers(3, dtype="i1"), 5, True),
    Case("vander", floats(3, dtype="f4"), 0),
    *[
        Case("arange", *bounds)
        for bounds in [(5,), (-3,), (2, 7), (9, 0, -2), (0, 1, 0.1), (9000,)]
    ],
    Case("arange", np.float32(3)),
    Case("arange", integers(low=3), step=2),
    Case("arange", -3, 3, 0.5, int),
    Case("arange", 5, 0, -1, "u1"),
    Case("arange", stop=2, dtype=bool),
    Case("arange", 4, dtype=complex),
    Case("arange", start=1, stop=4),
    Case("linspace", 0, 1),
    Case("linspace", 2, 3, 4, False, True),
    Case("linspace", 2, 3, 1, retstep=True),
    Case("linspace", -5, 5, 7, dtype=int),
    Case("linspace", np.float32(1), 2, 0),
    Case("linspace", 1j, 2, 3),
    Case("linspace", floats(3), floats(2, 1), 4, retstep=True, axis=-1),
    Case("linspace", integers(2, dtype="i1"), 300, 4),
    Case("logspace", 0, 3, 4),
    Case("logspace", floats(2), 2, 3, False, floats(3, 1, low=1), axis=1),
    Case("geomspace", 1, 1000, 4),
    Case("geomspace", -1, -8, 3, False),
    Case("geomspace", floats(2, low=1), floats(3, 1, low=1), 4, axis=-1),
    Case("geomspace", 1j, complexes(2), 4),
    Case("meshgrid"),
    Case("meshgrid", floats(2), floats(3), integers(2, 2)),
    Case("meshgrid", floats(2), 1, [1, 2], indexing="ij", copy=False),
    Case("meshgrid", floats(2), floats(3), sparse=True),
    Case("indices", (2, 3)),
    Case("indices", ()),
    Case("indices", [2, 0, 3], "f4", True),
    Case("fromfunction", lambda i, j, by: i * by + j, (2, 3), by=10),
    Case("ix_", integers(2), bools(4), [], range(3)),
    *[
        Case(name, key)
        for name in ("mgrid", "ogrid")
        for key in (np.s_[:4], np.s_[-1:1:5j], np.s_[:2, 1:6:2], np.s_[0:1:0.3, 0:2:3j, 1:2:1j])
    ],
    Case("r_", np.s_[floats(2), 0, 1:4, 0:1:3j, [5, 6]]),
    Case("r_", np.s_[floats(2, dtype="f4"), 1.5]),
    Case("r_", np.s_["1", floats(2, 2), floats(2, 1)]),
    Case("r_", np.s_["0,2", floats(3), 1:4]),
    Case("r_", np.s_["1,3,1", floats(3), floats(2)]),
    Case("c_", np.s_[floats(3), floats(3, 2), :3]),
    Case("c_", np.s_[integers(1, 2), 0, 1]),
]
