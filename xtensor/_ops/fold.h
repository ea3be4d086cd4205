// The arithmetic of each reduction, on scalars and on vectors alike.
//
// A fold reads `Item`s, turns each into a `term` of type `Lane`, and `combine`s the terms.
#pragma once

#include "_ops/complex.h"

namespace xt::ops {
namespace {

// Single precision accumulates in double, which costs little beside the memory traffic.
template <class T>
using Wide = Either<Float<T>, double, Either<is_complex<T>, Complex<double>, T>>;

template <class T>
struct Sum {
  using Item = T;
  using Lane = Wide<T>;
  static constexpr bool kCompensated = is_same<T, Lane> && !Integer<T>;
  static Lane identity() { return Lane(0); }
  // What a scan starts from: only -0.0 leaves the sign of a first zero as it is.
  static Lane neutral() { return -Lane(0); }
  static auto term(auto x) { return x; }
  static auto combine(auto a, auto b) { return plus(a, b); }
};

template <class T>
struct Product : Sum<T> {
  static constexpr bool kCompensated = false;
  static Wide<T> identity() { return Wide<T>(1); }
  static Wide<T> neutral() { return identity(); }
  static auto combine(auto a, auto b) { return times(a, b); }
};

template <class T, bool Largest>
struct Extreme {
  using Item = Either<is_same<T, bool>, unsigned char, T>;
  using Lane = Item;
  static constexpr bool kCompensated = false, kLargest = Largest;

  static Lane identity() {
    if constexpr (Integer<T>) {
      const T least = is_signed<T> ? T(1ull << (8 * sizeof(T) - 1)) : T(0);
      return Largest ? least : invert(least);
    } else if constexpr (Float<T>) {
      return Largest ? -kInf : kInf;
    } else {
      return Largest ? -T(kInf, kInf) : T(kInf, kInf);
    }
  }
  static Lane neutral() { return identity(); }
  template <class V>
  static V term(V x) {
    if constexpr (is_same<T, bool>) {
      return x != 0 ? V{} + 1 : V{};
    } else {
      return x;
    }
  }
  template <class V>
  static V combine(V a, V b) {
    return Largest ? larger(a, b) : smaller(a, b);
  }
  // Whether `a` is strictly better than `b`. A NaN beats every number.
  static bool beats(Lane a, Lane b) { return (Largest ? b < a : a < b) | ((a != a) & (b == b)); }
};

template <class T>
using Max = Extreme<T, true>;
template <class T>
using Min = Extreme<T, false>;

// An extreme for which NaN is as the infinity that every number beats.
template <class F>
struct WithoutNan : F {
  static constexpr bool kSkipsNan = true;

  template <class V>
  static V term(V x) {
    return F::kLargest ? (x > F::identity() ? x : V{} + F::identity())
                       : (x < F::identity() ? x : V{} + F::identity());
  }
  template <class V>
  static V combine(V a, V b) {
    return F::kLargest ? (a > b ? a : b) : (a < b ? a : b);
  }
};

// The running total of a fold, as one value.
template <class F, bool = F::kCompensated>
struct Total {
  using Fold = F;
  typename F::Lane value = F::identity();

  void add(typename F::Lane part) { value = F::combine(value, part); }
  void add(const Total& other) { add(other.value); }
  typename F::Item result() const { return typename F::Item(value); }
};

// The running total of a sum, with what its additions rounded away (Knuth's two-sum).
template <class F>
struct Total<F, true> {
  using Fold = F;
  using Lane = typename F::Lane;
  Lane value = F::identity(), lost = F::identity();

  void add(Lane part) {
    const Lane sum = value + part, taken = sum - value;
    lost = lost + ((value - (sum - taken)) + (part - taken));
    value = sum;
  }
  void add(const Total& other) {
    add(other.value);
    lost = lost + other.lost;
  }
  typename F::Item result() const {
    return typename F::Item(is_finite(lost) ? value + lost : value);
  }
};

// The best item so far and where it lies: among equals, the earliest.
template <class F>
struct Winner {
  using Fold = F;
  typename F::Lane value = F::identity();
  long long position = 0;

  void add(const Winner& other) {
    const bool earlier = other.position < position;
    if (F::beats(other.value, value) || (earlier && !F::beats(value, other.value))) *this = other;
  }
  long long result() const { return position; }
};

}  // namespace
}  // namespace xt::ops
