"""Products, convolutions and Einstein sums."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

CASES = [
    Case("dot", floats(4), floats(4)),
    Case("dot", floats(3, 4), floats(4)),
    Case("dot", floats(2, 3, 4), complexes(4, 2)),
    Case("dot", floats(2, 4), floats(3, 4, 2)),
    Case("dot", floats(3, dtype=np.float32), 2.0),
    Case("dot", 2, 3),
    Case("dot", [1, 2], integers(2, 3, dtype=np.int8)),
    Case("dot", bools(3, 4), bools(4, 2)),
    Case("dot", floats(3, 0), floats(0, 2)),
    Case("dot", floats(3, 4), floats(4, 2), floats(3, 2)),
    Case("inner", floats(4), floats(4)),
    Case("inner", complexes(2, 4), floats(3, 4)),
    Case("inner", floats(2, 4), floats(2, 3, 4)),
    Case("inner", integers(3), 2),
    Case("vdot", complexes(2, 3).T, complexes(6)),
    Case("vdot", bools(5), bools(5)),
    Case("outer", floats(2, 2), floats(3)),
    Case("outer", integers(2), [1.5, 2], out=floats(2, 2)),
    Case("tensordot", floats(2, 3, 4), floats(3, 4, 2)),
    Case("tensordot", floats(2, 3), floats(2, 3)),
    Case("tensordot", floats(2, 3, 4), floats(4, 2), ([0, 2], [1, 0])),
    Case("tensordot", floats(2, 3), floats(2), np.array([0, 0])),
    Case("tensordot", integers(2), floats(3), axes=0),
    Case("kron", floats(2, 3), floats(3, 2)),
    Case("kron", integers(2), complexes(2, 1, 3)),
    Case("kron", floats(1), floats(1, 1)),
    Case("kron", 2, floats(3)),
    Case("cross", floats(3), floats(3)),
    Case("cross", floats(4, 1, 3), integers(2, 3)),
    Case("cross", floats(3, 4), floats(4, 3), 0, 1, 0),
    Case("cross", integers(3, 2, dtype=np.uint8), integers(3, 2, dtype=np.int8), axis=0),
    Case("polyval", floats(4), floats(2, 3)),
    Case("polyval", [3, 0, 1], 5),
    Case("polyval", [1.5, 2], floats(3, dtype=np.float32)),
    Case("polyval", floats(3, 2, 1), complexes(4)),
    Case("polyval", [], integers(3)),
    *(
        Case(name, complexes(m), complexes(n), mode)
        for name in ("convolve", "correlate")
        for m, n in ((7, 4), (4, 7))
        for mode in ("valid", "same", "full")
    ),
    Case("convolve", floats(9)[::2], [1, 2, 1]),
    Case("convolve", 2, floats(3, dtype=np.float32)),
    Case("convolve", integers(6, high=2**62), integers(3, high=2**62)),
    Case("convolve", bools(6), bools(2), mode="same"),
    Case("convolve", floats(6, dtype=np.float16), integers(3, dtype=np.int8)),
    Case("convolve", floats(4), [np.inf, 1, np.nan]).without_gradient(),
    Case("convolve", integers(2500), integers(2000)),  # in pieces
    Case("correlate", floats(5), floats(5)),
    Case("correlate", floats(3), integers(5), 1),
    Case("einsum", "ij,jk", floats(2, 3), floats(3, 4)),
    Case("einsum", "i,i", floats(3), complexes(3)),
    Case("einsum", "ii", integers(3, 3, dtype=np.int8)),
    Case("einsum", "iji->ji", floats(3, 2, 3)),
    Case("einsum", "i,jk->kij", floats(2), floats(3, 4)),
    Case("einsum", "...i,...i->...", floats(2, 1, 3), floats(4, 3)),
    Case("einsum", "ij,jk,kl->li", floats(2, 3), floats(3, 4), floats(4, 2), optimize=True),
    Case("einsum", "ij,j->i", bools(4, 3), bools(3)),
    Case("einsum", "i,->i", floats(3, dtype=np.float32), 2.0),
    Case("einsum", floats(2, 3), [0, 30], floats(3), [30]),
    Case("einsum", floats(2, 3, 4), [..., 1, 0], [0, ...]),
    Case("einsum", "ij->j", integers(9, 2, high=99, dtype=np.int8), out=floats(2)),
    Case("einsum", "i,j", floats(2), floats(3), dtype=int, casting="unsafe", order="F"),
]
