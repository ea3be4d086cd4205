// Random bits: one Philox block in each lane.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/vector_lanes.h"
#include "_ops/philox.h"

namespace xt::cpu::XT_ISA {
namespace {

using Words = Vector<uint64_t>;
constexpr int kBlocks = kLanes<uint64_t>;

// Compilers do not find this instruction by themselves.
Words multiply_lower(Words a, unsigned factor) {
  const Words b = Words{} + factor;
#if defined(__AVX512F__)
  return Words(_mm512_mul_epu32(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  return Words(_mm_mul_epu32(__m128i(a), __m128i(b)));
#else
  return (a & 0xffffffffu) * b;
#endif
}

}  // namespace

[[gnu::flatten]] void random_bits(char* out, int64_t blocks, uint64_t key, uint64_t stream,
                                  uint64_t first) {
  constexpr std::make_index_sequence<kBlocks> kEach;
  Words counters;
  for (int i = 0; i < kBlocks; ++i) counters[i] = first + i;
  for (; blocks > 0; blocks -= kBlocks, counters += kBlocks, out += 16 * kBlocks) {
    Words low = counters, high = Words{} + stream;
    ops::philox(low, high, key, [](Words a, unsigned b) { return multiply_lower(a, b); });
    const Words front = interleave<0>(low, high, kEach),
                back = interleave<kBlocks / 2>(low, high, kEach);
    if (blocks >= kBlocks) {
      store(out, front);
      store(out + sizeof front, back);
    } else {
      const Words both[] = {front, back};
      std::memcpy(out, both, 16 * blocks);
    }
  }
}

}  // namespace xt::cpu::XT_ISA
