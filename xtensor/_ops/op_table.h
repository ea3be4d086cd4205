// Every elementwise op: XT_OP(name, arity, category, result, expression).
//
// The expression sees operands `a`, `b` and `c`, already promoted to the type `T`. Categories and
// result rules are defined in ops.h, and the functions in real.h, complex.h and special.h.
// A reader defines XT_OP and includes this file, so it has no include guard.
//
// An XT_INNER_OP is no primitive: only the core asks for it. To most readers it is a row like any.
#ifndef XT_INNER_OP
#define XT_INNER_OP XT_OP
#endif

// clang-format off
XT_OP(copy,                1, any,           same,    a)
XT_OP(abs,                 1, any,           real,    magnitude(a))
XT_OP(negative,            1, numeric,       same,    negated(a))
XT_OP(positive,            1, numeric,       same,    a)
XT_OP(sign,                1, numeric,       same,    sign_of(a))
XT_OP(square,              1, arithmetic,    same,    times(a, a))
XT_OP(conj,                1, arithmetic,    same,    conjugate(a))
XT_OP(reciprocal,          1, quotient,      same,    T(1) / a)
XT_OP(ceil,                1, real,          same,    round_up(a))
XT_OP(floor,               1, real,          same,    round_down(a))
XT_OP(trunc,               1, real,          same,    round_to_zero(a))
XT_OP(round,               1, any,           same,    round_to_even(a))
XT_OP(sqrt,                1, root,          same,    sqrt(a))
XT_OP(rsqrt,               1, root,          same,    T(1) / T(sqrt(a)))
XT_OP(exp,                 1, floating,      same,    exp(a))
XT_OP(expm1,               1, floating,      same,    expm1(a))
XT_OP(log,                 1, floating,      same,    log(a))
XT_OP(log1p,               1, floating,      same,    log1p(a))
XT_OP(log2,                1, floating,      same,    log2(a))
XT_OP(log10,               1, floating,      same,    log10(a))
XT_OP(sin,                 1, floating,      same,    sin(a))
XT_OP(cos,                 1, floating,      same,    cos(a))
XT_OP(tan,                 1, floating,      same,    tan(a))
XT_OP(asin,                1, floating,      same,    asin(a))
XT_OP(acos,                1, floating,      same,    acos(a))
XT_OP(atan,                1, floating,      same,    atan(a))
XT_OP(sinh,                1, floating,      same,    sinh(a))
XT_OP(cosh,                1, floating,      same,    cosh(a))
XT_OP(tanh,                1, floating,      same,    tanh(a))
XT_OP(asinh,               1, floating,      same,    asinh(a))
XT_OP(acosh,               1, floating,      same,    acosh(a))
XT_OP(atanh,               1, floating,      same,    atanh(a))
XT_OP(erf,                 1, special,       same,    erf(a))
XT_OP(erfc,                1, special,       same,    erfc(a))
XT_OP(ndtr,                1, special,       same,    ndtr(a))
XT_OP(expit,               1, real_special,  same,    T(1) / (T(1) + exp(-a)))
XT_OP(gammaln,             1, real_special,  same,    log_gamma(a))
XT_OP(isnan,               1, any,           boolean, is_nan(a))
XT_OP(isinf,               1, any,           boolean, is_inf(a))
XT_OP(isfinite,            1, any,           boolean, is_finite(a))
XT_OP(signbit,             1, real_floating, boolean, sign_bit(a))
XT_OP(bitwise_invert,      1, bitwise,       same,    invert(a))
XT_OP(logical_not,         1, logical,       same,    !a)

XT_OP(add,                 2, any,           same,    plus(a, b))
XT_OP(subtract,            2, numeric,       same,    minus(a, b))
XT_OP(multiply,            2, any,           same,    times(a, b))
XT_OP(divide,              2, quotient,      same,    a / b)
XT_OP(floor_divide,        2, modular,       same,    floor_quotient(a, b))
XT_OP(remainder,           2, modular,       same,    floor_remainder(a, b))
XT_OP(pow,                 2, power,         same,    power(a, b))
XT_OP(maximum,             2, any,           same,    larger(a, b))
XT_OP(minimum,             2, any,           same,    smaller(a, b))
XT_OP(atan2,               2, real_floating, same,    atan2(a, b))
XT_OP(copysign,            2, real_floating, same,    copysign(a, b))
XT_OP(hypot,               2, real_floating, same,    hypot(a, b))
XT_OP(logaddexp,           2, real_floating, same,    log_add_exp(a, b))
XT_OP(nextafter,           2, stored_float,  same,    next_after(a, b))
XT_OP(equal,               2, any,           compare, a == b)
XT_OP(not_equal,           2, any,           compare, !(a == b))
XT_OP(less,                2, any,           compare, a < b)
XT_OP(less_equal,          2, any,           compare, a <= b)
XT_OP(greater,             2, any,           compare, b < a)
XT_OP(greater_equal,       2, any,           compare, b <= a)
XT_OP(bitwise_and,         2, bitwise,       same,    a & b)
XT_OP(bitwise_or,          2, bitwise,       same,    a | b)
XT_OP(bitwise_xor,         2, bitwise,       same,    a ^ b)
XT_OP(bitwise_left_shift,  2, integer,       same,    shift_left(a, b))
XT_OP(bitwise_right_shift, 2, integer,       same,    shift_right(a, b))
XT_OP(logical_and,         2, logical,       same,    a & b)
XT_OP(logical_or,          2, logical,       same,    a | b)
XT_OP(logical_xor,         2, logical,       same,    a ^ b)

XT_OP(clip,                3, any,           same,    clamped(a, b, c))
XT_OP(where,               3, any,           select,  a ? b : c)

// What pow becomes for some constant exponents. Each is within 2 ULP, and many times faster.
XT_INNER_OP(cube,           1, arithmetic,   same,    times(times(a, a), a))
XT_INNER_OP(fourth_power,   1, arithmetic,   same,    times(times(a, a), times(a, a)))
XT_INNER_OP(inverse_square, 1, quotient,     same,    times(T(1) / a, T(1) / a))
XT_INNER_OP(half_power,     1, real_root,    same,    root_as_power(a))
XT_INNER_OP(inverse_root,   1, real_root,    same,    T(1) / root_as_power(a))
XT_INNER_OP(three_halves,   1, real_root,    same,    magnitude(a) * root_as_power(a))
// What a view of a pending complex array reads.
XT_INNER_OP(real_part,      1, any,          real,    real_of(a))
XT_INNER_OP(imaginary_part, 1, any,          real,    imaginary_of(a))
// clang-format on

#undef XT_INNER_OP
