// Vectorised transcendental functions, within 2 ULP everywhere; the special ones within 6.
//
// A branch on the lanes of a vector only ever skips work that none of them needs, so a result never
// depends on its neighbours.
#pragma once

#include <cmath>

#include "_cpu/loops/vector_constants.h"
#include "_cpu/loops/vector_lanes.h"
#include "_ops/ops.h"

namespace xt::cpu::XT_ISA {
namespace {

// glibc's double sin, cos and tan err by thousands of ULP when x is very near a large multiple of
// pi / 2, which an extreme result gives away. Its long double forms do not.
template <Op op>
double from_libm(double x) {
  const auto function = [](auto a) {
    return op == Op::sin ? std::sin(a) : op == Op::cos ? std::cos(a) : std::tan(a);
  };
  const double result = function(x), size = std::fabs(result);
  const bool doubtful = std::fabs(x) > 1 && (size < 0x1p-30 || size > 0x1p30);
  return doubtful ? function(static_cast<long double>(x)) : result;
}

template <class T>
struct Math {
  using V = Vector<T>;
  using C = Constants<T>;
  static constexpr T kLn2 = C::ln2[0] + C::ln2[1], kNan = Limits<V>::quiet_NaN();

  // An unevaluated sum, for twice the precision.
  struct Sum {
    V high, low;
  };

  // Exact if |a| >= |b|, or if a is a multiple of b's last place.
  static Sum exact_sum(V a, V b) { return {a + b, a - (a + b) + b}; }

