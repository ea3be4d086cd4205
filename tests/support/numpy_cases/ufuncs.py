"""Every ufunc, the options of a call, and the methods."""

import numpy as np

from numpy_cases import Case, bools, complexes, floats, integers

UFUNCS = sorted({x.__name__ for x in vars(np).values() if isinstance(x, np.ufunc)})
DOMAINS = {
    **dict.fromkeys(("arccos", "arcsin", "arctanh", "log1p"), (-0.9, 0.9)),
    **dict.fromkeys(("log", "log2", "log10", "sqrt", "power", "float_power"), (0.5, 2)),
    "arccosh": (1.5, 3),
}


def plain_call(name):
    function = getattr(np, name)
    low, high = DOMAINS.get(name, (-2, 2))
    if name == "ldexp":
        return Case(name, floats(2, 3), integers(3))
    if not any(types.startswith("d") for types in function.types):
        return Case(name, *[integers(3, 3, low=0)] + [integers(3, low=0)] * (function.nin - 1))
    shapes = [(3, 3), (3, 3) if function.signature else (3,)][: function.nin]
    case = Case(name, *[floats(*shape, low=low, high=high) for shape in shapes])
    return case.without_gradient() if name == "spacing" else case


def with_nans(*shape):
    x = floats(*shape)
    x.flat[::3] = np.nan
    return x


MASK = np.array([[True, False, True], [False, False, True]])
REPEATS = np.array([0, 2, 2, -1, 0, 2])

CALLS = [
    Case("add", floats(2, 3), floats(3), floats(2, 3)),
    Case("add", floats(3), 1, out=floats(2, 3)),
    Case("add", integers(3), 2.5, dtype=np.float32),
    Case("add", floats(3), floats(3), signature="ff->f").without_gradient(),
    Case("add", floats(3), 2, out=integers(3), casting="unsafe"),
    Case("add", floats(), floats(), out=...),
    Case("add", floats(), 1),
    Case("add", [1, 2], [[3], [4]], order="F"),
    Case("log", np.where(MASK, 2.0, -1.0), out=floats(2, 3), where=MASK),
    Case("divide", floats(2, 3), MASK * 1, out=floats(2, 3), where=MASK),
    Case("power", integers(2, 3), np.where(MASK, 2, -1), out=integers(2, 3), where=MASK),
    Case("less", integers(3, dtype=np.int8), 1000, out=bools(3)),
    Case("reciprocal", np.array([1, -1, 2, -5])),
    Case("rint", integers(3, dtype=np.int8)),
    Case("fabs", integers(3)),
    Case("float_power", integers(3, low=1, dtype=np.int8), -2),
    Case("heaviside", np.array([-1, 0, 2]), floats(3)),
    Case("fmax", with_nans(4, 3), with_nans(3)[::-1]),
    Case("fmin", complexes(3), complexes(3)),
    Case("lcm", integers(6), integers(6)),
    Case("divmod", floats(3), 0.7, None, floats(3)),
    Case("modf", floats(2, 3), out=(floats(2, 3), floats(2, 3)), where=MASK),
    Case("frexp", floats(3, dtype=np.float16)),
    Case("matmul", floats(3), floats(3)),
    Case("matmul", floats(3, 2, 4), floats(2, 5), axes=[(0, 1), (0, 1), (2, 0)]),
    Case("matmul", floats(2, 3), floats(3), out=floats(4, 2)),
    Case("matmul", integers(2, 3), integers(3, 2), dtype=np.float32),
    Case("vecdot", complexes(3, 2), complexes(3, 1), axis=0, keepdims=True),
    Case("vecdot", floats(3, 2), floats(2, 3), axes=[0, 1]),
    Case("matvec", floats(4, 2, 3), floats(3)),
    Case("vecmat", complexes(2), complexes(4, 2, 3)),
]

