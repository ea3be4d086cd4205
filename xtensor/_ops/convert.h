// The 16-bit and 8-bit float formats, and conversion between any two element types.
#pragma once

#include "_ops/complex.h"

namespace xt::ops {
namespace {

// Storage only: arithmetic goes through float.
struct Float16 {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

template <class T>
concept Half = is_same<T, Float16> || is_same<T, BFloat16>;

inline float widen(BFloat16 h) { return bit_cast<float>(unsigned{h.bits} << 16); }

inline float widen(Float16 h) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(h.bits));
  // The instruction drops the sign of a NaN.
  return bit_cast<float>((bit_cast<unsigned>(wide) & 0x7fffffff) | (h.bits & 0x8000u) << 16);
#else
  const unsigned body = (h.bits & 0x7fffu) << 13, sign = (h.bits & 0x8000u) << 16;
  // Subnormals are built by subtraction, as subnormal floats make a multiplier slow.
  const unsigned subnormal = bit_cast<unsigned>(bit_cast<float>(body + (113u << 23)) - 0x1p-14f);
  const unsigned normal = body + (body >= 31u << 23 ? 224u << 23 : 112u << 23);
  return bit_cast<float>(sign | (body < 1u << 23 ? subnormal : normal));
#endif
}

// Drops `Dropped` bits, to nearest with ties to even.
template <int Dropped>
unsigned round_off(unsigned bits) {
  return (bits + (1u << (Dropped - 1)) - 1 + (bits >> Dropped & 1)) >> Dropped;
}

template <Half T>
T narrow(float x) {
  const unsigned bits = bit_cast<unsigned>(x);
  unsigned result;
  if constexpr (is_same<T, BFloat16>) {
    result = is_nan(x) ? bits >> 16 | 0x40 : round_off<16>(bits);
  } else {
#ifdef __CUDA_ARCH__
    unsigned short rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
    result = rounded & 0x7fff;  // a NaN has lost its sign
#else
    const float size = fabs(x);
    // Adding 0.5 leaves units of 2**-24 in the low bits, already rounded.
    const unsigned subnormal = bit_cast<unsigned>(size + 0.5f) & 0x7ff;
    const unsigned normal = round_off<13>((bits & 0x7fffffff) - (112u << 23));
    result = size < 0x1p-14f ? subnormal : size < 65520.f ? normal : is_nan(x) ? 0x7e00 : 0x7c00;
#endif
    result |= bits >> 16 & 0x8000;
  }
  return {static_cast<unsigned short>(result)};
}

// `Largest` is the code of the largest number. The codes above it are NaN, but for E5M2's infinity.
// Where there are none, the code of -0.0 is NaN.
template <int Fraction, int Bias, unsigned Largest>
struct Float8 {
  unsigned char bits;

  static constexpr bool kHasInfinity = Largest == 0x7b, kHasNegativeZero = Largest != 0x7f;
  static constexpr int kDropped = 23 - Fraction;
  // As bits of a float: the difference of the biases, the least normal number, and the number
  // whose last place is the least subnormal one.
  static constexpr unsigned kRebias = (127u - Bias) << 23, kLeast = kRebias + (1u << 23);
  static constexpr unsigned kRounder = kLeast + (kDropped << 23);

  static Float8 from(float x) {
    const unsigned size = bit_cast<unsigned>(fabs(x)), sign = bit_cast<unsigned>(x) >> 24 & 0x80;
    const unsigned subnormal = bit_cast<unsigned>(fabs(x) + bit_cast<float>(kRounder)) - kRounder;
    const unsigned rounded = size < kLeast ? subnormal : round_off<kDropped>(size - kRebias);
    const unsigned code = kHasInfinity && is_nan(x) ? 0x7e
                          : rounded > Largest       ? Largest + 1
                                                    : rounded;
    return {static_cast<unsigned char>(kHasNegativeZero || code ? code | sign : 0)};
  }

