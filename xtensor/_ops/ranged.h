// Sums and products whose partial results neither overflow nor underflow, in whatever order the
// items are combined. They round as the plain folds do wherever those stay in range.
#pragma once

#include "_ops/fold.h"

namespace xt::ops {
namespace {

inline double largest_part(double x) { return fabs(x); }
inline double largest_part(Z z) { return fabs(z.re) < fabs(z.im) ? fabs(z.im) : fabs(z.re); }

inline double scaled_by(double x, double factor) { return x * factor; }
inline Z scaled_by(Z z, double factor) { return {z.re * factor, z.im * factor}; }

// `small + large * kUnit`. Items near the top of the range are kept apart, scaled down.
template <class T>
struct Split {
  static constexpr double kLimit = 0x1p900, kUnit = 0x1p128;
  T small, large;

  Split() = default;
  Split(T small, T large) : small(small), large(large) {}
  explicit Split(T x) {
    const bool huge = largest_part(x) >= kLimit;
    small = huge ? -T(0) : x;
    large = huge ? scaled_by(x, 1 / kUnit) : -T(0);
  }
  explicit operator T() const { return small + scaled_by(large, kUnit); }

  friend Split operator+(Split a, Split b) { return {a.small + b.small, a.large + b.large}; }
  friend Split operator-(Split a, Split b) { return {a.small - b.small, a.large - b.large}; }
  friend bool is_finite(Split x) { return is_finite(x.small) && is_finite(x.large); }
};

// `value * kStep**steps`, with a value so near 1 that the product of two is a normal number.
template <class T>
struct Stepped {
  static constexpr double kLimit = 0x1p300, kStep = 0x1p600;
  Wide<T> value;
  long long steps;

  Stepped() = default;
  explicit Stepped(Wide<T> x, long long taken = 0) {
    const double size = largest_part(x);
    const int step = (size > kLimit) - (size < 1 / kLimit);
    value = step ? scaled_by(x, step > 0 ? 1 / kStep : kStep) : x;
    steps = taken + step;
  }
  explicit operator T() const {
    Wide<T> x = value;
    // Four steps take any value out of range.
    for (int i = 0; i < 4 && (i < steps || i < -steps); ++i) {
      x = scaled_by(x, steps > 0 ? kStep : 1 / kStep);
    }
    return T(x);
  }
};

// Of double precision: single precision is summed in double, whose range holds any such sum.
template <class T>
struct RangedSum {
  using Item = T;
  using Lane = Split<T>;
  static constexpr bool kCompensated = true;
  static Lane identity() { return {T(0), T(0)}; }
  static Lane neutral() { return {-T(0), -T(0)}; }
  static Lane term(Lane x) { return x; }
  static Lane combine(Lane a, Lane b) { return a + b; }
};

template <class T>
struct RangedProduct {
  using Item = T;
  using Lane = Stepped<T>;
  static constexpr bool kCompensated = false;
  static Lane identity() { return Lane(Wide<T>(1)); }
  static Lane neutral() { return identity(); }
  static Lane term(Lane x) { return x; }
  static Lane combine(Lane a, Lane b) { return Lane(times(a.value, b.value), a.steps + b.steps); }
};

// The form of a fold that stays in range: the fold itself, if it does.
template <class F>
struct SafeForm {
  using type = F;
};
template <class T>
struct SafeForm<Sum<T>> {
  using type = Either<Sum<T>::kCompensated, RangedSum<T>, Sum<T>>;
};
template <class T>
struct SafeForm<Product<T>> {
  using type = Either<Integer<T>, Product<T>, RangedProduct<T>>;
};
template <class F>
using Safe = typename SafeForm<F>::type;

}  // namespace
}  // namespace xt::ops
