"""Every ufunc of NumPy, with what computes it."""

from functools import partial

import numpy as np

from xtensor import _native
from xtensor._namespace.standard import linear_algebra_functions
from xtensor._native import ops
from xtensor._numpy import ufunc_kernels as kernels
from xtensor._numpy import ufunc_products
from xtensor._numpy.ufunc_class import ufunc

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "float_power",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "greater",
    "greater_equal",
    "heaviside",
    "hypot",
    "invert",
    "isfinite",
    "isinf",
    "isnan",
    "isnat",
    "lcm",
    "ldexp",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "matvec",
    "maximum",
    "minimum",
    "mod",
    "modf",
    "multiply",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "spacing",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
    "ufunc",
    "vecdot",
    "vecmat",
]  # fmt: skip

# For a primitive that has NumPy's dtypes and values as it is. Others get their operands cast first.
_primitive = partial(ufunc, promotes=True)

# Arithmetic.
add = _primitive(np.add, ops.add, "`x1 + x2`.")
subtract = _primitive(np.subtract, ops.subtract, "`x1 - x2`.")
multiply = _primitive(np.multiply, ops.multiply, "`x1 * x2`.")
divide = _primitive(np.divide, ops.divide, "`x1 / x2`. Integers give float64.")
floor_divide = _primitive(
    np.floor_divide, ops.floor_divide_as_python, "`x1 // x2`. An integer divided by zero gives 0."
)
remainder = _primitive(np.remainder, ops.remainder, "`x1 % x2`, which has the sign of `x2`.")
fmod = _primitive(np.fmod, ops.fmod, "The remainder that has the sign of `x1`.")
divmod = ufunc(np.divmod, kernels.divmod, "The pair `x1 // x2` and `x1 % x2`.")
power = _primitive(np.power, ops.pow, "`x1 ** x2`.")
float_power = ufunc(np.float_power, ops.pow, "`x1 ** x2`, in double precision.")
negative = _primitive(np.negative, ops.negative, "`-x`.")
positive = _primitive(np.positive, ops.positive, "`+x`, which is a copy.")
absolute = _primitive(np.absolute, ops.abs, "The magnitude.")
fabs = ufunc(np.fabs, ops.abs, "The magnitude of a real number, as a float.")
sign = ufunc(np.sign, kernels.sign, "-1, 0 or 1; of a complex number, `x / abs(x)`.")
heaviside = ufunc(
    np.heaviside, kernels.heaviside, "0 where `x1 < 0`, 1 where `x1 > 0`, and `x2` at zero."
)
conjugate = _primitive(np.conjugate, ops.conj, "The complex conjugate.")
reciprocal = ufunc(
    np.reciprocal, kernels.reciprocal, "`1 / x`, which for integers is cut to an integer."
)
square = _primitive(np.square, ops.square, "`x * x`.")
sqrt = _primitive(np.sqrt, ops.sqrt, "The principal square root.")
cbrt = _primitive(np.cbrt, ops.cbrt, "The real cube root.")
gcd = ufunc(np.gcd, ops.gcd, "The greatest common divisor of the magnitudes.")
lcm = ufunc(np.lcm, kernels.lcm, "The least common multiple of the magnitudes.")

# Exponentials and logarithms.
exp = _primitive(np.exp, ops.exp, "e to the power `x`.")
exp2 = _primitive(np.exp2, ops.exp2, "2 to the power `x`.")
expm1 = _primitive(np.expm1, ops.expm1, "`exp(x) - 1`, accurate near zero.")
log = _primitive(np.log, ops.log, "The natural logarithm.")
log2 = _primitive(np.log2, ops.log2, "The logarithm to base 2.")
log10 = _primitive(np.log10, ops.log10, "The logarithm to base 10.")
log1p = _primitive(np.log1p, ops.log1p, "`log(1 + x)`, accurate near zero.")
logaddexp = _primitive(np.logaddexp, ops.logaddexp, "`log(exp(x1) + exp(x2))`, without overflow.")
logaddexp2 = ufunc(np.logaddexp2, kernels.logaddexp2, "`log2(2**x1 + 2**x2)`, without overflow.")

# Angles, in radians.
sin = _primitive(np.sin, ops.sin, "The sine.")
cos = _primitive(np.cos, ops.cos, "The cosine.")
tan = _primitive(np.tan, ops.tan, "The tangent.")
arcsin = _primitive(np.arcsin, ops.asin, "The inverse sine.")
arccos = _primitive(np.arccos, ops.acos, "The inverse cosine.")
arctan = _primitive(np.arctan, ops.atan, "The inverse tangent.")
arctan2 = _primitive(np.arctan2, ops.atan2, "The angle of the point (x2, x1), from -pi to pi.")
hypot = _primitive(np.hypot, ops.hypot, "`sqrt(x1**2 + x2**2)`, without overflow.")
sinh = _primitive(np.sinh, ops.sinh, "The hyperbolic sine.")
cosh = _primitive(np.cosh, ops.cosh, "The hyperbolic cosine.")
tanh = _primitive(np.tanh, ops.tanh, "The hyperbolic tangent.")
arcsinh = _primitive(np.arcsinh, ops.asinh, "The inverse hyperbolic sine.")
arccosh = _primitive(np.arccosh, ops.acosh, "The inverse hyperbolic cosine.")
arctanh = _primitive(np.arctanh, ops.atanh, "The inverse hyperbolic tangent.")
radians = ufunc(np.radians, kernels.radians, "Degrees as radians.")
deg2rad = ufunc(np.deg2rad, kernels.radians, "Degrees as radians.")
degrees = ufunc(np.degrees, kernels.degrees, "Radians as degrees.")
rad2deg = ufunc(np.rad2deg, kernels.degrees, "Radians as degrees.")

