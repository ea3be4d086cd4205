// The special functions, with SciPy's edge cases.
#pragma once

#include "_ops/complex.h"

namespace xt::ops {
namespace {

using ::erf, ::erfc;

constexpr double kRootHalf = 0.70710678118654752440;

inline double log_gamma(double x) {
  if (is_inf(x)) return x;
#ifdef __GLIBC__
  int sign;  // plain lgamma has all threads write this to one global
  return lgamma_r(x, &sign);
#else
  return lgamma(x);
#endif
}

// The tail magnifies the rounding of its argument x**2 times, so that is made up for.
template <Float T>
T ndtr(T x) {
  constexpr T high = T(kRootHalf), low = T(kRootHalf - high - 4.833646656726457e-17);
  const T a = -x * high, lost = fma(-x, high, -a) - x * low, tail = T(0.5) * erfc(a);
  return a > 1 && a < 30 ? tail - tail * (2 * a * lost) : tail;
}

// For |z| < 1/2.
inline Z erf_series(Z z) {
  Z sum = 0;
  for (int n = 12; n >= 0; --n) sum = Z(1.0 / (2 * n + 1)) - scaled(sum * z * z, 1.0 / (n + 1));
  return scaled(z * sum, 1.12837916709551257390);
}

// For z in the right half plane: the trapezoidal rule on the integral of
// exp(-z**2 - t**2) / (z + t**2 / z), plus the residue at its pole (Matta and Reichel). Of two
// grids it takes the one whose nodes are further from that pole.
inline Z erfc_by_quadrature(Z z) {
  const auto [x, y] = z;
  const double growth = (y - x) * (y + x);
  if (growth < -750) return 0;
  if (x == 0 && fabs(y) > 27) return {1, -copysign(kInf, y)};
  constexpr double kStep = 0.5;
  const double phase = fabs(y) / kStep - floor(fabs(y) / kStep);
  const bool from_zero = phase > 0.25 && phase < 0.75;
  const Z inverse = Z(1) / z;
  Z sum = from_zero ? scaled(inverse, 0.5) : Z(0);
  for (int k = 13; k > 0; --k) {
    const double t = kStep * (from_zero ? k : k - 0.5);
    sum = sum + Z(exp(-t * t)) / (z + scaled(inverse, t * t));
  }
  Z result = times_exp(growth, scaled(sum, 2 * kStep / kPi) * Z(cos(2 * x * y), -sin(2 * x * y)));
  if (x < kPi / kStep) {
    const Z turn = exp(scaled(z, 2 * kPi / kStep));
    result = result + Z(2) / (from_zero ? Z(1) - turn : Z(1) + turn);
  }
  return {x == 0 ? 1 : result.re, result.im};
}

inline Z erfc(Z z) {
  if (z.im == 0) return {erfc(z.re), -z.im};
  if (magnitude(z) < 0.5) return Z(1) - erf_series(z);
  const Z right = erfc_by_quadrature(z.re < 0 ? -z : z);
  return z.re < 0 ? Z(2) - right : right;
}

inline Z erf(Z z) {
  if (z.im == 0) return {erf(z.re), z.im};
  return magnitude(z) < 0.5 ? erf_series(z) : Z(1) - erfc(z);
}

inline Z ndtr(Z z) { return scaled(erfc(scaled(z, -kRootHalf)), 0.5); }

}  // namespace
}  // namespace xt::ops
