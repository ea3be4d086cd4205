// Scalar maths on bools, integers and real floats, with the standard's special cases.
//
// Like complex.h and convert.h, this uses no C++ library header, so that a device compiler can
// take it as it is. It has internal linkage because it is compiled once per instruction set.
#pragma once

#include <math.h>

// For a long function, of which a copy in each caller would only slow the compiler down.
#ifdef __CUDACC_RTC__
#define XT_OUT_OF_LINE __noinline__ inline
#else
#define XT_OUT_OF_LINE [[gnu::noinline]] inline
#endif

namespace xt::ops {
namespace {

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
concept Float = is_same<T, float> || is_same<T, double>;
template <class T>
concept Integer = !Float<T> && requires(T a) { a % a; };  // bool too
template <class T>
concept Real = Float<T> || Integer<T>;

template <Integer T>
constexpr bool is_signed = T(-1) < T(0);

template <bool First, class A, class B>
struct Choose {
  using type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using type = B;
};

template <bool First, class A, class B>
using Either = typename Choose<First, A, B>::type;

// The unsigned integer of `Bytes` bytes, and at most 8.
template <int Bytes>
using Bits = Either<Bytes <= 2, Either<Bytes == 1, unsigned char, unsigned short>,
                    Either<Bytes == 4, unsigned, unsigned long long>>;

template <class To, class From>
To bit_cast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

constexpr double kInf = __builtin_bit_cast(double, 0x7ffull << 52);
constexpr double kNaN = __builtin_bit_cast(double, 0xfffull << 51);
constexpr double kPi = 3.14159265358979323846;
constexpr double kLn2 = 0.69314718055994530942;
constexpr double kLn10 = 2.30258509299404568402;

// These would otherwise be hidden by the complex overloads.
using ::acos, ::asin, ::atan, ::cos, ::cosh, ::exp, ::expm1, ::log, ::log10, ::log1p, ::log2, ::sin,
    ::sqrt, ::tanh;

#ifdef __CUDA_ARCH__
// NVIDIA allows these an error of 3 or 4 ULP in single precision, so they compute in double.
template <Float T>
T tan(T a) {
  return T(::tan(double{a}));
}
template <Float T>
T sinh(T a) {
  return T(::sinh(double{a}));
}
template <Float T>
T atanh(T a) {
  return T(::atanh(double{a}));
}
template <Float T>
T atan2(T a, T b) {
  return T(::atan2(double{a}, double{b}));
}
template <Float T>
T hypot(T a, T b) {
  // CUDA's own rounds the largest double up to infinity.
  const double x = fabs(a), y = fabs(b);
  return T(y < 0x1p-27 * x ? x : x < 0x1p-27 * y ? y : ::hypot(x, y));
}

// These two are allowed 3 ULP even in double, but logarithms only 1.
template <Float T>
T asinh(T a) {
  const double x = fabs(a);
  const double size = x > 0x1p28 ? log(x) + kLn2 : log1p(x + x * x / (1 + sqrt(fma(x, x, 1.0))));
  return copysign(T(size), a);
}
template <Float T>
T acosh(T a) {
  if (a < 1) return T(kNaN);
  const double x = a, above = x - 1;
  return T(x > 0x1p28 ? log(x) + kLn2 : log1p(above + sqrt(fma(above, above, 2 * above))));
}
#else
using ::acosh, ::asinh, ::atanh, ::sinh, ::tan;
#endif

// Integers wrap, but a device compiler takes signed overflow to be impossible, so they compute as
// unsigned ones. Vectors need not: they exist only on the CPU, which is compiled with -fwrapv.
template <class T>
concept Wrapping = Integer<T> && !is_same<T, bool> && !requires(T a) { a[0]; };
// Anything narrower than `unsigned` would be promoted to `int`.
template <class T>
using Unsigned = Either<sizeof(T) <= 4, unsigned, unsigned long long>;

template <class T>
T plus(T a, T b) {
  if constexpr (Wrapping<T>) {
    return T(Unsigned<T>(a) + Unsigned<T>(b));
  } else {
    return a + b;
  }
}
template <class T>
T minus(T a, T b) {
  if constexpr (Wrapping<T>) {
    return T(Unsigned<T>(a) - Unsigned<T>(b));
  } else {
    return a - b;
  }
}
template <class T>
T times(T a, T b) {
  if constexpr (is_same<T, bool>) {
    return a & b;
  } else if constexpr (Wrapping<T>) {
    return T(Unsigned<T>(a) * Unsigned<T>(b));
  } else {
    return a * b;
  }
}

template <Integer T>
T negated(T a) {
  return minus(T(0), a);
}
template <Integer T>
T magnitude(T a) {
#ifdef __CUDA_ARCH__
  return a < T(0) ? negated(a) : a;
#else
  return a < T(0) ? T(-a) : a;  // GCC finds the vector instruction only for the signed form
#endif
}

#ifdef __CUDA_ARCH__
// A GPU's `neg` and `abs` leave the sign of a NaN unspecified. These are in assembly because the
// compiler would turn the same operations on bits back into those two instructions.
inline float negated(float a) {
  asm("xor.b32 %0, %1, 0x80000000;" : "=f"(a) : "f"(a));
  return a;
}
inline double negated(double a) {
  asm("xor.b64 %0, %1, 0x8000000000000000;" : "=d"(a) : "d"(a));
  return a;
}
inline float magnitude(float a) {
  asm("and.b32 %0, %1, 0x7fffffff;" : "=f"(a) : "f"(a));
  return a;
}
inline double magnitude(double a) {
  asm("and.b64 %0, %1, 0x7fffffffffffffff;" : "=d"(a) : "d"(a));
  return a;
}
#else
auto negated(Float auto a) { return -a; }
auto magnitude(Float auto a) { return fabs(a); }
#endif

bool is_nan(Real auto a) { return a != a; }
bool is_inf(Integer auto) { return false; }
bool is_finite(Integer auto) { return true; }
template <Float T>
bool is_inf(T a) {
  return fabs(a) == T(kInf);
}
template <Float T>
bool is_finite(T a) {
  return fabs(a) < T(kInf);
}
template <Float T>
bool sign_bit(T a) {
  return bit_cast<Bits<sizeof(T)>>(a) >> (8 * sizeof(T) - 1);
}

template <Real T>
T sign_of(T a) {
  return a > T(0) ? T(1) : a < T(0) ? T(-1) : a == T(0) ? T(0) : a;
}

// The square root with the special cases of pow, for which -0 and -inf count as positive.
template <Float T>
T base_of_root(T a) {
  return ((a == T(0)) | (a == T(-kInf))) ? fabs(a) : a;
}
auto root_as_power(Float auto a) { return sqrt(base_of_root(a)); }

auto real_of(Real auto a) { return a; }
auto imaginary_of(Real auto a) { return decltype(a)(0); }
auto conjugate(Real auto a) { return a; }
auto round_up(Integer auto a) { return a; }
auto round_up(Float auto a) { return ceil(a); }
auto round_down(Integer auto a) { return a; }
auto round_down(Float auto a) { return floor(a); }
auto round_to_zero(Integer auto a) { return a; }
auto round_to_zero(Float auto a) { return trunc(a); }
auto round_to_even(Integer auto a) { return a; }
auto round_to_even(Float auto a) { return rint(a); }

template <class T>
T invert(T a) {
  if constexpr (is_same<T, bool>) {
    return !a;
  } else {
    return ~a;
  }
}

// Both propagate NaN, and are written so that they serve complex numbers and vectors as well.
template <class T>
T larger(T a, T b) {
  return ((b < a) | (a != a)) ? a : b;
}
template <class T>
T smaller(T a, T b) {
  return ((a < b) | (a != a)) ? a : b;
}

// smaller(larger(a, low), high), in a form that compilers vectorise.
template <class T>
T clamped(T a, T low, T high) {
  const T raised = larger(a, low);
  return ((raised < high) | (a != a) | (low != low)) ? raised : high;
}

// A count that is negative or past the width shifts everything out.
template <Integer T>
T shift_left(T a, T b) {
  return Bits<sizeof(T)>(b) < 8 * sizeof(T) ? T(Bits<sizeof(T)>(a) << b) : T(0);
}
template <Integer T>
T shift_right(T a, T b) {
  return Bits<sizeof(T)>(b) < 8 * sizeof(T) ? T(a >> b) : a < T(0) ? T(-1) : T(0);
}

// The hardware traps on a divisor of 0, and on the least integer divided by -1.
template <Integer T>
T floor_quotient(T a, T b) {
  if (b == 0) return 0;
  if (is_signed<T> && b == T(-1)) return negated(a);
  return a / b - (a % b != 0 && (a < T(0)) != (b < T(0)));
}
template <Integer T>
T floor_remainder(T a, T b) {
  if (b == 0 || (is_signed<T> && b == T(-1))) return 0;
  const T rest = a % b;
  return rest != 0 && (rest < T(0)) != (b < T(0)) ? rest + b : rest;
}

template <Float T>
T floor_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(T(0), b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// The floor of the exact quotient, which `floor(a / b)` overshoots when the division rounds up.
template <Float T>
T floor_quotient(T a, T b) {
  const T quotient = a / b;
  if (!is_finite(quotient) || is_inf(b)) return quotient;
  const T whole = floor(quotient);
  if (whole != quotient) return whole;
  const T rest = fma(-whole, b, a);
  return rest != 0 && (rest < 0) != (b < 0) ? whole - 1 : whole;
}

// Python's `//` starts from the remainder, which an infinite dividend does not have.
template <Real T>
T python_quotient(T a, T b) {
  if constexpr (Float<T>) {
    if (is_inf(a) && b != 0) return T(kNaN);
    if (is_inf(b) && (b > 0 ? a < 0 : a > 0)) return -1;
  }
  return floor_quotient(a, b);
}

template <Integer T>
T truncated_remainder(T a, T b) {
  return b == 0 || (is_signed<T> && b == T(-1)) ? 0 : a % b;
}
template <Float T>
T truncated_remainder(T a, T b) {
  return fmod(a, b);
}

// Unlike `magnitude`, this is right for the least integer too.
template <Integer T>
Bits<sizeof(T)> unsigned_magnitude(T a) {
  return a < T(0) ? negated(a) : a;
}

template <Integer T>
T common_divisor(T a, T b) {
  Unsigned<T> x = unsigned_magnitude(a), y = unsigned_magnitude(b);
  while (y) {
    const Unsigned<T> rest = x % y;
    x = y;
    y = rest;
  }
  return T(x);
}

// Adds up the bits by pairs, nibbles and bytes, which vectorises on every instruction set.
template <Integer T>
T count_ones(T a) {
  using U = Bits<sizeof(T)>;
  constexpr U kAll = U(-1);
  U x = unsigned_magnitude(a);
  x -= x >> 1 & kAll / 3;
  x = (x & kAll / 5) + (x >> 2 & kAll / 5);
  x = (x + (x >> 4)) & kAll / 17;
  return T(U(x * (kAll / 255)) >> (8 * sizeof(T) - 8));
}

// The call path refuses negative integer exponents.
template <Integer T>
T power(T base, T exponent) {
  unsigned long long result = 1, factor = base;
  for (Bits<sizeof(T)> bits = exponent; bits; bits >>= 1, factor *= factor) {
    if (bits & 1) result *= factor;
  }
  return T(result);
}
template <Float T>
T power(T base, T exponent) {
  return pow(base, exponent);
}

#ifdef __CUDA_ARCH__
// A number in twice the precision of T, as a sum in which `low` is what `high` rounds away.
template <Float T>
struct Twofold {
  T high, low = 0;

  // Exact if `large` is zero or has the larger exponent.
  static Twofold ordered_sum(T large, T small) {
    const T sum = large + small;
    return {sum, small - (sum - large)};
  }
  friend Twofold operator-(Twofold a) { return {-a.high, -a.low}; }
  friend Twofold operator+(Twofold a, Twofold b) {
    const T sum = a.high + b.high, taken = sum - a.high;
    return ordered_sum(sum, (a.high - (sum - taken)) + (b.high - taken) + (a.low + b.low));
  }
  friend Twofold operator*(Twofold a, Twofold b) {
    const T product = a.high * b.high;
    return {product, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -product)))};
  }
  friend Twofold operator/(Twofold a, Twofold b) {
    const T inverse = 1 / b.high, quotient = a.high * inverse;
    const T rest = fma(-quotient, b.low, fma(-quotient, b.high, a.high) + a.low);
    return {quotient, rest * inverse};
  }
};

