// Complex scalar maths. Special cases are the standard's; the branch cuts follow Kahan's
// "Branch Cuts for Complex Elementary Functions". complex64 computes in double.
#pragma once

#include "_ops/real.h"

namespace xt::ops {
namespace {

// GCC 12 fuses a complex product's multiplications and additions even when it is told not to.
template <class T>
T unfused(T product) {
#if defined(__GNUC__) && __GNUC__ >= 12 && !defined(__CUDA_ARCH__)
  if constexpr (!__is_class(T)) return __builtin_assoc_barrier(product);
#endif
  return product;
}

template <class T>
struct Complex {
  T re, im;

  Complex() = default;
  constexpr Complex(T re, T im = 0) : re(re), im(im) {}
  template <class U>
  constexpr Complex(Complex<U> z) : re(T(z.re)), im(T(z.im)) {}

  friend Complex operator-(Complex z) { return {-z.re, -z.im}; }
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend Complex operator*(Complex a, Complex b) {
    return {unfused(a.re * b.re) - unfused(a.im * b.im),
            unfused(a.re * b.im) + unfused(a.im * b.re)};
  }
  // Smith's method: dividing through by the larger part keeps |b|**2 from overflowing.
  friend Complex operator/(Complex a, Complex b) {
    if (b.im == 0) return {a.re / b.re, a.im / b.re};
    if (fabs(b.re) < fabs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const T above = a.safe_factor(), below = b.safe_factor(), undo = below / above;
    a = {a.re * above, a.im * above};
    b = {b.re * below, b.im * below};
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale * undo, (a.im - a.re * ratio) / scale * undo};
  }

  friend bool operator==(Complex a, Complex b) { return (a.re == b.re) & (a.im == b.im); }
  // Ordered by real part, then by imaginary part, as in NumPy.
  friend bool operator<(Complex a, Complex b) {
    return a == a && b == b && (a.re < b.re || (a.re == b.re && a.im < b.im));
  }
  friend bool operator<=(Complex a, Complex b) { return a < b || a == b; }

