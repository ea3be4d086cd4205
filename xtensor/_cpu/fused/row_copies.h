// Loops and copies over the short rows of a tile.
#pragma once

#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
[[gnu::always_inline]] inline void copy_run(T* to, const T* from, int64_t count) {
  each_vector<T>(0, count, [=](auto at) { at.put(to, at(from)); });
}

// Calls `f(at, row)` on the vectors of equal rows. Their tails come last, and so share one mask.
template <class T>
[[gnu::always_inline, gnu::flatten]] inline void each_row_vector(int64_t rows, int64_t count,
                                                                 auto f) {
  const int64_t whole = count & -int64_t{kLanes<T>};
  for (int64_t row = 0; whole && row < rows; ++row) {
    for (int64_t i = 0; i < whole; i += kLanes<T>) f(Place<T, true>{i, kLanes<T>}, row);
  }
  const Place<T, false> tail{whole, int(count - whole)};
  for (int64_t row = 0; tail.count && row < rows; ++row) f(tail, row);
}

// The items from[2 i] for the lanes of `at`. It reads nothing past the last of those.
template <class T>
[[gnu::always_inline]] inline Vector<T> every_other(auto at, const T* from) {
  using V = Vector<T>;
  const auto* first = reinterpret_cast<const char*>(from + 2 * at.first);
  const int reach = 2 * at.count - 1, rest = reach - kLanes<T>;
  const V low = rest > 0 ? load<V>(first) : load_first<V>(first, reach);
  const V high = rest > 0 ? load_first<V>(first + sizeof(V), rest) : low;
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return V{(2 * I < kLanes<T> ? low : high)[2 * I % kLanes<T>]...};
  }(std::make_integer_sequence<int, kLanes<T>>());
}

// Copies rows of `count` items, which are `stride` apart in the source.
template <class T>
[[gnu::always_inline]] inline void copy_rows(T* to, int64_t to_step, const T* from,
                                             int64_t from_step, int64_t rows, int64_t count,
                                             int64_t stride = 1) {
  if (stride == 1) {
    each_row_vector<T>(rows, count, [=](auto at, int64_t i) {
      at.put(to + i * to_step, at(from + i * from_step));
    });
  } else if (stride == 2) {
    each_row_vector<T>(rows, count, [=](auto at, int64_t i) {
      at.put(to + i * to_step, every_other(at, from + i * from_step));
    });
  } else {
    for (; rows--; to += to_step, from += from_step) {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
    }
  }
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