// The first has so few bits that its product with any exponent of a float is exact.
constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = float(kLn2 - kLn2High);

// The logarithm of a positive finite float, to about 34 bits.
inline Twofold<float> twofold_log(float x) {
  using Sum = Twofold<float>;
  const bool subnormal = x < 0x1p-126f;
  const int bits = bit_cast<int>(subnormal ? x * 0x1p24f : x);
  const int shift = (bits - bit_cast<int>(0.70710678f)) >> 23;
  const float m = bit_cast<float>(bits - (shift << 23)), exponent = shift - (subnormal ? 24 : 0);
  // log(m) = 2 * atanh(s), of whose series two terms need the extra precision.
  const Sum s = Sum{m - 1} / Sum::ordered_sum(1, m);
  const Sum square = s * s;
  const float q = square.high;
  const float series = fma(fma(fma(fma(2.f / 13, q, 2.f / 11), q, 2.f / 9), q, 2.f / 7), q, 0.4f);
  const Sum rest = square * s * Sum{2.f / 3, fma(series, q, float(2.0 / 3 - 2.f / 3))};
  const Sum first = Sum::ordered_sum(exponent * kLn2High, 2 * s.high);
  const Sum second = Sum::ordered_sum(first.high, rest.high);
  const float low = fma(exponent, kLn2Low, fma(2.f, s.low, rest.low) + first.low + second.low);
  return Sum::ordered_sum(second.high, low);
}

