// Vectorised inverse and quotient functions, which carry their rounding errors to the last
// addition.
#pragma once

#include "_cpu/loops/vector_math.h"
#include "_ops/real.h"

namespace xt::cpu::XT_ISA {
namespace {

// atan(r) = r + r**3 P(r**2) for |r| <= 0.5, interpolated at Chebyshev nodes, to 2**-29.8 and
// 2**-59.8. The first part of pi / 4 multiplies exactly by up to 4.
template <class T>
struct Arctangent;
// clang-format off
template <>
struct Arctangent<float> {
  static constexpr float quarter_pi[] = {0x1.921fbp-1f, 0x1.5110b4p-23f};
  static constexpr float p[] = {-0x1.555556p-2f, 0x1.9998f2p-3f, -0x1.24733ep-3f, 0x1.c2d66cp-4f,
      -0x1.514dfcp-4f, 0x1.5a176ep-5f};
};
template <>
struct Arctangent<double> {
  static constexpr double quarter_pi[] = {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
  static constexpr double p[] = {-0x1.5555555555555p-2, 0x1.99999999998e0p-3, -0x1.24924924881f5p-3,
      0x1.c71c71c014e0dp-4, -0x1.745d16016ea5fp-4, 0x1.3b138e4b5b747p-4, -0x1.110ea393fffe2p-4,
      0x1.e1a795c3fb24fp-5, -0x1.ad441c37157fap-5, 0x1.7b1d7856d14a5p-5, -0x1.37ce51c509047p-5,
      0x1.99984c3613cd5p-6, -0x1.2dd40041c2c27p-7};
};
// clang-format on

template <class T>
struct Inverse {
  using M = Math<T>;
  using V = Vector<T>;
  using C = Constants<T>;
  using Sum = typename M::Sum;
  static constexpr T kInf = kInfinity<V>;
  // Below this, an odd function with slope 1 rounds to its argument.
  static constexpr T kTiny = kSingle<V> ? 0x1p-13 : 0x1p-28;

  // Exact for operands in either order.
  static Sum two_sum(V a, V b) {
    const V sum = a + b, taken = sum - a;
    return {sum, (a - (sum - taken)) + (b - taken)};
  }

  // What is left of `a` after the quotient `q` of it by `b`.
  static V left_over(Sum a, V q, Sum b) {
    const Sum back = M::exact_product(q, b.high);
    return fma(-q, b.low, a.high - back.high - back.low + a.low);
  }

  static Sum root_of(Sum a) {
    const V root = sqrt(a.high);
    return {root, left_over(a, root, {root, V{}}) / at_least(root + root, Limits<V>::min())};
  }

  // A power of two that brings a magnitude to where squares neither overflow nor underflow.
  // Of such a factor, it gives the reciprocal.
  static V safe_factor(V size) {
    constexpr T kLimit = kSingle<V> ? 0x1p40 : 0x1p400, kStep = kSingle<V> ? 0x1p100 : 0x1p700;
    return size > kLimit ? splat<V>(1 / kStep) : size < 1 / kLimit ? splat<V>(kStep) : splat<V>(1);
  }

  // `extra` plus the angle of the point (b, a), mirrored in the y axis where `side` is negative.
  // The magnitudes a and b are of ordinary size, and not both zero.
  static V angle(V a, V b, V side, V extra) {
    using A = Arctangent<T>;
    const auto steep = b < a;
    const V least = steep ? b : a, most = steep ? a : b;
    const auto diagonal = least + least > most;
    const V top = diagonal ? least - most : least;
    const Sum bottom = M::exact_sum(most, diagonal ? least : V{});
    const V r = top / bottom.high, z = r * r;
    // Near underflow the product in left_over is no longer exact, and r is good enough alone.
    const auto tiny = abs(top) < 8 * kIntegral<V> * Limits<V>::min();
    const V low = tiny ? V{} : left_over({top, V{}}, r, bottom) / bottom.high;
    const V tail = fma(r * z, M::polynomial(z, A::p), low);
    // The angle is `eighths` of a turn, plus or minus atan(r).
    V eighths = diagonal ? splat<V>(1) : V{};
    eighths = steep ? 2 - eighths : eighths;
    eighths = flip_sign(splat<V>(1), side) < 0 ? 4 - eighths : eighths;
    const V sign = steep ? -side : side;
    const Sum sum = M::exact_sum(eighths * A::quarter_pi[0], flip_sign(r, sign));
    return sum.high + (fma(eighths, A::quarter_pi[1], flip_sign(tail, sign)) + (sum.low + extra));
  }

  static V atan(V x) { return flip_sign(angle(at_most(abs(x), 0x1p60), splat<V>(1), V{}, V{}), x); }

  static V atan2(V y, V x) {
    const V a = abs(y), b = abs(x), most = a < b ? b : a, one = splat<V>(1);
    // The smallest step that will do, since a scaled operand must not underflow before the result.
    const V factor = most > Limits<V>::max() * T(0x1p-30) ? one * T(0x1p-30)
                     : most < T(0x1p-30)                  ? one * T(0x1p60)
                                                          : one;
    const V up = most == kInf ? (a == kInf ? one : V{}) : a * factor;
    const V across = most == kInf ? (b == kInf ? one : V{}) : most == 0 ? one : b * factor;
    return ((x == x) & (y == y)) ? flip_sign(angle(up, across, x, V{}), y) : x + y;
  }

