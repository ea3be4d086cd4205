"""The reference of each elementwise op: NumPy, in double precision on the promoted operands."""

from dataclasses import dataclass

import numpy as np
import pytest
from arrays import BOOL, DTYPES, Near, is_floating, wide, with_float16_rules

PYTHON_SCALARS = [True, 0, 2, 3, -1, 127, 1000, 2**63, 2**70, 0.5, 2.0, -0.0, 0.1, 1e300, 1 - 2j]


def floor_divide_as_python(a, b):
    # NumPy's float64 is inexact near 2**53.
    return a.astype(np.longdouble) // b if is_floating(a.dtype) else a // b


def _floor_divide(a, b):
    """With an infinity, the standard wants the plain quotient."""
    quotient = floor_divide_as_python(a, b)
    if not is_floating(a.dtype):
        return quotient
    return np.where(np.isinf(a) | np.isinf(b), a / b, quotient)


def _expm1(x):
    """NumPy's complex expm1 cancels near 0."""
    return (
        np.expm1(x.astype(np.clongdouble)).astype(x.dtype) if x.dtype.kind == "c" else np.expm1(x)
    )


def _sign(x):
    """Both zeros give 0."""
    return np.sign(x) + x.dtype.type(0) if x.dtype != BOOL else np.sign(x)


@dataclass
class Op:
    """A ufunc-like function. Without `ulps` the result is exact, to the sign of a zero."""

    name: str
    ulps: float | None = None
    complex_ulps: float | None = None
    values: object = None  # by default NumPy's ufunc
    types: object = None  # the ufunc whose dtype rule it has, by default its own
    scale: object = None  # of the operands, where an error relative to the result is too strict

    @property
    def ufunc(self):
        return self.types or getattr(np, self.name)

    def dtypes(self, operands):
        """The dtypes of the operands in the computation, and of the result."""
        weak = (int, float, complex)
        given = [type(x) if type(x) in weak else np.asarray(x).dtype for x in operands]
        if self.name == "round":
            return [np.asarray(operands[0]).dtype] * 2
        if self.name == "reciprocal" and not is_floating(np.asarray(operands[0]).dtype):
            return [np.dtype(float)] * 2
        return with_float16_rules(lambda *t: self.ufunc.resolve_dtypes((*t, None)), *given)

    def __call__(self, *operands):
        function = self.values or getattr(np, self.name)
        *inner, dtype = self.dtypes(operands)
        if self.name.startswith("logical"):
            return function(*[np.asarray(x != 0 if np.isscalar(x) else x) for x in operands])
        if not any(map(is_floating, inner)):
            if self.values:
                operands = [np.asarray(x, t) for x, t in zip(operands, inner, strict=True)]
            elif dtype == BOOL and inner[0] != BOOL:
                # NumPy compares any Python integer with an array of integers, but not of bools.
                operands = [x + 0 if getattr(x, "dtype", 0) == BOOL else x for x in operands]
            return function(*operands)
        operands = [float(x) if type(x) is int else x for x in operands]
        # Only a comparison, and a step to a neighbour, round a Python number to a half type.
        rounds = dtype == BOOL or self.name == "nextafter"
        operands = [
            np.asarray(x).astype(t if rounds or type(x) not in (float, complex) else _keeping(x, t))
            for x, t in zip(operands, inner, strict=True)
        ]
        if self.name == "nextafter":
            # As in C, of two equal numbers the second is given.
            return np.where(np.equal(*operands), operands[1], function(*operands))
        operands = list(map(wide, operands))
        values = np.asarray(function(*operands))
        ulps = self.complex_ulps if inner[0].kind == "c" else self.ulps
        if ulps is None:
            return values.astype(dtype)
        return Near(values, dtype, ulps, self.scale(values, *operands) if self.scale else 0)


def _keeping(number, dtype):
    """The dtype in which a Python number meets an array of `dtype`."""
    limits = np.finfo(np.float32)
    sizes = [abs(part) for part in (number.real, number.imag) if 0 < abs(part) < np.inf]
    fits = all(float(limits.tiny) <= size <= float(limits.max) for size in sizes)
    return np.result_type(dtype, np.float32 if fits else np.float64)


