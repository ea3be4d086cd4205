"""Elementwise ops and copies. Their operands are `a`, `b` and `c`, and scalars arrive as they are.

Products are ordered so that a gradient which fits its dtype does not overflow on the way.
"""

import math
from typing import Any, TypeVar, cast

import xtensor as xt
from xtensor import _native
from xtensor._native import Array, ops
from xtensor.autograd._derivatives import Derivatives, Forward, Half
from xtensor.autograd._layers import CONSTANT, define
from xtensor.autograd._live import Live, from_mask, intersection
from xtensor.autograd._masking import (
    ELEMENTWISE,
    FINITE_SLOPES,
    SELECTION,
    LiveOperands,
    MaskContext,
    Masking,
)

_Value = TypeVar("_Value")

_FITS_FLOAT32 = 1e38  # a larger Python number may become infinite in the dtype of a gradient


def conj(x: _Value) -> _Value:
    """The conjugate of an array or a scalar, with no copy of a real array."""
    value: Any = x
    if isinstance(x, Array):
        value = xt.conj(x) if x.dtype.kind == "c" else x
    else:
        value = value.conjugate()
    return cast(_Value, value)


def _same(g: Array) -> Array:
    return g


def _zero(g: Array) -> Array:
    return xt.zeros_like(g)


def smooth_rule(**functions: Any) -> Derivatives:
    """The rule of an elementwise op whose slopes may be infinite or NaN."""
    return Derivatives(half=Half.RECOMPUTED, masking=ELEMENTWISE, **functions)


def _piecewise_rule(masking: Masking = FINITE_SLOPES, **functions: Any) -> Derivatives:
    """The rule of an elementwise op whose slopes are 0, 1 or -1, or a half at a tie."""
    return Derivatives(half=Half.UNCHANGED, masking=masking, **functions)


def _sign(g: Array, a: Array, y: Array) -> Array:
    if a.dtype.kind != "c":
        return _zero(g)
    return xt.where(a == 0, 0, (g - y * (conj(y) * g).real) / xt.where(a == 0, 1, abs(a)))


def in_dtype_of(x: Any, g: Array) -> Array:
    """An operand in the dtype that the op computed in."""
    return xt.asarray(x, dtype=g.dtype, device=g.device)


def _power_by_base(g: Array, a: Array, b: Any) -> Array:
    if isinstance(b, int | float):
        if b < 0:
            return g * conj(a**b) / conj(a) * b
        return _zero(g) if b == 0 else g * conj(a if b == 2 else a ** (b - 1)) * b
    exponent = in_dtype_of(b, g)
    falls = exponent.real < 0
    # 0**0 is constant, though 0 * 0**-1 is NaN.
    power = xt.where((a == 0) & (exponent == 0), 1, a) ** xt.where(falls, exponent, exponent - 1)
    return g * conj(power) / conj(xt.where(falls, a, 1)) * conj(exponent)


def _power_by_exponent(g: Array, a: Any, b: Array, y: Array) -> Array:
    a = in_dtype_of(a, g)
    return g * conj(y) * conj(xt.log(xt.where((a == 0) & (b.real >= 0), 1, a)))


def _split_at_ties(g: Array, own: Any, other: Any, loses: Array) -> Array:
    """Equal operands share the gradient."""
    return xt.where(loses, 0, xt.where(own == other, g / 2, g))


def _atan2_slope(g: Array, top: Any, a: Any, b: Any) -> Array:
    size = xt.hypot(in_dtype_of(a, g), in_dtype_of(b, g))
    size = xt.where(size == 0, 1, size)
    return g * (in_dtype_of(top, g) / size) / size


def _atan(g: Array, a: Array) -> Array:
    if a.dtype.kind == "c":
        return g / conj(1 + 1j * a) / conj(1 - 1j * a)
    size = xt.hypot(a, 1)
    return g / size / size


def _hypot_slope(g: Array, side: Array, y: Array) -> Array:
    return g * (side / xt.where(y == 0, 1, y))


