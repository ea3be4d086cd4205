// Sorting a few keys by counting, for each, those that come before it. It has no branch to guess.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {

void rank_keys(int64_t* places, const uint64_t* keys, int count) {
  using Keys = Vector<uint64_t>;
  using Counts = Vector<int64_t>;
  constexpr int N = kLanes<uint64_t>;
  Counts lanes;
  for (int i = 0; i < N; ++i) lanes[i] = i;
  for (int first = 0; first < count; first += N) {
    const Keys own = load<Keys>(keys + first);
    Counts even{}, odd{};
    // An equal key comes before those that follow it.
    for (int j = 0; j < first; j += 2) {
      even = keys[j] <= own ? even + 1 : even;
      odd = keys[j + 1] <= own ? odd + 1 : odd;
    }
    int j = first;
    for (; j < least(first + N, count); ++j)
      even -= (keys[j] < own) | ((keys[j] == own) & (j - first < lanes));
    for (; j + 1 < count; j += 2) {
      even = keys[j] < own ? even + 1 : even;
      odd = keys[j + 1] < own ? odd + 1 : odd;
    }
    if (j < count) odd -= keys[j] < own;
    store(places + first, even + odd);
  }
}

}  // namespace xt::cpu::XT_ISA
