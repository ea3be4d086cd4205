// Functions that work on the exponent of a float, and are exact wherever the result can be.
#pragma once

#include "_ops/complex.h"

namespace xt::ops {
namespace {

template <Float T>
constexpr int kFraction = is_same<T, float> ? 23 : 52;  // in bits
template <Float T>
constexpr int kExponentBias = is_same<T, float> ? 127 : 1023;

// For a whole number that gives a normal result. The sum holds the biased exponent in its low bits.
template <Float T>
T normal_power_of_two(T n) {
  constexpr T kOffset = T(1ull << kFraction<T>) + kExponentBias<T>;
  return bit_cast<T>(bit_cast<Bits<sizeof(T)>>(n + kOffset) << kFraction<T>);
}

// The longest step comes last, so an earlier one rounds only where the result is zero anyway.
template <Float T>
T times_power_of_two(T a, T n) {
  constexpr T kLimit = kExponentBias<T> - 1;
  const auto step = [](T x) { return x < -kLimit ? -kLimit : x > kLimit ? kLimit : x; };
  const T last = step(n), second = step(n - last), first = step(n - last - second);
  const T result =
      a * normal_power_of_two(first) * normal_power_of_two(second) * normal_power_of_two(last);
  return is_nan(n) ? n : result;
}

// The n for which |a| / 2**n is in [1/2, 1), and 0 if there is none.
template <Float T>
T binary_exponent(T a) {
  using Word = Bits<sizeof(T)>;
  constexpr T kLift = T(1ull << kFraction<T>);  // makes a subnormal number normal
  const T size = fabs(a), normal = size * (size < 1 ? kLift : T(1));
  const T field = bit_cast<T>(bit_cast<Word>(normal) >> kFraction<T> | bit_cast<Word>(kLift));
  const T exponent = field - (kLift + kExponentBias<T> - 1) - (size < 1 ? T(kFraction<T>) : T(0));
  return ((size > 0) & is_finite(a)) ? exponent : T(0);
}

template <Float T>
T two_to_the(T a) {
  return a == rint(a) ? times_power_of_two(T(1), a) : exp2(a);
}

inline Z two_to_the(Z z) {
  if (z.im == 0) return {two_to_the(z.re), z.im};
  if (!is_finite(z)) return exp(scaled(z, kLn2));
  const Z turn = {cos(z.im * kLn2), sin(z.im * kLn2)};
  if (z.re < 1000) return scaled(turn, two_to_the(z.re));
  return scaled(scaled(turn, 0x1p1000), two_to_the(z.re - 1000));
}

// One step of Newton's method with an exact residual, which the library's root needs to be exact.
template <Float T>
T cube_root(T a) {
  if (a == 0 || !is_finite(a)) return a;
  const double scale = fabs(a) < 1 ? 0x1p100 : 0x1p-100, x = a * (scale * scale * scale);
  const double root = cbrt(x), square = root * root;
  const double residual = fma(fma(root, root, -square), root, fma(square, root, -x));
  return T((root - residual / (3 * square)) / scale);
}

}  // namespace
}  // namespace xt::ops
