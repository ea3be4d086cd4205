// The tails and quantiles of the normal distribution, in double precision.
#pragma once

#include "_ops/fits.h"
#include "_ops/special.h"

namespace xt::ops {
namespace {

XT_OUT_OF_LINE double scaled_erfc(double x) {
  if (x == 0 || is_inf(x)) return x == 0 ? 1 : x > 0 ? 0 : kInf;
  const double size = fabs(x), right = kErfcx((size - 4) / (size + 4)) / (size + 4);
  if (x > 0) return right;
  if (x < -27) return kInf;
  const double square = x * x;
  return 2 * exp(square) * (1 + fma(x, x, -square)) - right;
}

inline Z squared(Z z) { return {(z.re - z.im) * (z.re + z.im), 2 * z.re * z.im}; }

XT_OUT_OF_LINE Z scaled_erfc(Z z) {
  if (z.im == 0) return {scaled_erfc(z.re), -z.im};
  if (is_inf(z) && !is_nan(z)) return z.re == -kInf ? Z(kNaN, kNaN) : Z(0);
  const Z growth = exp(squared(z));
  if (magnitude(z) < 0.5) return growth * (Z(1) - erf_series(z));
  const auto [integral, residue] = erfc_quadrature(z.re < 0 ? -z : z);
  const Z right = residue == Z(0) || growth == Z(0) ? integral : integral + growth * residue;
  return z.re < 0 ? scaled(growth, 2) - right : right;
}

XT_OUT_OF_LINE double log_ndtr(double x) {
  const double half_square = 0.5 * x * x, scaled_tail = 0.5 * scaled_erfc(fabs(x) * kRootHalf);
  if (!(x > 0)) return log(scaled_tail) - half_square;
  if (x > 40) return -0.0;
  return log1p(-scaled_tail * (1 - fma(0.5 * x, x, -half_square)) * exp(-half_square));
}

// The principal value.
XT_OUT_OF_LINE Z log_ndtr(Z z) {
  if (z.im == 0) return {log_ndtr(z.re), z.im};
  const Z half_square = scaled(squared(z), 0.5), w = scaled(z, kRootHalf);
  if (z.re > 0 && half_square.re > -700) return log1p(scaled(erfc(w), -0.5));
  const Z result = log(scaled(scaled_erfc(-w), 0.5)) - half_square;
  return {result.re, atan2(sin(result.im), cos(result.im))};
}

// erfinv(x) / x, of 1 - x**2, which callers can form without cancellation.
XT_OUT_OF_LINE double erfinv_ratio(double complement) {
  if (complement == 0) return kInf;
  const double w = -log(complement);
  if (w <= 4) return kErfinvNear(w);
  const double u = log(w);
  return sqrt(w) * (u < 3 ? kErfinvMiddle(u) : kErfinvFar(u));
}

inline double inverse_erf(double x) { return x * erfinv_ratio((1 - x) * (1 + x)); }
inline double inverse_ndtr(double p) {
  return (2 * p - 1) * erfinv_ratio(4 * p * (1 - p)) / kRootHalf;
}

}  // namespace
}  // namespace xt::ops