def _logaddexp_slope(own: Any, other: Any) -> Array:
    """`exp(own) / (exp(own) + exp(other))`, which is a half for equal infinities too."""
    return ops.expit(xt.where((own == other) & xt.isinf(own + other), 0, own - other))


def _cast(g: Array) -> Array:
    if g.itemsize == 1:
        raise NotImplementedError(f"{g.dtype} holds no gradient; detach before the cast")
    return g


def _mask_where(ctx: MaskContext) -> LiveOperands:
    condition, device = ctx.saved["a"], ctx.device
    mask = None if ctx.live is None else ctx.live.mask()

    def chosen() -> Array:
        return xt.asarray(condition, dtype=xt.bool, device=device)

    first = Live(lambda: intersection(mask, chosen()))
    second = Live(lambda: intersection(mask, ~chosen()))
    first.branch_of = second.branch_of = (from_mask(mask),)
    return {"b": first, "c": second}


def _mask_multiply(ctx: MaskContext) -> LiveOperands:
    ctx.finite = all(type(x) in (int, float) and abs(x) < _FITS_FLOAT32 for x in ctx.saved.values())
    return ELEMENTWISE.function(ctx)


define(_native.astype, _piecewise_rule(x=_cast, forward=Forward.LINEAR))
define(_native.transfer, _piecewise_rule(x=_same, forward=Forward.LINEAR))
define(ops.copy, _piecewise_rule(a=_same))
define(ops.positive, _piecewise_rule(a=_same))
define(ops.negative, _piecewise_rule(a=lambda g: -g))
define(ops.conj, _piecewise_rule(a=lambda g: conj(g)))
for _op in ops.ceil, ops.floor, ops.trunc, ops.round, ops.frexp_exponent:
    define(_op, _piecewise_rule(SELECTION, a=_zero))
define(ops.abs, smooth_rule(a=lambda g, a: g * xt.sign(a)))
define(ops.sign, smooth_rule(a=_sign, forward=Forward.SYMMETRIC))
define(ops.square, smooth_rule(a=lambda g, a: g * conj(a) * 2))
define(ops.reciprocal, smooth_rule(a=lambda g, y: -(g * conj(y)) * conj(y)))
define(ops.sqrt, smooth_rule(a=lambda g, y: g / conj(2 * y)))
define(ops.rsqrt, smooth_rule(a=lambda g, y: g * conj(y) * -0.5 * conj(y) * conj(y)))
define(ops.cbrt, smooth_rule(a=lambda g, y: g / (3 * y * y)))
define(ops.exp2, smooth_rule(a=lambda g, y: g * math.log(2) * conj(y)))
define(ops.exp, smooth_rule(a=lambda g, y: g * conj(y)))
define(ops.expm1, smooth_rule(a=lambda g, a: g * conj(xt.exp(a))))
define(ops.log, smooth_rule(a=lambda g, a: g / conj(a)))
define(ops.log1p, smooth_rule(a=lambda g, a: g / conj(1 + a)))
define(ops.log2, smooth_rule(a=lambda g, a: g / conj(a * math.log(2))))
define(ops.log10, smooth_rule(a=lambda g, a: g / math.log(10) / conj(a)))
define(ops.sin, smooth_rule(a=lambda g, a: g * conj(xt.cos(a))))
define(ops.cos, smooth_rule(a=lambda g, a: g * conj(-xt.sin(a))))
define(ops.tan, smooth_rule(a=lambda g, y: g * conj(1 + y * y)))
define(ops.asin, smooth_rule(a=lambda g, a: g / conj(xt.sqrt((1 - a) * (1 + a)))))
define(ops.acos, smooth_rule(a=lambda g, a: g / conj(-xt.sqrt((1 - a) * (1 + a)))))
define(ops.atan, smooth_rule(a=_atan))
define(ops.sinh, smooth_rule(a=lambda g, a: g * conj(xt.cosh(a))))
define(ops.cosh, smooth_rule(a=lambda g, a: g * conj(xt.sinh(a))))
define(ops.tanh, smooth_rule(a=lambda g, y: g * conj(1 - y * y)))
define(ops.asinh, smooth_rule(a=lambda g, y: g / conj(xt.cosh(y))))
define(ops.acosh, smooth_rule(a=lambda g, y: g / conj(xt.sinh(y))))
define(ops.atanh, smooth_rule(a=lambda g, a: g / conj((1 - a) * (1 + a))))

