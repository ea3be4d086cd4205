// Selection by a mask, with no branch on it but to skip long runs of zeros.

#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
void compact(char* out, int64_t room, const char* in, const char* mask, int64_t count,
             int64_t first) {
  int64_t i = 0, kept = 0;
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
    constexpr int N = kLanes<T>;
    const Vector<int64_t> lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    for (; i + N <= count && kept + N <= room; i += N) {
      while (i % 64 == 0 && i + 128 <= count && !any_lane(load<Vector<char>>(mask + i))) i += 64;
      const __m128i bytes = _mm_maskz_loadu_epi8((1 << N) - 1, mask + i);
      const __mmask16 keep = _mm_test_epi8_mask(bytes, bytes);
      const __m512i items = in ? load<__m512i>(in + i * sizeof(T)) : __m512i(lanes + (first + i));
      // Compressing in a register: the form that stores is microcoded on Zen 4.
      store(out + kept * sizeof(T), N == 16 ? _mm512_maskz_compress_epi32(keep, items)
                                            : _mm512_maskz_compress_epi64(keep, items));
      kept += __builtin_popcount(keep);
    }
  }
#endif
  while (i < count && kept < room) {
    const int64_t end = least(count, i + 2 * kVectorBytes);
    using Bytes = Vector<char>;
    if (end - i == 2 * kVectorBytes &&
        !any_lane((load<Bytes>(mask + i) | load<Bytes>(mask + i + kVectorBytes)) != 0))
      i = end;
    for (; i < end && kept < room; ++i) {
      store(out + kept * sizeof(T), in ? load<T>(in + i * sizeof(T)) : T(first + i));
      kept += mask[i] != 0;
    }
  }
}

}  // namespace

CompactLoop compact_loop(int itemsize) {
  return ops::visit_size(itemsize, []<class T>(T) -> CompactLoop { return compact<T>; });
}

int64_t count_set(const char* mask, int64_t count) {
  constexpr int kRun = 192;  // whole vectors whose count fits a byte
  int64_t total = 0, i = 0;
  for (; i + kRun <= count; i += kRun) {
    uint8_t run = 0;
    for (int k = 0; k < kRun; ++k) run += mask[i + k] != 0;
    total += run;
  }
  for (; i < count; ++i) total += mask[i] != 0;
  return total;
}

}  // namespace xt::cpu::XT_ISA