inline float twofold_exp(Twofold<float> x) {
  using Sum = Twofold<float>;
  if (fabs(x.high) > 105) return x.high > 0 ? float(kInf) : 0;
  const float n = rint(x.high * float(1 / kLn2));
  const Sum r = Sum::ordered_sum(fma(-n, kLn2High, x.high), fma(-n, kLn2Low, x.low));
  float series = 1.f / 40320;
  constexpr float kTerms[] = {1.f / 5040, 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f};
  for (const float term : kTerms) series = fma(series, r.high, term);
  const Sum linear = Sum::ordered_sum(1, r.high);
  const float small = fma(series, r.high * r.high, fma(r.low, linear.high, linear.low));
  // 2**n as two factors, since it may be no normal float.
  const int half = int(n) / 2, other = int(n) - half;
  return (linear.high + small) * bit_cast<float>((127 + half) << 23) *
         bit_cast<float>((127 + other) << 23);
}

// NVIDIA allows powf 4 ULP. This is within 1, and avoids double, which most cards are slow at.
inline float power(float base, float exponent) {
  if (exponent == 0 || base == 1) return 1;
  if (is_nan(base) || is_nan(exponent)) return base + exponent;
  const float size = fabs(base), half = 0.5f * exponent;
  const bool extreme = size == 0 || is_inf(size);
  float result = 1;
  if (size != 1 && (extreme || is_inf(exponent))) {
    result = (size < 1) == (exponent < 0) ? float(kInf) : 0;
  } else if (size != 1) {
    result = twofold_exp(twofold_log(size) * Twofold<float>{exponent});
  }
  if (!sign_bit(base)) return result;
  if (exponent != rint(exponent)) return extreme ? result : float(kNaN);
  return half == rint(half) ? result : -result;
}

// CUDA's own misses results that are exact, such as 10**17. So whole exponents take products.
inline double power(double base, double exponent) {
  const double count = fabs(exponent);
  if (count >= 1 && count < 1024 && count == rint(count)) {
    Twofold<double> product{1}, factor{base};
#pragma unroll 1
    for (int bits = count; bits; bits >>= 1, factor = factor * factor) {
      if (bits & 1) product = product * factor;
    }
    if (exponent < 0) product = Twofold<double>{1} / product;
    const double result = product.high + product.low;
    if (fabs(result) > 0x1p-900 && fabs(result) < 0x1p900) return result;
  }
  return pow(base, exponent);
}
#endif

template <Float T>
T log_add_exp(T a, T b) {
  if (a == b) return a + T(kLn2);  // two equal infinities have no difference
  return larger(a, b) + log1p(exp(-fabs(a - b)));
}

template <Float T>
T next_after(T from, T to) {
  return nextafter(from, to);
}

}  // namespace
}  // namespace xt::ops
