// Sums down the columns of a dense matrix, in which each lane of a vector has a column of its own.
#pragma once

#include <array>

#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

// The columns that a task takes at once. What it keeps for each stays in the L1 cache.
constexpr int64_t kStrip = 256;

// So many rows are summed in `T` and then added in double, which keeps long columns accurate.
// They are also few enough for the caches to follow at once.
constexpr int64_t kSumRows = 8;

// `K` sums for each column of a strip.
template <class T, int K>
struct ColumnSums {
  using Terms = std::array<Vector<T>, K>;
  alignas(64) double of[K][kStrip] = {};

  // `terms(row, at)` gives the `Terms` of a vector of columns.
  [[gnu::always_inline]] void add(int64_t begin, int64_t end, int64_t columns, auto terms) {
    for (; begin < end; begin += kSumRows) {
      const int64_t stop = std::min(end, begin + kSumRows);
      each_vector<T>(0, columns, [&](auto at) {
        Terms sums{};
        for (int64_t row = begin; row < stop; ++row) {
          const Terms found = terms(row, at);
          for (int k = 0; k < K; ++k) sums[k] += found[k];
        }
        for (int k = 0; k < K; ++k) add_widened(of[k] + at.first, sums[k]);
      });
    }
  }

  static void add_widened(double* to, Vector<T> v) {
    using Wide = Vector<double, kLanes<T>>;
    const Wide wide = __builtin_convertvector(v, Wide);
    for (int i = 0; i < kLanes<T>; i += kLanes<double>) {
      using Part = Vector<double>;
      store(to + i, load<Part>(to + i) + load<Part>(reinterpret_cast<const double*>(&wide) + i));
    }
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
