// Vectors of float32 from items that are stored as float16, bfloat16 or int8. Nothing is rounded.
#pragma once

#include <type_traits>

#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class Stored>
float widened(Stored item) {
  return ops::convert<float>(item);
}

// GCC 12 takes vector conversions apart into halves, so x86 names its instructions.
template <class Stored>
Vector<float> load_widened(const void* from) {
  using V = Vector<float>;
  [[maybe_unused]] constexpr bool kInt8 = std::is_same_v<Stored, int8_t>;
  [[maybe_unused]] constexpr bool kBFloat16 = std::is_same_v<Stored, ops::BFloat16>;
#if defined(__AVX512F__)
  if constexpr (kInt8) return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(load<__m128i>(from)));
  if constexpr (kBFloat16)
    return V(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load<__m256i>(from)), 16));
  return _mm512_cvtph_ps(load<__m256i>(from));
#elif defined(__AVX2__)
  if constexpr (kInt8) return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
  if constexpr (kBFloat16)
    return V(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load<__m128i>(from)), 16));
  return _mm256_cvtph_ps(load<__m128i>(from));
#else
#if defined(__SSE2__)
  if constexpr (kInt8) {
    const __m128i bytes = _mm_cvtsi32_si128(load<int>(from)),
                  pairs = _mm_unpacklo_epi8(bytes, bytes);
    return _mm_cvtepi32_ps(_mm_srai_epi32(_mm_unpacklo_epi16(pairs, pairs), 24));
  }
  if constexpr (kBFloat16) return V(_mm_unpacklo_epi16(__m128i{}, _mm_loadu_si64(from)));
#endif
  V v;
  for (int i = 0; i < kLanes<float>; ++i) {
    v[i] = widened(load<Stored>(static_cast<const char*>(from) + i * sizeof(Stored)));
  }
  return v;
#endif
}

// The other lanes are zero, and the memory under them is not touched.
template <class Stored>
Vector<float> load_first_widened(const char* from, int count) {
#if defined(__AVX512F__)
  const __m256i items = _mm256_maskz_loadu_epi8(_bzhi_u32(-1, count * sizeof(Stored)), from);
  return load_widened<Stored>(&items);
#else
  char items[kLanes<float> * sizeof(Stored)] = {};
  for (int i = 0; i < kLanes<float>; ++i) {
    if (i < count) store(items + i * sizeof(Stored), load<Stored>(from + i * sizeof(Stored)));
  }
  return load_widened<Stored>(items);
#endif
}

// Item number `place` of each 32-bit word, counted from its low end.
template <class Stored>
Vector<float> widened_from_words(Vector<uint32_t> words, int place) {
  using V = Vector<float>;
  if constexpr (std::is_same_v<Stored, int8_t>) {
    return __builtin_convertvector(Vector<int32_t>(words << (24 - 8 * place)) >> 24, V);
  } else if constexpr (std::is_same_v<Stored, ops::BFloat16>) {
    return V(place ? words & 0xffff0000 : words << 16);
  } else {
    const auto items =
        __builtin_convertvector(words >> 16 * place, Vector<uint16_t, kLanes<float>>);
    return load_widened<Stored>(&items);
  }
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