# Rounding, and the parts of a float.
floor = _primitive(np.floor, ops.floor, "The greatest whole number that is not above `x`.")
ceil = _primitive(np.ceil, ops.ceil, "The least whole number that is not below `x`.")
trunc = _primitive(np.trunc, ops.trunc, "`x` without its fractional part.")
rint = ufunc(np.rint, ops.round, "The nearest whole number as a float, and of two the even one.")
modf = ufunc(np.modf, kernels.modf, "The fractional and the whole part, both with the sign of `x`.")
frexp = ufunc(np.frexp, kernels.frexp, "The mantissa, from 0.5 up to 1, and the exponent of two.")
ldexp = ufunc(np.ldexp, kernels.ldexp, "`x1 * 2**x2`, for an integer `x2`.")
copysign = _primitive(np.copysign, ops.copysign, "The magnitude of `x1` with the sign of `x2`.")
nextafter = _primitive(
    np.nextafter, ops.nextafter, "The neighbour of `x1` in the direction of `x2`."
)
spacing = ufunc(np.spacing, kernels.spacing, "The step from `x` to the next float away from zero.")
signbit = _primitive(np.signbit, ops.signbit, "Whether the sign bit is set, as it is in -0.0.")
isfinite = _primitive(np.isfinite, ops.isfinite, "Whether `x` is neither infinite nor NaN.")
isinf = _primitive(np.isinf, ops.isinf, "Whether `x`, or a part of a complex `x`, is infinite.")
isnan = _primitive(np.isnan, ops.isnan, "Whether `x`, or a part of a complex `x`, is NaN.")
isnat = ufunc(np.isnat, kernels.isnat, "Whether a date or a duration is NaT. It runs in NumPy.")

# Comparisons.
equal = _primitive(np.equal, ops.equal, "`x1 == x2`.")
not_equal = _primitive(np.not_equal, ops.not_equal, "`x1 != x2`.")
less = _primitive(np.less, ops.less, "`x1 < x2`.")
less_equal = _primitive(np.less_equal, ops.less_equal, "`x1 <= x2`.")
greater = _primitive(np.greater, ops.greater, "`x1 > x2`.")
greater_equal = _primitive(np.greater_equal, ops.greater_equal, "`x1 >= x2`.")
maximum = _primitive(np.maximum, ops.maximum, "The larger of the two, or NaN if either is.")
minimum = _primitive(np.minimum, ops.minimum, "The smaller of the two, or NaN if either is.")
fmax = ufunc(np.fmax, kernels.fmax, "The larger of the two, and NaN only if both are.")
fmin = ufunc(np.fmin, kernels.fmin, "The smaller of the two, and NaN only if both are.")

# Truth values and bits.
logical_and = _primitive(np.logical_and, ops.logical_and, "Whether both are nonzero.")
logical_or = _primitive(np.logical_or, ops.logical_or, "Whether either is nonzero.")
logical_xor = _primitive(np.logical_xor, ops.logical_xor, "Whether exactly one is nonzero.")
logical_not = _primitive(np.logical_not, ops.logical_not, "Whether `x` is zero.")
bitwise_and = _primitive(np.bitwise_and, ops.bitwise_and, "`x1 & x2`.")
bitwise_or = _primitive(np.bitwise_or, ops.bitwise_or, "`x1 | x2`.")
bitwise_xor = _primitive(np.bitwise_xor, ops.bitwise_xor, "`x1 ^ x2`.")
invert = _primitive(np.invert, ops.bitwise_invert, "`~x`.")
left_shift = _primitive(np.left_shift, ops.bitwise_left_shift, "`x1 << x2`.")
right_shift = _primitive(np.right_shift, ops.bitwise_right_shift, "`x1 >> x2`.")
bitwise_count = ufunc(np.bitwise_count, ops.bitwise_count, "The number of ones in the magnitude.")

# Products of stacks of vectors and matrices.
matmul = ufunc(np.matmul, _native.matmul, "`x1 @ x2`.")
vecdot = ufunc(np.vecdot, linear_algebra_functions.vecdot, "Dot products, with `x1` conjugated.")
matvec = ufunc(np.matvec, ufunc_products.matvec, "Matrices times vectors.")
vecmat = ufunc(np.vecmat, ufunc_products.vecmat, "Conjugated vectors times matrices.")

# Other names for the same objects.
abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = invert
bitwise_left_shift = left_shift
bitwise_not = invert
bitwise_right_shift = right_shift
conj = conjugate
mod = remainder
pow = power
true_divide = divide
