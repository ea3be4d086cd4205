// The sums behind means, norms and variances, which neither overflow nor underflow.
//
// Those of float are taken in double, whose range holds any of them. Those of double are of the
// items times a power of two, which falls as larger items come.
#pragma once

#include "_ops/fold.h"

namespace xt::ops {
namespace {

enum class Powers { first, second, both };

// In the table of reductions: the powers that one sums, and whether it ends with a square root.
template <Powers P, bool Root = false>
struct MomentOf {
  static constexpr Powers kPowers = P;
  static constexpr bool kTakesRoot = Root;
};
constexpr bool kRoot = true;

template <Float T, Powers P>
struct Scaling {
  static constexpr double scale = 1;
  static double unit() { return 1; }
};

template <Powers P>
struct Scaling<double, P> {
  static constexpr bool kSquared = P != Powers::first;
  static constexpr double kStep = kSquared ? 0x1p-600 : 0x1p-128;
  static constexpr double kLimit = kSquared ? 0x1p450 : 0x1p900;  // of an item, once it is scaled

  double scale = kSquared ? 1 / kStep : 1;  // that, 1 or kStep
  double unit() const { return scale > 1 ? kStep : scale < 1 ? 1 / kStep : 1; }
};

// The sums of the distances from a pivot, of their squares, or of both.
//
// In a variance the two cancel by up to the number of items, if the pivot is an outlier. So they
// have twice the precision of `T`: for double, they keep what each operation rounded away.
template <Float T, Powers P>
struct Moments : Scaling<T, P> {
  static constexpr bool kFirst = P != Powers::second, kSecond = P != Powers::first;
  static constexpr bool kScaled = is_same<T, double>;
  Total<Sum<T>> sums[kFirst + kSecond];

  void add(T x, T pivot) {
    double distance = (double{x} - double{pivot}) * this->scale;
    if constexpr (kScaled) {
      while (fabs(distance) >= this->kLimit) {
        if (this->scale < 1) {
          distance = x * this->kStep - pivot * this->kStep;  // the plain difference may overflow
          break;
        }
        shrink();
        distance = (x - pivot) * this->scale;
      }
    }
    if constexpr (kFirst) sums[0].add(distance);
    if constexpr (kSecond) {
      auto& squares = sums[kFirst];
      if constexpr (kScaled) {
        const double square = distance * distance;
        squares.add(square);
        if constexpr (kFirst) squares.lost += fma(distance, distance, -square);
      } else {
        squares.value = fma(distance, distance, squares.value);
      }
    }
  }

  void add(Moments other) {
    if constexpr (kScaled) {
      while (this->scale > other.scale) shrink();
      while (other.scale > this->scale) other.shrink();
    }
    for (int i = 0; i < kFirst + kSecond; ++i) sums[i].add(other.sums[i]);
  }

  void shrink() {
    const auto lower = [](auto& total) {
      total.value *= Moments::kStep, total.lost *= Moments::kStep;
    };
    this->scale *= this->kStep;
    for (auto& total : sums) lower(total);
    if constexpr (kSecond) lower(sums[kFirst]);
  }

  // The next four are of the scaled items.
  static double sum_of(const Total<Sum<T>>& total) {
    return kScaled ? total.result() : total.value;
  }
  double squares() const { return sum_of(sums[kFirst]); }
  // Of the mean from the pivot.
  double shift(double count) const { return sum_of(sums[0]) / count; }
  // The sum of the squared distances from the pivot plus `shift`.
  double squares_about(double shift, double count) const {
    const auto &first = sums[0], &second = sums[1];
    double found = fma(-shift, first.value, second.value);
    if constexpr (kScaled) {
      const double excess = fma(-shift, count, first.value) + first.lost;
      found += second.lost - shift * (first.lost + excess);
    }
    return found < 0 ? 0 : found;
  }

  // By `P`, over `divisor`: the sum, the sum of squares, or that about the mean of `count` items.
  template <bool Root>
  double result(double count, double divisor) const {
    const double unit = this->unit();
    if constexpr (!kSecond) {
      return shift(divisor) * unit;
    } else {
      double quotient;
      if constexpr (kFirst) {
        quotient = squares_about(shift(count), count) / divisor;
      } else {
        quotient = squares() / divisor;
      }
      return Root ? sqrt(quotient) * unit : quotient * unit * unit;
    }
  }
};

// What takes the items of a set to a mean of 0 and a variance of 1:
// (x * scale - centre) * factor + offset. The scale is 1 unless the other steps would leave the
// range of `T`, and the offset makes up for the rounding of the centre.
template <Float T>
struct Standardiser {
  T scale, centre, factor, offset;

  static constexpr bool kSingle = is_same<T, float>;
  // The variances that need no scale.
  static constexpr double kLeast = kSingle ? 0x1p-100 : 0x1p-800;
  static constexpr double kMost = kSingle ? 0x1p100 : 0x1p900;

  static Standardiser fixed(T mean, T variance, double eps) {
    return {1, mean, 1 / sqrt(variance + T(eps)), -T(0)};
  }

  // `shift`, of the mean from the pivot, and `variance` are measured in this `unit`.
  static Standardiser of(T pivot, double shift, double variance, double unit, double eps) {
    const double actual = variance * unit * unit;
    const double scale = actual > kMost                          ? (kSingle ? 0x1p-80 : 0x1p-600)
                         : variance > 0 && actual + eps < kLeast ? (kSingle ? 0x1p100 : 0x1p600)
                                                                 : 1;
    const double ratio = scale * unit, start = pivot * scale;
    const T centre = start + shift * ratio, rest = (start - centre) + shift * ratio;
    const T factor = 1 / sqrt(T(variance * ratio * ratio + eps * scale * scale));
    return {T(scale), centre, factor, -(rest * factor)};
  }

  T operator()(T x) const { return fma(fma(x, scale, -centre), factor, offset); }
  T slope() const { return factor * scale; }
  T mean() const { return centre / scale; }
};

}  // namespace
}  // namespace xt::ops