METHODS = [
    Case("add.reduce", floats(2, 3)),
    Case("add.reduce", integers(2, 3, dtype=np.int8), None),
    Case("add.reduce", floats(2, 3), 1, None, floats(2, 1), True, 1.5, MASK),
    Case("add.reduce", bools(2, 3), dtype=bool),
    Case("add.reduce", floats()),
    Case("multiply.reduce", floats(2, 3, 2), (0, 2), keepdims=True),
    Case("multiply.reduce", floats(0, 3)),
    Case("maximum.reduce", floats(2, 3), 0, initial=-1, where=MASK),
    Case("minimum.reduce", floats(0), initial=3),
    Case("fmax.reduce", with_nans(4, 3)),
    Case("fmin.reduce", complexes(5)),
    Case("subtract.reduce", floats(4, 3)),
    Case("subtract.reduce", floats(2, 3), 1, initial=2, where=MASK),
    Case("logical_and.reduce", floats(2, 3), where=MASK),
    Case("logical_xor.reduce", bools(7, 3)),
    Case("bitwise_and.reduce", integers(2, 3, dtype=np.uint8), where=MASK),
    Case("bitwise_or.reduce", integers(5, 3), None),
    Case("gcd.reduce", np.array([[-12], [18]]), 1),
    Case("hypot.reduce", floats(7, 3)),
    Case("logaddexp.reduce", floats(3, 6), (0, 1)),
    Case("add.accumulate", floats(3, 2)),
    Case("add.accumulate", integers(3, 2, dtype=np.int8), 1, np.float32),
    Case("multiply.accumulate", floats(4), out=floats(4)),
    Case("maximum.accumulate", floats(2, 5), axis=-1),
    Case("subtract.accumulate", floats(4, 2)),
    Case("logical_or.accumulate", integers(6, low=0, high=2)),
    Case("bitwise_xor.accumulate", integers(2, 11), 1),
    Case("logaddexp.accumulate", floats(6)),
    Case("fmax.accumulate", with_nans(7)),
    Case("multiply.outer", floats(2, 3), floats(4)),
    Case("divmod.outer", integers(3), 4),
    Case("subtract.outer", floats(2), floats(3), out=floats(2, 3), where=MASK),
    Case("add.at", floats(4), REPEATS, floats(6)),
    Case("add.at", integers(4, dtype=np.uint8), [0, 0, 1], 1),
    Case("add.at", floats(3, 4), (slice(None), REPEATS), floats(3, 1)),
    Case("add.at", floats(3, 4), (REPEATS, REPEATS[::-1]), 1.5),
    Case("add.at", floats(2, 3), MASK, floats(3)),
    Case("add.at", floats(2**15), REPEATS, floats(6)),
    Case("subtract.at", floats(4), REPEATS, floats(6)),
    Case("multiply.at", floats(4, 2), REPEATS, floats(2)),
    Case("maximum.at", floats(4), REPEATS, floats(6)),
    Case("logical_or.at", bools(4), REPEATS, bools(6)),
    Case("bitwise_xor.at", integers(2, 4), (slice(None), REPEATS.reshape(2, 3)), integers(2, 3)),
    Case("logaddexp.at", floats(4), REPEATS, floats(6)),
    Case("negative.at", floats(2, 3), (0, slice(2))),
    Case("add.reduceat", floats(9), [0, 4, 5]),
    Case("add.reduceat", floats(2, 9), np.array([1, 7, 2, 2, 8, 0]), 1),
    Case("add.reduceat", bools(9, 2), [2, 5]),
    Case("add.reduceat", floats(3), np.array([], int)),
    Case("multiply.reduceat", floats(9, 2), [0, 3], out=floats(2, 2)),
    Case("minimum.reduceat", floats(20), [0, 3, 17, 4]),
    Case("bitwise_or.reduceat", integers(20), [1, 12, 13]),
]

CASES = [plain_call(name) for name in UFUNCS if name != "isnat"] + CALLS + METHODS