define(ops.add, _piecewise_rule(a=_same, b=_same))
define(ops.subtract, _piecewise_rule(a=_same, b=lambda g: -g))
define(
    ops.multiply,
    Derivatives(
        a=lambda g, b: g * conj(b),
        b=lambda g, a: g * conj(a),
        half=Half.RECOMPUTED,
        masking=Masking(_mask_multiply),
    ),
)
define(
    ops.divide, smooth_rule(a=lambda g, b: g / conj(b), b=lambda g, b, y: -(g * conj(y)) / conj(b))
)
for _op in ops.floor_divide, ops.floor_divide_as_python:
    define(_op, _piecewise_rule(SELECTION, a=_zero, b=_zero))
define(ops.remainder, smooth_rule(a=_same, b=lambda g, a, b: -g * (a // b)))
define(ops.fmod, smooth_rule(a=_same, b=lambda g, a, b, y: g * xt.round((y - a) / b)))
define(ops.ldexp, smooth_rule(a=lambda g, b: ops.ldexp(g, b), b=_zero))
define(ops.pow, smooth_rule(a=_power_by_base, b=_power_by_exponent))
define(
    ops.maximum,
    _piecewise_rule(
        SELECTION,
        a=lambda g, a, b: _split_at_ties(g, a, b, a < b),
        b=lambda g, a, b: _split_at_ties(g, a, b, b < a),
    ),
)
define(
    ops.minimum,
    _piecewise_rule(
        SELECTION,
        a=lambda g, a, b: _split_at_ties(g, a, b, a > b),
        b=lambda g, a, b: _split_at_ties(g, a, b, b > a),
    ),
)
define(
    ops.atan2,
    smooth_rule(
        a=lambda g, a, b: _atan2_slope(g, b, a, b), b=lambda g, a, b: _atan2_slope(-g, a, a, b)
    ),
)
define(ops.copysign, smooth_rule(a=lambda g, a, y: g * (xt.sign(a) * xt.sign(y)), b=_zero))
define(
    ops.hypot,
    smooth_rule(a=lambda g, a, y: _hypot_slope(g, a, y), b=lambda g, b, y: _hypot_slope(g, b, y)),
)
define(
    ops.logaddexp,
    smooth_rule(
        a=lambda g, a, b: g * _logaddexp_slope(a, b), b=lambda g, a, b: g * _logaddexp_slope(b, a)
    ),
)
define(ops.nextafter, smooth_rule(a=_same, b=_zero))

# `a` is held between the lower bound `b` and the upper bound `c`.
define(
    ops.clip,
    _piecewise_rule(
        SELECTION,
        a=lambda g, a, b, c: xt.where((a < b) | (a > c), 0, g),
        b=lambda g, a, b, c: xt.where((a < b) & (b <= c), g, 0),
        c=lambda g, a, b, c: xt.where(xt.maximum(a, b) > c, g, 0),
    ),
)
# `a` is the condition.
define(
    ops.where,
    _piecewise_rule(
        Masking(_mask_where, selects=True, clears=False),
        b=lambda g, a: xt.where(a, g, 0),
        c=lambda g, a: xt.where(a, 0, g),
    ),
)

define(ops.gcd, CONSTANT)
_TRUTHS = "isnan isinf isfinite signbit equal not_equal less less_equal greater greater_equal"
for _name, _op in vars(ops).items():
    if _name.startswith(("bitwise_", "logical_")) or _name in _TRUTHS.split():
        define(_op, CONSTANT)
