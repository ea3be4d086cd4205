// Transposing a square block in registers.
#pragma once

#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
namespace {

// Reads N items from each `line_at(i)`, and calls `put(j, vector)` with item j of every line.
// log2(N) perfect shuffles rotate the index bits halfway. AVX2 shuffles slowly between the halves
// of a vector, so there the loads do that part.
template <class T, int N>
[[gnu::always_inline]] inline void transpose_lines(const auto& line_at, const auto& put) {
  using V = Vector<T, N>;
  constexpr int kSide = kVectorBytes == 32 && sizeof(V) == 32 ? N / 2 : N;
  constexpr auto kEach = std::make_index_sequence<N>();
  for (int first = 0; first < N; first += kSide) {
    V lines[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      const char* line = line_at(i) + first * sizeof(T);
#if defined(__AVX2__)
      if constexpr (kSide < N) {
        const auto high = load<__m128i>(line_at(i + kSide) + first * sizeof(T));
        lines[i] = V(_mm256_set_m128i(high, load<__m128i>(line)));
        continue;
      }
#endif
      lines[i] = load<V>(line);
    }
#pragma GCC unroll 4
    for (int round = 1; round < kSide; round *= 2) {
      V next[kSide];
      for (int i = 0; i < kSide / 2; ++i) {
        next[2 * i] = interleave<0, kSide>(lines[i], lines[i + kSide / 2], kEach);
        next[2 * i + 1] = interleave<kSide / 2, kSide>(lines[i], lines[i + kSide / 2], kEach);
      }
      for (int i = 0; i < kSide; ++i) lines[i] = next[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) put(first + i, lines[i]);
  }
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
