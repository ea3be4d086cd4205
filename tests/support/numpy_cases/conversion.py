import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

CASES = [
    *(
        Case(name, *args, **options)
        for name in ("array", "asarray", "asanyarray", "asarray_chkfinite")
        for args, options in [
            ([floats(2, 3)], {}),
            ([floats(2, 3), "f4"], {"order": "F"}),
            ([[floats(3), floats(3)]], {}),
            ([[[1, 2.5], (True, np.int64(4))]], {}),
            ([[floats(2), [1, np.float32(2)]], complex], {}),
            ([[1.9, -2.9]], {"dtype": np.int8}),
            ([range(4)], {}),
            ([[]], {}),
            ([3], {}),
            ([np.float32(1.5)], {}),
        ]
    ),
    Case("array", integers(3), ndmin=3, copy=None),
    Case("array", [2**63, 1]),
    Case("ascontiguousarray", floats(3, 4).T),
    Case("ascontiguousarray", 2.5),
    Case("asfortranarray", complexes(3, 4)),
    Case("astype", floats(4), np.complex128),
    Case("astype", integers(4), "f2", copy=False),
    Case("copy", floats(2, 3).T),
    Case("copy", floats(2, 3), "F"),
    Case("copyto", floats(2, 3), floats(3)),
    Case("copyto", floats(2, 3), 7, where=bools(3)),
    Case("copyto", integers(3), floats(3), "unsafe", [True, False, True]).without_gradient(),
]