  static Sum exact_product(V a, V b) {
    const V product = a * b;
    if constexpr (kHasFma) return {product, fma(a, b, -product)};
    const auto upper_half = [](V x) {
      const V spread = x * T((1 << (kFractionBits<V> / 2 + 1)) + 1);
      return spread - (spread - x);
    };
    const V a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    return {product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
  }

  // c[first] + c[first + step] x + c[first + 2 step] x**2 + ...
  template <int first, int step, int N>
  static V horner(V x, const T (&c)[N]) {
    if constexpr (first + step < N) return fma(x, horner<first + step, step>(x, c), c[first]);
    return splat<V>(c[first]);
  }

  // A long polynomial runs as two chains, since latency is what limits it.
  template <int N>
  static V polynomial(V x, const T (&c)[N]) {
    if constexpr (N < 5) return horner<0, 1>(x, c);
    return fma(x, horner<1, 2>(x * x, c), horner<0, 2>(x * x, c));
  }

  // Exponentials

  // Beyond this exp is zero or infinite, and within it `scale` works.
  static constexpr T kExpLimit = kSingle<V> ? 170 : 1400;
  static V clamp(V x) { return at_least(at_most(x, kExpLimit), -kExpLimit); }

  // x = n log(2) + r, with n an integer. `head` is r before the last part of log(2) is taken off,
  // and is exact.
  struct Reduced {
    V n, head, r;
  };

  static Reduced reduce(V x) {
    const V n = fma(x, C::log2_e[0], kRounder<V>) - kRounder<V>;
    const V head = fma(n, -C::ln2[0], x);
    return {n, head, fma(n, -C::ln2[1], head)};
  }

  static V exp(V x) {
    const auto [n, head, r] = reduce(clamp(x));
    return scale(fma(r * r, polynomial(r, C::exp), r) + 1, n);
  }

  static V exp2(V x) {
    constexpr T kLimit = 2 * kBias<V> - 4;
    const V a = at_least(at_most(x, kLimit), -kLimit), n = a + kRounder<V> - kRounder<V>;
    const V r = (a - n) * kLn2;
    return scale(fma(r * r, polynomial(r, C::exp), r) + 1, n);
  }

  static V expm1(V x) {
    // Works on half the result, because 2**n overflows before the result does.
    const auto [n, head, r] = reduce(at_least(at_most(x, T(kBias<V> + 1.4) * kLn2), -50));
    const V half = power_of_two(n - 1);
    const V tail = fma(r * r, polynomial(r, C::exp), n * -C::ln2[1]);
    return flip_sign(abs(2 * fma(half, tail, fma(half, head, half - T(0.5)))), x);
  }

  // By the addition formulas for n log(2) + r, halved as in expm1.
  template <bool is_sinh>
  static V hyperbolic(V x) {
    const auto [n, head, r] = reduce(at_most(abs(x), T(kBias<V> + 2.4) * kLn2));
    const V up = power_of_two(n - 2), down = power_of_two(-2 - at_most(n, 60));
    const V a = is_sinh ? up - down : up + down, b = is_sinh ? up + down : up - down;
    const V z = r * r;
    const V even = z * horner<0, 2>(z, C::exp);
    const V odd = fma(z * r, horner<1, 2>(z, C::exp), n * -C::ln2[1]);
    if constexpr (is_sinh) return flip_sign(2 * (a + fma(b, head, fma(a, even, b * odd))), x);
    return 2 * (up + fma(b, head, fma(a, even, fma(b, odd, down))));
  }

  static V tanh(V x) {
    const V a = at_most(abs(x), 20), z = a * a;
    const V small = fma(a * z, polynomial(z, C::tanh), a);
    // 1 - 2 / (exp(2a) + 1) damps the error of exp as a grows, so log(2) needs no second part.
    const V rounded = fma(a, 2 * C::log2_e[0], kRounder<V> + kBias<V>);
    const V r = fma(rounded - (kRounder<V> + kBias<V>), -kLn2, a + a);
    const V power = V(bits(rounded) << kFractionBits<V>);
    const V large = 1 - 2 / fma(power, fma(r * r, polynomial(r, C::exp), r), power + 1);
    return flip_sign(a < T(0.625) ? small : large, x);
  }

  // Special functions

  static V expit(V x) { return 1 / (1 + exp(-x)); }

  // From here on, erfc is zero.
  static constexpr T kErfcLimit = kSingle<V> ? 10.5 : 27.5;

  // factor * erfc(a) for a >= 0. The square of `a` comes apart, as exp magnifies its rounding.
  static V error_tail(V a, Sum square, T factor) {
    const V inverse = 1 / (a + C::erfc_centre);
    const V rest = polynomial((a - C::erfc_centre) * inverse, C::erfc) * inverse * factor;
    const Reduced reduced = reduce(-square.high);
    const V r = reduced.r - square.low;
    return scale(fma(rest, fma(r * r, polynomial(r, C::exp), r), rest), reduced.n);
  }

  static V erf(V x) {
    const V a = at_most(abs(x), 6), z = a * a, small = fma(a, polynomial(z, C::erf), a);
    if (all_below(a, 1)) return flip_sign(small, x);
    return flip_sign(a < 1 ? small : 1 - error_tail(a, {z, V{}}, 1), x);
  }

  static V erfc(V x) {
    const V a = at_most(abs(x), kErfcLimit), tail = error_tail(a, exact_product(a, a), 1);
    return x < 0 ? 2 - tail : x == 0 ? splat<V>(1) : tail;
  }

  static V ndtr(V x) {
    constexpr T kRootHalf = 0.70710678118654752440;
    const V a = at_most(abs(x), kErfcLimit / kRootHalf);
    const V tail = error_tail(a * kRootHalf, exact_product(a, a * T(0.5)), 0.5);
    return x > 0 ? 1 - tail : x == 0 ? splat<V>(0.5) : tail;
  }

  // Logarithms

  // |x| = 2**exponent * m, with m from `lowest` to twice that, in the run `run` % 16 of that range.
  struct Split {
    V exponent, m;
    Bits<V> run;
  };

  static Split split(V x, T lowest, bool ordinary) {
    V offset = splat<V>(kIntegral<V> + kBias<V>);
    if (!ordinary) {
      x = abs(x);
      const auto subnormal = x < Limits<V>::min();
      x = subnormal ? x * kIntegral<V> : x;
      offset = subnormal ? offset + kFractionBits<V> : offset;
    }
    const Bits<V> start = bits(splat<V>(lowest)), moved = bits(x) + (bits(splat<V>(1)) - start);
    const Bits<V> fraction = moved & (bits(splat<V>(Limits<V>::min())) - 1);
    return {V(moved >> kFractionBits<V> | bits(splat<V>(kIntegral<V>))) - offset,
            V(fraction + start), moved >> (kFractionBits<V> - 4)};
  }

  // `result` where x is positive and finite, and the logarithm of x elsewhere.
  static V with_log_limits(V result, V x) {
    result = x < kInfinity<V> ? result : x;
    result = x == 0 ? splat<V>(-kInfinity<V>) : result;
    return x < 0 ? splat<V>(kNan) : result;
  }

  // The logarithm that `op` names. The natural one adds a small `extra` before it rounds.
  template <Op op>
  static V logarithm(V x, V extra) {
#if defined(__AVX512F__)
    // An infinite e or a NaN m gives the limits unaided, except through the exact sum of log10.
    const bool ordinary = op != Op::log10 || all_ordinary(x);
    const V m = mantissa_of(x), e = exponent_of(x) - exponent_of(m);
#else
    const bool ordinary = all_ordinary(x);
    const auto [e, m, run] = split(x, T(0.7072), ordinary);
#endif
    // log(1 + f) = 2 atanh(s) = f + s * rest, so the rounding of s touches only the smaller term.
    const V f = m - 1, s = f / (m + 1), z = s * s;
    const V rest = fma(z, polynomial(z, C::log), -f);
    V result;
    if constexpr (op == Op::log) {
      result = fma(e, C::ln2[0], f + fma(s, rest, fma(e, C::ln2[1], extra)));
    } else {
      const auto& factor = op == Op::log2 ? C::log2_e : C::log10_e;
      const auto [high, low] = exact_product(f, splat<V>(factor[0]));
      // log10 keeps the error of this sum, or powers of ten would not give integers.
      const auto [large, lost] = exact_sum(op == Op::log2 ? e : e * C::log10_2[0], high);
      const V tiny = op == Op::log2 ? low : fma(e, C::log10_2[1], low) + lost;
      result = large + fma(s * factor[0], rest, fma(f, factor[1], tiny));
    }
    return ordinary ? result : with_log_limits(result, x);
  }

  template <Op op>
  static V log(V x) {
    return logarithm<op>(x, splat<V>(-0.0));
  }

  static V log1p(V x) {
    const V u = x + 1;
    const V lost = ((u > 0) & (u < kInfinity<V>)) ? (x - (u - 1)) / u : V{};
    return abs(x) < Limits<V>::epsilon() ? fma(x * T(-0.5), x, x) : logarithm<Op::log>(u, lost);
  }

  // log(x + sqrt(x**2 - 1)), carrying every rounding error. For huge x it is log(x) + log(2).
  static V acosh(V x) {
    const Sum square = exact_product(x, x);
    const V root = sqrt(square.high - 1 + square.low);
    const Sum back = exact_product(root, root);
    const V residual = square.high - 1 - back.high + (square.low - back.low);
    const Sum u = exact_sum(x, root);
    const V extra = fma(root + root, u.low, residual) / ((root + root) * u.high);
    const auto huge = x > kIntegral<V>;
    const V result = logarithm<Op::log>(huge ? x : u.high, huge ? splat<V>(kLn2) : extra);
    return x > 1 ? result : x == 1 ? V{} : splat<V>(kNan);
  }

  // Powers

  // log|x| to about 11 more bits than T has, since exp turns absolute error into relative error.
  static Sum precise_log(V x, bool ordinary) {
    const auto [e, m, run] = split(x, T(47) / 64, ordinary);
    const V r = fma(m, lookup(C::inverse, run), -1), half = r * T(-0.5);
    const V quadratic = fma(half, r, r);
    const Sum sum = exact_sum(fma(e, C::ln2[0], lookup(C::log_high, run)), quadratic);
    const V low = fma(e, C::ln2[1], lookup(C::log_low, run)) + fma(half, r, r - quadratic);
    return exact_sum(sum.high, fma(r * r * r, polynomial(r, C::log_narrow), low + sum.low));
  }

  // Errs by little more than its last rounding, so that powers such as 10**3 come out exact.
  static V precise_exp(V high, V low) {
    const V rounded = fma(high, C::log2_e[0], kRounder<V> / 16), n = rounded - kRounder<V> / 16;
    const V r = fma(n, -C::ln2[0], high) + fma(n, -C::ln2[1], low);
    const V p = fma(r * r, polynomial(r, C::exp_narrow), r);
    const V power = lookup(C::exp2_high, bits(rounded));
    return scale(power + fma(power, p, lookup(C::exp2_low, bits(rounded))), n);
  }

  static auto is_integer(V magnitude) {
    const V bounded = at_most(magnitude, kIntegral<V>);
    return bounded + kIntegral<V> - kIntegral<V> == bounded;
  }

  static V pow(V x, V y) {
    const bool ordinary = all_ordinary(x);
    const Sum log_x = precise_log(x, ordinary);
    auto [high, low] = exact_product(y, log_x.high);
    low = fma(y, log_x.low, low);
    if (ordinary && all_below(abs(high), kExpLimit)) [[likely]]
      return precise_exp(high, low);

    high = y * with_log_limits(log_x.high, abs(x));
    V result = precise_exp(clamp(high), abs(high) < kExpLimit ? low : V{});
    result = ((y == 0) | (x == 1) | ((x == -1) & (y == y))) ? splat<V>(1) : result;
    const V if_integer = is_integer(abs(y) * T(0.5)) ? result : flip_sign(result, x);
    const V if_not = ((x < 0) & (x > -kInfinity<V>)) ? splat<V>(kNan) : result;
    return is_integer(abs(y)) ? if_integer : if_not;
  }

  // The last step has an exact residual, so that perfect cubes give their roots.
  static V cbrt(V x) {
    // The cube root on [1, 2] to 16 bits, interpolated at Chebyshev nodes.
    static constexpr T kGuess[] = {0.50924813, 0.71174239, -0.29395412, 0.083079035, -0.010102212};
    const bool ordinary = all_ordinary(abs(x));
    const auto [e, m, run] = split(abs(x), 1, ordinary);
    const V n = fma(e, T(1) / 3, kRounder<V>) - kRounder<V>, left = fma(n, -3, e);
    const V a = m * power_of_two(left);
    // The second factor is the cube root of 2**left, for -1, 0 and 1.
    V y = polynomial(m, kGuess) * fma(fma(left, T(0.02681079), T(0.23311026)), left, 1);
    if constexpr (!kSingle<V>) y *= fma(y * y, y, a + a) / fma(y * y, y + y, a);  // Halley's step
    const Sum square = exact_product(y, y), cube = exact_product(square.high, y);
    y -= fma(square.low, y, cube.high - a + cube.low) / (3 * square.high);
    y = flip_sign(y * power_of_two(n), x);
    return ordinary ? y : ((x != 0) & (abs(x) < kInfinity<V>)) ? y : x;
  }

  // Sine and cosine

  // Beyond this, the parts of pi / 2 no longer reduce an argument accurately.
  static constexpr T kTrigLimit =
      kSingle<V> ? (kHasFma ? 0x1p16 : 0x1p9) : (kHasFma ? 0x1p40 : 0x1p20);

  template <Op op>
  [[gnu::noinline, gnu::cold]] static V with_huge_arguments(V result, V x) {
    for (int i = 0; i < kLanes<T>; ++i) {
      if (std::fabs(double{x[i]}) >= kTrigLimit) result[i] = from_libm<op>(x[i]);
    }
    return result;
  }

  template <Op op>
  static V trigonometric(V x) {
    // |x| = n pi / 2 + r + low, where only the last step to r rounds.
    const V a = abs(x), rounded = fma(a, 1 / C::half_pi[0], kRounder<V>), n = rounded - kRounder<V>;
    V r = a;
    for (int i = 0; i < (kHasFma ? 2 : 3); ++i) {
      r = fma(n, -(kHasFma ? C::half_pi : C::half_pi_short)[i], r);
    }
    const V low = n * -(kHasFma ? C::half_pi[2] : C::half_pi_short[3]), z = r * r;
    const V sine = r + fma(r * z, polynomial(z, C::sin), low);
    const V cosine = fma(z, polynomial(z, C::cos), 1);
    const Bits<V> quadrant = bits(rounded) + (op == Op::sin ? 0 : 1);
    V result = (quadrant & 1) == 0 ? sine : cosine;
    result =
        flip_sign(result, quadrant << (8 * sizeof(T) - 2) ^ (op == Op::sin ? bits(x) : Bits<V>{}));
    return all_below(a, kTrigLimit) ? result : with_huge_arguments<op>(result, x);
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