  float value() const {
    const unsigned code = bits & 0x7fu, normal = (code << kDropped) + kRebias;
    const float subnormal = bit_cast<float>(kRounder + code) - bit_cast<float>(kRounder);
    const bool finite = kHasNegativeZero ? code <= Largest : bits != 0x80;
    const unsigned other = kHasInfinity && code == Largest + 1 ? 0x7f800000 : 0x7fc00000;
    const unsigned size = code >> Fraction ? normal : bit_cast<unsigned>(subnormal);
    return bit_cast<float>((finite ? size : other) | (bits & 0x80u) << 24);
  }
};

using Float8E4M3FN = Float8<3, 7, 0x7e>;
using Float8E4M3FNUZ = Float8<3, 8, 0x7f>;
using Float8E5M2 = Float8<2, 15, 0x7b>;
using Float8E5M2FNUZ = Float8<2, 16, 0x7f>;

template <class T>
concept Quarter = requires { T::kHasInfinity; };

// Truncates and marks an inexact result in the last bit, so a second rounding is still correct.
inline float round_to_odd(double x) {
  const float nearest = static_cast<float>(x);
  const unsigned truncated = bit_cast<unsigned>(nearest) - (fabs(double{nearest}) > fabs(x));
  return bit_cast<float>(truncated | (nearest != x));
}

// Past 2**53, the bits that a double would round away are first gathered into one that it keeps.
template <Integer T>
float round_to_odd(T x) {
  if constexpr (sizeof(T) == 8) {
    const T high = x >> 53;
    if (high != 0 && high != T(-1)) x = (x | ((x & 0x7ff) + 0x7ff)) & ~T(0x7ff);
  }
  return round_to_odd(static_cast<double>(x));
}

// NaN and floats out of range give the least `Wide`, as x86 does; C++ leaves them undefined.
template <Integer Wide, Float T>
Wide truncate(T x) {
  constexpr Wide least = Wide(1) << (8 * sizeof(Wide) - 1);
  return static_cast<Wide>(fabs(x) < -T(least) ? x : T(least));
}

// Complex to real drops the imaginary part; the call path refuses it.
template <class To, class From>
To convert(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (Quarter<From>) {
    return convert<To>(x.value());
  } else if constexpr (Half<From>) {
    return convert<To>(widen(x));
  } else if constexpr (is_same<To, bool>) {
    return !(x == From(0));
  } else if constexpr (is_complex<From>) {
    if constexpr (is_complex<To>) {
      return To(x);
    } else {
      return convert<To>(x.re);
    }
  } else if constexpr (Quarter<To>) {
    // An integer that a float cannot hold is out of range anyway.
    return To::from(is_same<From, double> ? round_to_odd(double(x)) : static_cast<float>(x));
  } else if constexpr (Half<To>) {
    constexpr bool exact = is_same<From, float> || sizeof(From) < 4;
    return narrow<To>(exact ? static_cast<float>(x) : round_to_odd(x));
  } else if constexpr (Float<From> && Integer<To>) {
    if constexpr (sizeof(To) < 4 || is_same<To, int>) {
      return static_cast<To>(truncate<int>(x));
    } else if constexpr (sizeof(To) == 8 && !is_signed<To>) {
      const bool high = x >= From(0x1p63);
      return To(truncate<long long>(high ? x - From(0x1p63) : x)) ^ To(high) << 63;
    } else {
      return static_cast<To>(truncate<long long>(x));
    }
  } else {
    return To(x);
  }
}

template <Half T>
T next_after(T from, T to) {
  const float a = widen(from), b = widen(to);
  if (is_nan(a)) return from;
  if (is_nan(b) || a == b) return to;
  if (a == 0) return {static_cast<unsigned short>((to.bits & 0x8000) | 1)};
  return {static_cast<unsigned short>(from.bits + ((a < b) == (a > 0) ? 1 : -1))};
}

}  // namespace
}  // namespace xt::ops