def _power_scale(result, base, exponent):
    """exp(exponent * log(base)) magnifies the rounding of its argument."""
    if result.dtype.kind != "c":
        return 0
    return np.nan_to_num(abs(result) * abs(exponent) * (1 + abs(np.log(base))))


def _named(names, *args, **kwargs):
    return [Op(name, *args, **kwargs) for name in names.split()]


OPS = [
    *_named("negative positive conj ceil floor trunc isnan isinf isfinite signbit add subtract"),
    *_named("equal not_equal less less_equal greater greater_equal copysign nextafter remainder"),
    *_named("bitwise_and bitwise_or bitwise_xor bitwise_invert"),
    *_named("bitwise_left_shift bitwise_right_shift"),
    *_named("logical_and logical_or logical_xor logical_not"),
    *_named("abs square multiply divide reciprocal sqrt", None, 4),
    *_named("exp log log2 log10 sin cos tan asin acos atan", 3, 8),
    *_named("sinh cosh tanh asinh acosh atanh atan2 hypot", 3, 8),
    *_named("maximum minimum", 0),
    Op("round", values=lambda x: np.rint(x) if is_floating(x.dtype) else x, types=np.rint),
    Op("sign", None, 4, _sign),
    Op("rsqrt", 2, 8, lambda x: 1 / np.sqrt(x), types=np.sqrt),
    Op("expm1", 3, 8, _expm1),
    Op("log1p", 3, 8, scale=lambda result, x: int(x.dtype.kind == "c")),
    Op("logaddexp", 3, scale=lambda *_: 1),
    Op("floor_divide", 1, values=_floor_divide),
    Op("pow", 3, 8, scale=_power_scale),
]
# The rows that only NumPy's ufuncs use.
UFUNC_OPS = {
    **{name: getattr(np, name) for name in ("cbrt", "exp2", "fmod", "gcd", "bitwise_count")},
    "floor_divide_as_python": np.floor_divide,
    "frexp_exponent": lambda x: np.frexp(x)[1],
    "ldexp": lambda x, n: np.ldexp(x, np.clip(n, -9999, 9999).astype(int)),
}
BY_NAME = {op.name: op for op in OPS}
BINARY = [op for op in OPS if op.ufunc.nin == 2]
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
every_binary_op = pytest.mark.parametrize("op", BINARY, ids=lambda op: op.name)


def accepted(op):
    """The dtypes that `op` takes."""
    found = []
    for dtype in DTYPES:
        try:
            op.dtypes([np.zeros(0, dtype)] * op.ufunc.nin)
        except TypeError:
            continue
        found.append(dtype)
    return found


def draw_operands(op, d, first=None):
    """An Array, and for a binary op a second operand of any sort."""
    dtypes = accepted(op)
    first = d.array(dtypes) if first is None else first
    if op.ufunc.nin == 1:
        return [first]
    form = d.choice(["same", "same", "mixed", "mixed", "python", "scalar", "ndarray", "list"])
    shape = () if form == "scalar" else d.partner(first.shape)
    second = d.array([first.dtype] if form == "same" else dtypes, shape)
    if form == "python":
        second = d.choice(PYTHON_SCALARS[:7] + PYTHON_SCALARS[9:13])
    elif form == "list" and 0 < second.size < 100:
        # NumPy, which is the oracle, rounds a list that mixes large and small uint64 to floats.
        is_rounded = second.dtype == np.uint64 and np.asarray(second.tolist()).dtype.kind == "f"
        second = second if is_rounded else second.tolist()
    elif form in ("scalar", "ndarray"):
        second = second.values[()]
    # Complex arithmetic on infinities is left to the implementation.
    if "c" in [np.asarray(getattr(x, "values", x)).dtype.kind for x in (first, second)]:
        return [
            d.array([x.dtype], x.shape, "tame", writable=True) if hasattr(x, "dtype") else 3
            for x in (first, second)
        ]
    return [first, second]
