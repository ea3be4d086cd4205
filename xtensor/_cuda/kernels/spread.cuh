// A mean and a variance in one pass, from sums of the distances to one of the items, the pivot.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// The two sums cancel by up to the number of items, if the pivot is an outlier. So they have twice
// the precision of `T`: double for float, and for double also what each operation rounded away.
template <Float T>
struct Spread {
  Total<Sum<T>> distances, squares;

  void add(T x, T pivot) {
    const double distance = double{x} - double{pivot};
    distances.add(distance);
    if constexpr (is_same<T, float>) {
      squares.value = fma(distance, distance, squares.value);
    } else {
      const double square = distance * distance;
      squares.add(square);
      squares.lost += fma(distance, distance, -square);
    }
  }
  void add(const Spread& other) { distances.add(other.distances), squares.add(other.squares); }

  static double sum_of(const Total<Sum<T>>& total) {
    return is_same<T, float> ? total.value : total.result();
  }
  double plain_squares() const { return sum_of(squares); }

  // Of the mean from the pivot.
  double shift(double count) const { return sum_of(distances) / count; }

  // The sum of the squared distances from the pivot plus `shift`.
  double squares_about(double shift, double count) const {
    if (is_inf(squares.value) && is_finite(shift)) return squares.value;
    double found = fma(-shift, distances.value, squares.value);
    if constexpr (is_same<T, double>) {
      const double excess = fma(-shift, count, distances.value) + distances.lost;
      found += squares.lost - shift * (distances.lost + excess);
    }
    return found < 0 ? 0 : found;
  }
};

}  // namespace
}  // namespace xt::cuda
