// Vector types for the instruction set that this folder is being compiled for.
//
// The build compiles every file here once per instruction set, with XT_ISA naming the namespace.
// All else must have internal linkage, or the linker may hand one set's code to another.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

// Before a loop whose iterations do not depend on each other: spares it the checks for overlap.
#ifdef __clang__
#define XT_INDEPENDENT
#else
#define XT_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace xt::cpu::XT_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::type;

inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Array memory may have any alignment, so it is read and written only through these two.
template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Imported bools may hold any byte.
template <>
inline bool load<bool>(const void* from) {
  return load<uint8_t>(from) != 0;
}

template <class T>
void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Whether a comparison of whole vectors held in any lane.
template <class Mask>
bool any_lane(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask(__m512i(mask), __m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(mask));
#else
  const auto words = Vector<uint64_t>(mask);
  return words[0] | words[1];
#endif
}

// Within each group of `Side` lanes, those of a and b in turn, from lane `First` of the group.
template <int First, int Side = 64, class V, size_t... Lane>
V interleave(V a, V b, std::index_sequence<Lane...>) {
  return V{(Lane % 2 ? b : a)[Lane / Side * Side + First + Lane % Side / 2]...};
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
