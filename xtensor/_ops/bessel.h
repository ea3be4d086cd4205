// Bessel functions of the orders 0 and 1, in double precision.
//
// As in SciPy, those that oscillate or grow are NaN at infinity.
#pragma once

#include "_ops/complex.h"
#include "_ops/fits.h"

namespace xt::ops {
namespace {

template <int Order>
double evaluate(const auto& of_zero, const auto& of_one, double x) {
  return Order == 0 ? of_zero(x) : of_one(x);
}

// I or J up to 4, from the fit of what follows its first term.
template <int Order>
double near_zero(const auto& of_zero, const auto& of_one, double x) {
  const double square = x * x, rest = square * evaluate<Order>(of_zero, of_one, square);
  return Order == 0 ? 1 + rest : x * (0.5 + rest);
}

// If `Scaled`, times exp(-|x|).
template <int Order, bool Scaled>
XT_OUT_OF_LINE double bessel_i(double x) {
  const double size = fabs(x);
  if (size <= 4) return near_zero<Order>(kI0Near, kI1Near, x) * (Scaled ? exp(-size) : 1);
  const double inverse = 1 / size;
  const double fit = size < 16 ? evaluate<Order>(kI0Middle, kI1Middle, inverse)
                               : evaluate<Order>(kI0Far, kI1Far, inverse);
  const double decayed = (Order == 0 ? fit : copysign(fit, x)) / sqrt(size);
  if (Scaled) return decayed;
  return size < kExpLimit ? decayed * exp(size) : decayed * exp(0.5 * size) * exp(0.5 * size);
}

// If `Scaled`, times exp(x).
template <int Order, bool Scaled>
XT_OUT_OF_LINE double bessel_k(double x) {
  if (x == 0) return kInf;
  if (x > 1) {
    const double root = 1 / sqrt(x);
    return root * evaluate<Order>(kK0Far, kK1Far, root) * (Scaled ? 1 : exp(-x));
  }
  const double singular = log(x) * near_zero<Order>(kI0Near, kI1Near, x);
  const double fit = evaluate<Order>(kK0Near, kK1Near, x * x);
  return (Order == 0 ? fit - singular : 1 / x + (singular + x * fit)) * (Scaled ? exp(x) : 1);
}

// J, or Y if `Second`, from 4 on: a modulus times the cosine or sine of x plus a shift.
template <int Order, bool Second>
double bessel_wave(double x) {
  const double inverse = 1 / x, modulus = evaluate<Order>(kModulus0, kModulus1, inverse) / sqrt(x);
  const double shift = inverse * evaluate<Order>(kPhase0, kPhase1, inverse) +
                       (Second ? -1 - 2 * Order : 1 - 2 * Order) * (kPi / 4);
  if (!(x <= 0x1p25)) return modulus * (sin(x) * cos(shift) + cos(x) * sin(shift));
  // Half turns come off before the shift is added, the first part of pi exactly.
  constexpr double kPiParts[] = {3.141592651605606, 1.984187159361081e-09};
  const int n = int((x + shift) * (1 / kPi) + 0.5);
  return (1 - 2 * (n & 1)) * modulus * sin(x - n * kPiParts[0] + (shift - n * kPiParts[1]));
}

template <int Order>
XT_OUT_OF_LINE double bessel_j(double x) {
  if (fabs(x) <= 4) return near_zero<Order>(kJ0Near, kJ1Near, x);
  const double right = bessel_wave<Order, false>(fabs(x));
  return Order == 1 && x < 0 ? -right : right;
}

template <int Order>
XT_OUT_OF_LINE double bessel_y(double x) {
  if (x == 0) return -kInf;
  if (x > 4) return bessel_wave<Order, true>(x);
  const double singular = 2 / kPi * log(x) * near_zero<Order>(kJ0Near, kJ1Near, x);
  const double fit = evaluate<Order>(kY0Near, kY1Near, x * x);
  return Order == 0 ? singular + fit : singular + x * fit - 2 / kPi / x;
}

}  // namespace
}  // namespace xt::ops