  // sqrt(1 - a**2)
  static Sum other_leg(V a) {
    const Sum square = M::exact_product(a, a), rest = M::exact_sum(splat<V>(1), -square.high);
    return root_of(M::exact_sum(rest.high, rest.low - square.low));
  }

  static V asin(V x) {
    const V a = abs(x);
    const Sum leg = other_leg(a);
    return flip_sign(angle(a, leg.high, V{}, -a * leg.low), x);
  }

  static V acos(V x) {
    const Sum leg = other_leg(abs(x));
    return angle(leg.high, abs(x), x, x * leg.low);
  }

  // log(a + sqrt(a**2 + 1)). For huge a it is log(a) + log(2).
  static V asinh(V x) {
    const V a = abs(x);
    const Sum square = M::exact_product(a, a), sum = two_sum(square.high, splat<V>(1));
    const Sum root = root_of({sum.high, sum.low + square.low}), u = M::exact_sum(root.high, a);
    const auto huge = a > kIntegral<V>;
    const V extra = huge ? splat<V>(M::kLn2) : (u.low + root.low) / u.high;
    return a < kTiny ? x : flip_sign(M::template logarithm<Op::log>(huge ? a : u.high, extra), x);
  }

  static V atanh(V x) {
    const V a = abs(x), one = splat<V>(1);
    const Sum top = M::exact_sum(one, a), bottom = M::exact_sum(one, -a);
    const V q = top.high / bottom.high;
    const V half = T(0.5) * M::template logarithm<Op::log>(q, left_over(top, q, bottom) / top.high);
    return a < kTiny ? x : flip_sign(a < 1 ? half : a == 1 ? one * kInf : one * M::kNan, x);
  }

  static V tan(V x) {
    // |x| = n pi / 2 + r. Each part of pi / 2 but the last two comes off exactly.
    constexpr int kParts = kHasFma ? 3 : 4;
    const T* parts = kHasFma ? C::half_pi : C::half_pi_short;
    const V a = abs(x), rounded = fma(a, 1 / C::half_pi[0], kRounder<V>), n = rounded - kRounder<V>;
    V head = a;
    for (int i = 0; i < kParts - 2; ++i) head = fma(n, -parts[i], head);
    const Sum step = M::exact_product(n, splat<V>(-parts[kParts - 2])),
              near = two_sum(head, step.high);
    const auto [r, low] = two_sum(near.high, fma(n, -parts[kParts - 1], near.low + step.low));
    const V z = r * r;
    const Sum sine =
        M::exact_sum(r, fma(r * z, M::polynomial(z, C::sin), fma(z * T(-0.5), low, low)));
    const Sum cosine = M::exact_sum(splat<V>(1), fma(z, M::polynomial(z, C::cos), -r * low));
    const auto even = (bits(rounded) & 1) == 0;
    const Sum top = {even ? sine.high : cosine.high, even ? sine.low : cosine.low};
    const Sum bottom = {even ? cosine.high : -sine.high, even ? cosine.low : -sine.low};
    const V q = top.high / bottom.high;
    const V result = flip_sign(q + left_over(top, q, bottom) / bottom.high, x);
    return all_below(a, M::kTrigLimit) ? result
                                       : M::template with_huge_arguments<Op::tan>(result, x);
  }

  static V hypot(V x, V y) {
    const V factor = safe_factor(abs(x) < abs(y) ? abs(y) : abs(x)), a = x * factor, b = y * factor;
    const Sum aa = M::exact_product(a, a), bb = M::exact_product(b, b),
              sum = two_sum(aa.high, bb.high);
    const Sum root = root_of({sum.high, sum.low + (aa.low + bb.low)});
    return ((abs(x) == kInf) | (abs(y) == kInf)) ? splat<V>(kInf)
                                                 : (root.high + root.low) * safe_factor(factor);
  }

  // Of a complex number. It is about 1 ULP off, which spares it the long sums of `hypot`.
  static V magnitude(V x, V y) {
    const V factor = safe_factor(abs(x) < abs(y) ? abs(y) : abs(x)), a = x * factor, b = y * factor;
    const V root = sqrt(fma(a, a, b * b)) * safe_factor(factor);
    return ((abs(x) == kInf) | (abs(y) == kInf)) ? splat<V>(kInf) : root;
  }

  static V logaddexp(V a, V b) {
    return a == b ? a + M::kLn2 : (a < b ? b : a) + M::log1p(M::exp(-abs(a - b)));
  }

  // Needs FMA, which makes the remainder of a quotient that is at most one too large exact.
  static V remainder(V x, V y) {
    const V a = abs(x), b = abs(y), q = a / b;
    V rest = fma(kIntegral<V> - (q + kIntegral<V>), b, a);
    rest = rest < 0 ? rest + b : rest;
    rest = flip_sign(((rest > 0) & ((x < 0) != (y < 0))) ? b - rest : rest, y);
    if (all_below(q, kIntegral<V>) && all_below(b, kInf)) return rest;
    for (int i = 0; i < kLanes<T>; ++i) {
      if (!(q[i] < kIntegral<V> && b[i] < kInf)) rest[i] = ops::floor_remainder(x[i], y[i]);
    }
    return rest;
  }

  static V fmod(V x, V y) { return flip_sign(remainder(abs(x), abs(y)), x); }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
