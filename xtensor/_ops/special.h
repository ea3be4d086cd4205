// The special functions, with SciPy's edge cases.
#pragma once

#include "_ops/complex.h"

namespace xt::ops {
namespace {

using ::erf;

constexpr double kRootHalf = 0.70710678118654752440;

#ifdef __CUDA_ARCH__
using Precise = Twofold<double>;

// NVIDIA allows erfc 4 ULP in single precision, and 5 in double.
inline float erfc(float x) { return float(::erfc(double{x})); }

// The real case of erfc_by_quadrature, below, on the grid of midpoints.
inline double erfc(double x) {
  if (!(x > 0.5)) return 1 - erf(x);
  if (x > 28) return 0;
  // exp(-t**2) at t = 0.25, 0.75 and so on.
  constexpr double kWeights[] = {
      0.9394130628134758,     0.569782824730923,      0.2096113871510978,     0.04677062238395898,
      0.006329715427485747,   0.0005195746821548384,  2.586810022265412e-05,  7.811489408304491e-07,
      1.4307241918567688e-08, 1.5893910094516368e-10, 1.0709232382508077e-12, 4.37661850287085e-15,
      1.0848552640429378e-17};
  double sum = 0;
  for (int k = 12; k >= 0; --k) {
    const double t = 0.25 + 0.5 * k;
    sum += kWeights[k] / fma(x, x, t * t);
  }
  const Precise square = Precise{x} * Precise{x},
                over_pi = {0.3183098861837907, -1.9678676675182486e-17};
  const Precise factor = Precise{x} * Precise{sum} * over_pi * Precise{1, -square.low};
  const double decay = exp(-square.high), residue = x < 2 * kPi ? 2 / (1 + exp(4 * kPi * x)) : 0;
  return fma(decay, factor.high, fma(decay, factor.low, residue));
}

// For a positive normal number.
inline Precise precise_log(Precise x) {
  const long long shift = (bit_cast<long long>(x.high) - bit_cast<long long>(kRootHalf)) >> 52;
  const Precise m = x * Precise{bit_cast<double>((1023 - shift) << 52)};
  const Precise s = (m + Precise{-1}) / (m + Precise{1}), square = s * s;
  Precise series{0};
  for (double k = 41; k > 0; k -= 2) series = series * square + Precise{2} / Precise{k};
  return series * s + Precise{double(shift)} * Precise{0.6931471805599453, 2.3190468138462996e-17};
}

// Among the negative numbers where log|gamma| has zeros, CUDA's lgamma cancels and has no bound on
// its relative error. This steps up to where Stirling's series holds, in twice the precision.
inline double log_gamma_among_zeros(double x) {
  constexpr double kStirling[][2] = {
      {1, 12},  {-1, 360},       {1, 1260},       {-1, 1680},        {1, 1188},    {-691, 360360},
      {1, 156}, {-3617, 122400}, {43867, 244188}, {-174611, 125400}, {77683, 5796}};
  Precise z{x}, steps{1}, series{0};
  for (; z.high < 32; z = z + Precise{1}) steps = steps * (z.high < 0 ? -z : z);
  const Precise inverse = Precise{1} / z, square = inverse * inverse;
  for (int k = 10; k >= 0; --k) {
    series = series * square + Precise{kStirling[k][0]} / Precise{kStirling[k][1]};
  }
  const Precise log_root_two_pi = {0.9189385332046728, -3.8782941580672414e-17};
  const Precise leading = (z + Precise{-0.5}) * precise_log(z) + -z + log_root_two_pi;
  return (leading + -precise_log(steps) + series * inverse).high;
}
#else
using ::erfc;
#endif

// Single precision computes in double.
template <Float T>
T log_gamma(T x) {
  if (is_inf(x)) return x;
#ifdef __CUDA_ARCH__
  if (is_same<T, double> && x > -24 && x < -2 && x != rint(x)) return T(log_gamma_among_zeros(x));
  return T(lgamma(double{x}));
#elif defined(__GLIBC__)
  int sign;  // plain lgamma has all threads write this to one global
  return T(lgamma_r(x, &sign));
#else
  return T(lgamma(double{x}));
#endif
}

// The tail magnifies the rounding of its argument x**2 times, so that is made up for.
template <Float T>
T ndtr(T x) {
  constexpr T high = T(kRootHalf), low = T(kRootHalf - high - 4.833646656726457e-17);
  const T a = -x * high, lost = fma(-x, high, -a) - x * low, tail = T(0.5) * erfc(a);
  return a > 1 && a < 30 ? tail - tail * (2 * a * lost) : tail;
}

// (exp(x) - 1) / x
XT_OUT_OF_LINE double relative_exp(double x) {
  if (x == 0 || x == kInf) return x + 1;
  return x < kExpLimit ? expm1(x) / x : exp(0.5 * x) / x * exp(0.5 * x);
}

XT_OUT_OF_LINE double relative_entropy(double x, double y) {
  if (is_nan(x) || is_nan(y)) return kNaN;
  if (!(x > 0 && y > 0)) return x == 0 && y >= 0 ? 0 : kInf;
  const double ratio = x / y;
  if (ratio > 0.5 && ratio < 2) return x * log1p((x - y) / y);
  return x * (ratio > 1e-300 && ratio < kInf ? log(ratio) : log(x) - log(y));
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
struct Quadrature {
  Z integral, residue;  // erfc(z) = exp(-z**2) * integral + residue
};

XT_OUT_OF_LINE Quadrature erfc_quadrature(Z z) {
  constexpr double kStep = 0.5;
  const double phase = fabs(z.im) / kStep - floor(fabs(z.im) / kStep);
  const bool from_zero = phase > 0.25 && phase < 0.75;
  const Z inverse = Z(1) / z;
  Z sum = from_zero ? scaled(inverse, 0.5) : Z(0);
  for (int k = 13; k > 0; --k) {
    const double t = kStep * (from_zero ? k : k - 0.5);
    sum = sum + Z(exp(-t * t)) / (z + scaled(inverse, t * t));
  }
  sum = scaled(sum, 2 * kStep / kPi);
  if (!(z.re < kPi / kStep)) return {sum, 0};
  const Z turn = exp(scaled(z, 2 * kPi / kStep));
  return {sum, Z(2) / (from_zero ? Z(1) - turn : Z(1) + turn)};
}

inline Z erfc_by_quadrature(Z z) {
  const auto [x, y] = z;
  const double growth = (y - x) * (y + x);
  if (growth < -750) return 0;
  if (x == 0 && fabs(y) > 27) return {1, -copysign(kInf, y)};
  const auto [integral, residue] = erfc_quadrature(z);
  const Z result = times_exp(growth, integral * Z(cos(2 * x * y), -sin(2 * x * y))) + residue;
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