  // A power of two after which sums of the parts neither overflow nor round as subnormals.
  T safe_factor() const {
    constexpr T least = T(is_same<T, float> ? 0x1p-100 : 0x1p-960);
    const T size = fabs(re) + fabs(im);
    return is_inf(size) ? T(0.25) : size < least ? T(0x1p54) : T(1);
  }
};

template <class T>
constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<Complex<T>> = true;

using Z = Complex<double>;

// Past this, a square overflows and 1 is lost beside the number.
constexpr double kHuge = 1e150;
// Past this, exp overflows though its product with a sine or cosine may not.
constexpr double kExpLimit = 709;

template <class T>
bool is_nan(Complex<T> z) {
  return is_nan(z.re) | is_nan(z.im);
}
template <class T>
bool is_inf(Complex<T> z) {
  return is_inf(z.re) | is_inf(z.im);
}
template <class T>
bool is_finite(Complex<T> z) {
  return is_finite(z.re) & is_finite(z.im);
}
template <class T>
T magnitude(Complex<T> z) {
  return hypot(z.re, z.im);
}
template <class T>
T real_of(Complex<T> z) {
  return z.re;
}
template <class T>
T imaginary_of(Complex<T> z) {
  return z.im;
}
template <class T>
Complex<T> negated(Complex<T> z) {
  return {negated(z.re), negated(z.im)};
}
template <class T>
Complex<T> conjugate(Complex<T> z) {
  return {z.re, negated(z.im)};
}
template <class T>
Complex<T> round_to_even(Complex<T> z) {
  return {rint(z.re), rint(z.im)};
}

inline Z swapped(Z z) { return {z.im, z.re}; }
inline Z times_i(Z z) { return {-z.im, z.re}; }
inline Z over_i(Z z) { return {z.im, -z.re}; }
inline bool is_huge(Z z) { return fabs(z.re) > kHuge || fabs(z.im) > kHuge; }
inline bool is_tiny(Z z) { return fabs(z.re) < 1 / kHuge && fabs(z.im) < 1 / kHuge; }
inline Z scaled(Z z, double factor) { return {z.re * factor, z.im * factor}; }

inline Z sign_of(Z z) {
  if (z == Z(0)) return 0;
  if (is_nan(z)) return {kNaN, kNaN};
  z = scaled(z, is_huge(z) ? 0.5 : is_tiny(z) ? 0x1p54 : 1);
  return z / Z(magnitude(z));
}

inline Z sqrt(Z z) {
  if (is_inf(z.im)) return {kInf, z.im};
  if (z == Z(0)) return {0, z.im};
  const double root_scale = is_huge(z) ? 0.5 : is_tiny(z) ? 0x1p54 : 1;
  const Z w = scaled(z, root_scale * root_scale);
  const double big = sqrt(0.5 * (fabs(w.re) + magnitude(w))) / root_scale;
  const double small = 0.5 * (fabs(z.im) / big);
  return z.re >= 0 ? Z(big, copysign(small, z.im)) : Z(small, copysign(big, z.im));
}

// exp(x) * w, where exp(x) alone may overflow.
inline Z times_exp(double x, Z w) {
  if (!(x > kExpLimit)) return scaled(w, exp(x));
  const double quarter = exp(0.25 * x);
  return scaled(scaled(scaled(scaled(w, quarter), quarter), quarter), quarter);
}

inline Z exp(Z z) {
  if (z.im == 0) return {exp(z.re), z.im};
  if (is_inf(z.re) && !is_finite(z.im)) return z.re < 0 ? Z(0) : Z(kInf, kNaN);
  return times_exp(z.re, {cos(z.im), sin(z.im)});
}

inline Z expm1(Z z) {
  if (z.im == 0) return {expm1(z.re) + 0.0, z.im};
  if (!(fabs(z.re) < 1)) return exp(z) - Z(1);
  const double half = sin(0.5 * z.im);
  return {expm1(z.re) * cos(z.im) - 2 * half * half, exp(z.re) * sin(z.im)};
}

inline double log_magnitude(Z z) {
  if (is_huge(z)) return log(magnitude(scaled(z, 0.5))) + kLn2;
  if (is_tiny(z)) return log(magnitude(scaled(z, 0x1p54))) - 54 * kLn2;
  const double big = larger(fabs(z.re), fabs(z.im)), small = smaller(fabs(z.re), fabs(z.im));
  if (big > 0.5 && big < 2) return 0.5 * log1p(fma(small, small, (big - 1) * (big + 1)));
  return log(magnitude(z));
}

inline Z log(Z z) { return {log_magnitude(z), atan2(z.im, z.re)}; }
inline Z log2(Z z) { return log(z) / Z(kLn2); }
inline Z log10(Z z) { return log(z) / Z(kLn10); }

inline Z log1p(Z z) {
  if (!(fabs(z.re) < 0.5 && fabs(z.im) < 0.5)) return log(Z(1 + z.re, z.im));
  return {0.5 * log1p(fma(z.im, z.im, z.re * (2 + z.re))), atan2(z.im, 1 + z.re)};
}

inline Z sinh(Z z) {
  const auto [x, y] = z;
  if (y == 0) return {sinh(x), y};
  if (!is_finite(y)) return {x == 0 || is_inf(x) ? x : kNaN, kNaN};
  if (fabs(x) > kExpLimit) return times_exp(fabs(x), {copysign(0.5, x) * cos(y), 0.5 * sin(y)});
  return {sinh(x) * cos(y), cosh(x) * sin(y)};
}

inline Z cosh(Z z) {
  const auto [x, y] = z;
  if (y == 0) return {cosh(x), copysign(0.0, x) * y};
  if (!is_finite(y)) return {is_inf(x) ? kInf : kNaN, x == 0 ? 0 : kNaN};
  if (fabs(x) > kExpLimit) return times_exp(fabs(x), {0.5 * cos(y), copysign(0.5, x) * sin(y)});
  return {cosh(x) * cos(y), sinh(x) * sin(y)};
}

inline Z tanh(Z z) {
  const auto [x, y] = z;
  if (is_inf(x)) return {copysign(1.0, x), copysign(0.0, y)};
  if (y == 0) return {tanh(x), y};
  if (!is_finite(y)) return {x == 0 ? x : kNaN, kNaN};
  if (fabs(x) > 22) return {copysign(1.0, x), 4 * sin(y) * cos(y) * exp(-2 * fabs(x))};
  const double t = tan(y), s = sinh(x), beta = 1 + t * t, scale = 1 + beta * s * s;
  return {beta * sqrt(1 + s * s) * s / scale, t / scale};
}

inline Z acos(Z z) {
  const auto [x, y] = z;
  if (is_huge(z)) return {atan2(fabs(y), x), -copysign(log_magnitude(z) + kLn2, y)};
  if (x == 0 && is_nan(y)) return {kPi / 2, y};
  const Z below = sqrt(Z(1 - x, -y)), above = sqrt(Z(1 + x, y));
  return {2 * atan2(below.re, above.re), asinh(above.re * below.im - above.im * below.re)};
}

inline Z asin(Z z) {
  const auto [x, y] = z;
  if (is_huge(z)) return {atan2(x, fabs(y)), copysign(log_magnitude(z) + kLn2, y)};
  if (x == 0 && is_nan(y)) return z;
  const Z below = sqrt(Z(1 - x, -y)), above = sqrt(Z(1 + x, y));
  return {atan2(x, below.re * above.re - below.im * above.im),
          asinh(below.re * above.im - below.im * above.re)};
}

inline Z atanh(Z z) {
  const auto [x, y] = z;
  if (x == 0) return {x, atan(y)};
  if (is_huge(z)) {
    const double size = magnitude(z), re = is_inf(size) ? copysign(0.0, x) : x / size / size;
    return {re, is_nan(y) || (is_nan(x) && !is_inf(y)) ? kNaN : copysign(kPi / 2, y)};
  }
  const double gap = 1 - fabs(x);
  const double re = is_tiny({gap, y}) ? 0.5 * (kLn2 - log(fabs(y)))
                                      : 0.25 * log1p(4 * fabs(x) / (gap * gap + y * y));
  return {copysign(re, x), 0.5 * atan2(2 * y, gap * (1 + fabs(x)) - y * y)};
}

inline Z acosh(Z z) {
  const Z w = acos(z);
  return {fabs(w.im), copysign(w.re, z.im)};
}
inline Z asinh(Z z) { return swapped(asin(swapped(z))); }
inline Z atan(Z z) { return swapped(atanh(swapped(z))); }
inline Z sin(Z z) { return over_i(sinh(times_i(z))); }
inline Z cos(Z z) { return cosh(times_i(z)); }
inline Z tan(Z z) { return over_i(tanh(times_i(z))); }

inline Z power(Z base, Z exponent) {
  if (exponent == Z(0)) return 1;
  if (base == Z(0)) return exponent.re > 0 ? Z(0) : Z(kNaN, kNaN);
  if (exponent.im != 0 || !(fabs(exponent.re) < 100) || exponent.re != floor(exponent.re)) {
    return exp(exponent * log(base));
  }
  // Small whole powers multiply, so that 1j ** 2 is exactly -1.
  int bits = static_cast<int>(fabs(exponent.re));
  for (; bits % 2 == 0; bits /= 2) base = base * base;
  Z result = base;
  while (bits /= 2) {
    base = base * base;
    if (bits % 2) result = result * base;
  }
  return exponent.re < 0 ? Z(1) / result : result;
}

}  // namespace
}  // namespace xt::ops
