// Scalar maths on bools, integers and real floats, with the standard's special cases.
//
// Like complex.h and convert.h, this uses no C++ library header, so that a device compiler can
// take it as it is. It has internal linkage because it is compiled once per instruction set.
#pragma once

#include <math.h>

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
using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atanh, ::cos, ::cosh, ::exp, ::expm1, ::log,
    ::log10, ::log1p, ::log2, ::sin, ::sinh, ::sqrt, ::tan, ::tanh;

template <Real T>
T magnitude(T a) {
  if constexpr (Float<T>) {
    return fabs(a);
  } else {
    return a < T(0) ? T(-a) : a;
  }
}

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

template <class T>
T times(T a, T b) {
  if constexpr (is_same<T, bool>) {
    return a & b;
  } else {
    return a * b;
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
  if (is_signed<T> && b == T(-1)) return -a;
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
