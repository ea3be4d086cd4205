// The gamma function and its relatives, in double precision and with SciPy's edge cases.
#pragma once

#include "_ops/fits.h"
#include "_ops/special.h"

namespace xt::ops {
namespace {

constexpr double kRootTwoPi = 2.50662827463100050242, kLogRootTwoPi = 0.91893853320467274178;
// A sum is complete when its next term is no more than this part of it.
constexpr double kNegligible = 0x1p-54;

// From here on, the asymptotic series below have double precision.
constexpr double kAsymptotic = 10;
// Of the Bernoulli numbers B(n) for n = 2, 4 and so on: B(n) / (n (n - 1)), B(n) / n and B(n) / n!.
constexpr double kStirlingTerms[] = {1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                                     1. / 1188, -691. / 360360, 1. / 156,  -3617. / 122400};
constexpr double kDigammaTerms[] = {1. / 12,  -1. / 120,     1. / 252, -1. / 240,
                                    1. / 132, -691. / 32760, 1. / 12,  -3617. / 8160};
constexpr double kZetaTerms[] = {
    0.08333333333333333,   -0.001388888888888889,  3.306878306878307e-05,  -8.267195767195768e-07,
    2.08767569878681e-08,  -5.284190138687493e-10, 1.3382536530684679e-11, -3.3896802963225827e-13,
    8.586062056277845e-15, -2.174868698558062e-16, 5.5090028283602295e-18, -1.3954464685812522e-19};

template <int N>
Z polynomial(Z z, const double (&terms)[N]) {
  Z sum = 0;
  for (int k = N - 1; k >= 0; --k) sum = sum * z + Z(terms[k]);
  return sum;
}

inline bool is_whole(double x) { return x == floor(x); }
inline bool is_pole(double x) { return x <= 0 && is_whole(x); }
// (-1)**n
inline double alternating(double n) { return is_whole(0.5 * n) ? 1 : -1; }

// sin(pi x)
inline double sin_pi(double x) {
  const double n = rint(x);
  return alternating(n) * sin(kPi * (x - n));
}

// log(gamma(x)) less (x - 1/2) log(x) - x + log(2 pi) / 2, from kAsymptotic on.
template <class T>
T stirling_rest(T x) {
  const T inverse = T(1) / x;
  return inverse * polynomial(inverse * inverse, kStirlingTerms);
}

// The gamma function as a fraction, whose parts are in range even where it is not.
struct Fraction {
  double top, bottom;
};

// By the recurrence from the nearest whole number, which keeps factorials exact.
inline Fraction gamma_by_steps(double x) {
  const double t = x - rint(x);
  Fraction result = {1, 1 + t * kInverseGamma(t)};
  for (double factor = x - 1; factor > t + 0.5; --factor) result.top *= factor;
  for (double factor = x; factor < t + 0.5; ++factor) result.bottom *= factor;
  return result;
}

// 1 / gamma(x), for x of moderate size.
XT_OUT_OF_LINE double inverse_gamma(double x) {
  const Fraction fraction = gamma_by_steps(x);
  return fraction.bottom / fraction.top;
}

XT_OUT_OF_LINE double gamma_function(double x) {
  if (x == 0) return 1 / x;
  if (is_nan(x) || is_pole(x)) return kNaN;
  const double size = fabs(x);
  if (size < 32) {
    const Fraction fraction = gamma_by_steps(x);
    return fraction.top / fraction.bottom;
  }
  if (size > 200) return x > 0 ? kInf : 0 * sin_pi(x);
  const double half = pow(size, 0.5 * size);
  const double rest = half * exp(-size) * (kRootTwoPi / sqrt(size)) * exp(stirling_rest(size));
  return x > 0 ? half * rest : kPi / (size * sin_pi(x) * rest) / half;
}

// Near the negative axis the series fail, and elsewhere they only need a large argument.
inline bool needs_reflection(Z z) { return z.re < 0 && fabs(z.im) < kAsymptotic; }
inline bool needs_steps(Z z) { return z.re < kAsymptotic && fabs(z.im) < kAsymptotic; }

XT_OUT_OF_LINE Z gamma_function(Z z) {
  if (!is_finite(z) || (z.im == 0 && is_pole(z.re))) return {kNaN, kNaN};
  if (z.im == 0) return {gamma_function(z.re), z.im};
  const bool reflected = needs_reflection(z);
  Z w = reflected ? Z(1) - z : z, steps = 1;
  for (; needs_steps(w); ++w.re) steps = steps * w;
  const Z logarithm = (w - Z(0.5)) * log(w) - w + Z(kLogRootTwoPi) + stirling_rest(w);
  if (!reflected) return exp(logarithm) / steps;
  const double n = rint(z.re);
  return scaled(exp(-logarithm) * steps, kPi * alternating(n)) / sin(scaled(z - Z(n), kPi));
}

template <class T>
T digamma_series(T x) {
  const T inverse = T(1) / x, square = inverse * inverse;
  return log(x) - (T(0.5) * inverse + square * polynomial(square, kDigammaTerms));
}

XT_OUT_OF_LINE double digamma(double x) {
  if (x == 0) return -1 / x;
  if (is_nan(x) || is_pole(x)) return kNaN;
  double sum = 0;
  if (x < 0) {
    const double t = x - rint(x);
    sum = fabs(t) == 0.5 ? 0 : -kPi / tan(kPi * t);
    x = 1 - x;
  }
  if (x >= kAsymptotic) return sum + digamma_series(x);
  if (x < 1) sum -= 1 / x++;
  while (x > 2) sum += 1 / --x;
  constexpr double kRoot[] = {1.4616321449683622, 9.549995429965697e-17};
  return sum + (x - kRoot[0] - kRoot[1]) * kDigamma(x) / x;
}

XT_OUT_OF_LINE Z digamma(Z z) {
  if (z.im == 0) return is_pole(z.re) ? Z(kNaN, kNaN) : Z(digamma(z.re), z.im);
  Z sum = 0;
  if (needs_reflection(z)) {
    sum = Z(-kPi) / tan(scaled(z - Z(rint(z.re)), kPi));
    z = Z(1) - z;
  }
  for (; needs_steps(z); ++z.re) sum = sum - Z(1) / z;
  return sum + digamma_series(z);
}

// The sum of (1 + k / q)**-s from k = 0 on, by the Euler-Maclaurin formula. `excess` is s - 1.
inline double zeta_tail(double s, double excess, double q) {
  const double inverse = 1 / q;
  double factor = s * inverse, sum = 0;
  for (const double term : kZetaTerms) {
    sum += term * factor;
    factor *= (s + 1) * inverse * ((s + 2) * inverse);
    s += 2;
  }
  return q / excess + (0.5 + sum);
}

// For s > 1 and q > 0.
XT_OUT_OF_LINE double positive_zeta(double s, double q) {
  if (is_inf(q)) return 0;
  double sum = 0;
  for (; q < 7 + 0.7 * s; ++q) {
    const double term = pow(q, -s);
    sum += term;
    if (!(term * q > kNegligible * sum * (s - 1))) return sum;
  }
  // The first term alone may underflow where the sum does not.
  return sum + pow(q, 1 - s) * (zeta_tail(s, s - 1, q) / q);
}

XT_OUT_OF_LINE double hurwitz_zeta(double s, double q) {
  if (s == 1 || (s > 1 && is_pole(q))) return kInf;
  if (!(s > 1) || is_nan(q)) return kNaN;
  if (q > 0) return positive_zeta(s, q);
  if (!is_whole(s)) return kNaN;
  // The terms below zero are the difference of two more such sums.
  const double sign = alternating(s);
  return positive_zeta(s, q - floor(q)) + sign * positive_zeta(s, ceil(q) - q) -
         sign * positive_zeta(s, 1 - q);
}

// For s >= 0. Only the primes need a power.
inline double zeta_from_zero(double s, double excess) {
  if (s > 60) return 1;
  const double two = exp(-s * kLn2), three = exp(-s * 1.0986122886681098),
               five = exp(-s * 1.6094379124341003), seven = exp(-s * 1.9459101490553132);
  const double small = three * three + two * two * two + seven + two * three + five + two * two;
  return two * five * zeta_tail(s, excess, 10) + small + three + two + 1;
}

XT_OUT_OF_LINE double riemann_zeta(double s) {
  if (fabs(s) < 0x1p-30) return -0.5 - kLogRootTwoPi * s;
  if (!(s < 0)) return zeta_from_zero(s, s - 1);
  const double x = -s, sine = sin_pi(0.5 * s);
  if (sine == 0) return 0;
  const double rest = x / kPi * sine * zeta_from_zero(1 + x, x);
  if (x < 170) return gamma_function(x) * pow(2 * kPi, s) * rest;
  const double half = pow(x / (2 * kPi * 2.718281828459045), 0.5 * x);
  return half * (rest * kRootTwoPi / sqrt(x) * exp(stirling_rest(x))) * half;
}

XT_OUT_OF_LINE double polygamma(double n, double x) {
  if (n == 0) return digamma(x);
  if (!is_whole(n)) return kNaN;
  return -alternating(n) * gamma_function(n + 1) * hurwitz_zeta(n + 1, x);
}

// log(gamma(x + a) / gamma(x)) for positive x and x + a, accurate even for a tiny `a`.
XT_OUT_OF_LINE double log_rising(double x, double a) {
  double steps = 0;
  for (; smaller(x, x + a) < kAsymptotic; ++x) steps += log1p(a / x);
  // The difference of the two series is a multiple of u - v, by which Horner's rule can divide.
  const double u = 1 / (x + a), v = 1 / x;
  double value = 0, slope = 0;
  for (int k = 7; k >= 0; --k) {
    slope = slope * (u * u) + value;
    value = value * (v * v) + kStirlingTerms[k];
  }
  const double rests = -a * u * v * (value + u * (u + v) * slope);
  const double ratio = a / x;  // which may have underflowed
  const double rest = fabs(ratio) < 1e-20 ? -0.5 * ratio * (1 + a) : (x - 0.5) * log1p(ratio) - a;
  return a * log(x + a) + rest + rests - steps;
}

XT_OUT_OF_LINE double log_beta(double first, double second) {
  if (is_pole(first) || is_pole(second)) {
    // A pole of the denominator can cancel it, which SciPy allows for 32-bit integers.
    const double low = smaller(first, second), high = larger(first, second);
    if (!(high > 0 && is_whole(high) && low + high <= 0 && low >= -0x1p31)) return kInf;
    first = 1 - low - high;
    second = high;
  }
  const double a = smaller(first, second), b = larger(first, second), sum = a + b;
  if (is_inf(b)) return is_inf(a) ? kNaN : a > 0 ? -kInf : kInf;
  if (a >= kAsymptotic) {
    const double rests = stirling_rest(a) + stirling_rest(b) - stirling_rest(sum);
    return kLogRootTwoPi - 0.5 * log(a) + rests - a * log1p(b / a) - (b - 0.5) * log1p(a / b);
  }
  if (a > 1e-100 && sum < 32) return log(inverse_gamma(sum) / inverse_gamma(a) / inverse_gamma(b));
  if (b >= kAsymptotic && sum >= kAsymptotic) return log_gamma(a) - log_rising(b, a);
  return log_gamma(a) + (log_gamma(b) - log_gamma(sum));
}

XT_OUT_OF_LINE double sinc(double x) { return fabs(x) < 1e-9 ? 1 : sin_pi(x) / kPi / x + 0.0; }

}  // namespace
}  // namespace xt::ops
