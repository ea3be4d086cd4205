"""Elementwise ops and copies. Operands that are Python scalars arrive as they are.

Products are ordered so that a gradient which fits its dtype does not overflow on the way.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import xtensor as xt
from xtensor import _native
from xtensor._namespace.array import methods
from xtensor._namespace.extra import buffers
from xtensor._native import Array, Primitive, ops
from xtensor.autograd._calls import Half, define, mark_constant
from xtensor.autograd._masking import ELEMENTWISE, UNCHANGED

_Value = TypeVar("_Value")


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


def elementwise(primitive: "Primitive[Any]", parameters: str, **derivatives: Any) -> None:
    define(primitive, parameters, half=Half.RECOMPUTED, masking=ELEMENTWISE, **derivatives)


def _exact(primitive: "Primitive[Any]", parameters: str, **derivatives: Any) -> None:
    """For those whose slopes are 0, 1 or -1, or a half at a tie."""
    define(primitive, parameters, half=Half.UNCHANGED, masking=UNCHANGED, **derivatives)


def _unary(name: str, derivative: Callable[..., Array]) -> None:
    elementwise(getattr(ops, name), "a", a=derivative)


def _binary(name: str, first: Callable[..., Array], second: Callable[..., Array]) -> None:
    elementwise(getattr(ops, name), "a b", a=first, b=second)


def _sign(g: Array, a: Array, y: Array) -> Array:
    if a.dtype.kind != "c":
        return _zero(g)
    return xt.where(a == 0, 0, (g - y * (conj(y) * g).real) / xt.where(a == 0, 1, abs(a)))


def _like(x: Any, g: Array) -> Array:
    """An operand in the dtype that the op computed in."""
    return xt.asarray(x, dtype=g.dtype, device=g.device)


def _power_by_base(g: Array, a: Array, b: Any) -> Array:
    if isinstance(b, int | float):
        if b < 0:
            return g * conj(a**b) / conj(a) * b
        return _zero(g) if b == 0 else g * conj(a if b == 2 else a ** (b - 1)) * b
    exponent = _like(b, g)
    falls = exponent.real < 0
    # 0**0 is constant, though 0 * 0**-1 is NaN.
    power = xt.where((a == 0) & (exponent == 0), 1, a) ** xt.where(falls, exponent, exponent - 1)
    return g * conj(power) / conj(xt.where(falls, a, 1)) * conj(exponent)


def _power_by_exponent(g: Array, a: Any, b: Array, y: Array) -> Array:
    a = _like(a, g)
    return g * conj(y) * conj(xt.log(xt.where((a == 0) & (b.real >= 0), 1, a)))


def _share(g: Array, own: Any, other: Any, loses: Array) -> Array:
    """Equal operands share the gradient."""
    return xt.where(loses, 0, xt.where(own == other, g / 2, g))


def _over_squares(g: Array, top: Any, a: Any, b: Any) -> Array:
    size = xt.hypot(_like(a, g), _like(b, g))
    size = xt.where(size == 0, 1, size)
    return g * (_like(top, g) / size) / size


def _atan(g: Array, a: Array) -> Array:
    if a.dtype.kind == "c":
        return g / conj(1 + 1j * a) / conj(1 - 1j * a)
    size = xt.hypot(a, 1)
    return g / size / size


def _over_length(g: Array, side: Array, y: Array) -> Array:
    return g * (side / xt.where(y == 0, 1, y))


for _name in "copy", "positive":
    _exact(getattr(ops, _name), "a", a=_same)
for _name in "ceil", "floor", "trunc", "round":
    _exact(getattr(ops, _name), "a", a=_zero)
_unary("abs", lambda g, a: g * xt.sign(a))
_exact(ops.negative, "a", a=lambda g: -g)
_unary("sign", _sign)
_unary("square", lambda g, a: g * conj(a) * 2)
_exact(ops.conj, "a", a=lambda g: conj(g))
_unary("reciprocal", lambda g, y: -(g * conj(y)) * conj(y))
_unary("sqrt", lambda g, y: g / conj(2 * y))
_unary("rsqrt", lambda g, y: g * conj(y) * -0.5 * conj(y) * conj(y))
_unary("exp", lambda g, y: g * conj(y))
_unary("expm1", lambda g, a: g * conj(xt.exp(a)))
_unary("log", lambda g, a: g / conj(a))
_unary("log1p", lambda g, a: g / conj(1 + a))
_unary("log2", lambda g, a: g / conj(a * math.log(2)))
_unary("log10", lambda g, a: g / math.log(10) / conj(a))
_unary("sin", lambda g, a: g * conj(xt.cos(a)))
_unary("cos", lambda g, a: g * conj(-xt.sin(a)))
_unary("tan", lambda g, y: g * conj(1 + y * y))
_unary("asin", lambda g, a: g / conj(xt.sqrt((1 - a) * (1 + a))))
_unary("acos", lambda g, a: g / conj(-xt.sqrt((1 - a) * (1 + a))))
_unary("atan", _atan)
_unary("sinh", lambda g, a: g * conj(xt.cosh(a)))
_unary("cosh", lambda g, a: g * conj(xt.sinh(a)))
_unary("tanh", lambda g, y: g * conj(1 - y * y))
_unary("asinh", lambda g, y: g / conj(xt.cosh(y)))
_unary("acosh", lambda g, y: g / conj(xt.sinh(y)))
_unary("atanh", lambda g, a: g / conj((1 - a) * (1 + a)))

_exact(ops.add, "a b", a=_same, b=_same)
_exact(ops.subtract, "a b", a=_same, b=lambda g: -g)
_binary("multiply", lambda g, b: g * conj(b), lambda g, a: g * conj(a))
_binary("divide", lambda g, b: g / conj(b), lambda g, b, y: -(g * conj(y)) / conj(b))
_binary("floor_divide", _zero, _zero)
_binary("remainder", _same, lambda g, a, b: -g * (a // b))
_binary("pow", _power_by_base, _power_by_exponent)
_exact(
    ops.maximum,
    "a b",
    a=lambda g, a, b: _share(g, a, b, a < b),
    b=lambda g, a, b: _share(g, a, b, b < a),
)
_exact(
    ops.minimum,
    "a b",
    a=lambda g, a, b: _share(g, a, b, a > b),
    b=lambda g, a, b: _share(g, a, b, b > a),
)
_binary(
    "atan2", lambda g, a, b: _over_squares(g, b, a, b), lambda g, a, b: _over_squares(-g, a, a, b)
)
_binary("copysign", lambda g, a, y: g * (xt.sign(a) * xt.sign(y)), _zero)
_binary("hypot", lambda g, a, y: _over_length(g, a, y), lambda g, b, y: _over_length(g, b, y))
_binary("logaddexp", lambda g, a, b: g * _weight(a, b), lambda g, a, b: g * _weight(b, a))
_binary("nextafter", _same, _zero)


def _weight(own: Any, other: Any) -> Array:
    """Its share of a sum of two exponentials, which is a half for equal infinities too."""
    return ops.expit(xt.where((own == other) & xt.isinf(own + other), 0, own - other))


_exact(
    ops.clip,
    "a low high",
    a=lambda g, a, low, high: xt.where((a < low) | (a > high), 0, g),
    low=lambda g, a, low, high: xt.where((a < low) & (low <= high), g, 0),
    high=lambda g, a, low, high: xt.where(xt.maximum(a, low) > high, g, 0),
)
_exact(ops.where, "c a b", a=lambda g, c: xt.where(c, g, 0), b=lambda g, c: xt.where(c, 0, g))


def _cast(g: Array) -> Array:
    if g.itemsize == 1:
        raise NotImplementedError(f"{g.dtype} holds no gradient; detach before the cast")
    return g


_exact(_native.astype, "x dtype", x=_cast)
_exact(_native.transfer, "x device", x=_same)

_TRUTHS = "isnan isinf isfinite signbit equal not_equal less less_equal greater greater_equal"
mark_constant(
    *[op for name, op in vars(ops).items() if name.startswith(("bitwise_", "logical_"))],
    *[getattr(ops, name) for name in _TRUTHS.split()],
    *(
        _native.empty,
        _native.full,
        _native.random_bits,
        _native.item,
        methods.read_list,
        buffers.read_bytes,
    ),
)
