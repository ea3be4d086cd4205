// Softmax along an axis that is not the last, which is down the columns of a stack of matrices.
#pragma once

#include "_cpu/fused/columns.h"

namespace xt::cpu::XT_ISA {
namespace {

// Some neighbouring columns of one of the matrices.
template <class T>
struct Strip {
  using V = Vector<T>;
  int64_t start, rows, columns, width;  // `start` is its first item in the array
  int64_t first;                        // the number of its first column, among those of the stack

  static int64_t width_of(const Tensor& x, int axis) {
    int64_t width = 1;
    while (++axis < x.ndim()) width *= x.shape[axis];
    return width;
  }

  // Calls `f(strip)` on all threads.
  static void each(const Tensor& x, int axis, const auto& f) {
    const int64_t rows = x.shape[axis], width = width_of(x, axis), strips = ceil_div(width, kStrip);
    const int64_t most = 16 * ceil_div(width, 16 * strips);
    parallel_each(x.size() / (rows * width) * strips, (2 * rows + 8) * most, [&](int64_t strip) {
      const int64_t matrix = strip / strips, column = strip % strips * most;
      f(Strip{matrix * rows * width + column, rows, std::min(most, width - column), width,
              matrix * width + column});
    });
  }

  // Where a row of the strip starts in an array.
  auto in(auto* array, int64_t row) const { return array + start + row * width; }

  // Calls `f(row, at)` on each vector.
  [[gnu::always_inline]] void each_item(auto f) const {
    for (int64_t row = 0, end = rows, count = columns; row < end; ++row) {
      each_vector<T>(0, count, [=](auto at) { f(row, at); });
    }
  }

  // The sum of `term(row, at)` down each column.
  [[gnu::always_inline]] void sum(T* totals, auto term) const {
    ColumnSums<T, 1> sums;
    sums.add(0, rows, columns, [=](int64_t row, auto at) { return std::array{term(row, at)}; });
    std::copy_n(sums.of[0], columns, totals);
  }

  // Items that are +inf share all the weight.
  template <class U>
  static U shifted(U x, U peak) {
    return x == kInfinity<V> ? U{} : x - peak;
  }

  // Each column's peak, and the logarithm of the sum of its powers about that. Without `logarithm`
  // it is the reciprocal of that sum, and the powers are kept.
  template <bool logarithm>
  void measure(const T* x, T* peaks, T* totals, T* powers = nullptr) const {
    std::fill_n(peaks, columns, -kInfinity<V>);
    each_item(
        [=, *this](int64_t row, auto at) { at.put(peaks, kLarger(at(peaks), at(in(x, row)))); });
    sum(totals, [=, *this](int64_t row, auto at) {
      const V power = Math<T>::exp(shifted(at(in(x, row)), at(peaks)));
      if constexpr (!logarithm) at.put(in(powers, row), power);
      return power;
    });
    each_vector<T>(0, columns, [=](auto at) {
      at.put(totals, logarithm ? Math<T>::template log<Op::log>(at(totals)) : 1 / at(totals));
    });
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
