// What the tiles of the matrix product do with single vectors.
#pragma once

#include <type_traits>
#include <utility>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "_cpu/loops/widen.h"

namespace xt::cpu::XT_ISA {
namespace {

// Bools are multiplied as bytes, in which anything but zero is true.
template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
template <class T>
using Lanes = Vector<Lane<T>>;

// The loops of integers are plain and small, to build quickly.
template <class T>
constexpr bool kTuned = std::is_floating_point_v<T>;

// Calls `f` with 0, ..., Count - 1. Unrolled in the source, arrays of vectors stay in registers.
template <int Count, class F>
[[gnu::always_inline]] inline void unroll(const F& f) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (f(I), ...);
  }(std::make_integer_sequence<int, Count>());
}

template <class T>
Lanes<T> splat(const char* item) {
  return load<Lane<T>>(item) - Lanes<T>{};  // subtracting zero is free, where adding it is not
}

// Bools come out as 0 or 1.
template <class T, class V>
V plus(V a, V b) {
  if constexpr (std::is_same_v<T, bool>) return V(a | b) != 0 ? V{} + 1 : V{};
  return a + b;
}

template <class T>
Lanes<T> multiply_add(Lanes<T> a, Lanes<T> b, Lanes<T> sum) {
  if constexpr (std::is_same_v<T, bool>) return sum | (a < b ? a : b);
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) return _mm512_fmadd_ps(a, b, sum);
  if constexpr (std::is_same_v<T, double>) return _mm512_fmadd_pd(a, b, sum);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) return _mm256_fmadd_ps(a, b, sum);
  if constexpr (std::is_same_v<T, double>) return _mm256_fmadd_pd(a, b, sum);
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<T, float>) return vfmaq_f32(sum, a, b);
  if constexpr (std::is_same_v<T, double>) return vfmaq_f64(sum, a, b);
#endif
  return a * b + sum;
}

template <int Bytes>
[[gnu::always_inline]] inline void prefetch(const char* from) {
  for (int at = 0; at < Bytes; at += 64) __builtin_prefetch(from + at);
}

// Access to the first `count` lanes of a vector. The others read as zero, and the
// memory under them is not touched.
template <class T>
class FirstLanes {
 public:
  using V = Lanes<T>;

#if defined(__AVX512F__)
  explicit FirstLanes(int count) : mask_(_bzhi_u64(-1, count * sizeof(T))) {}
  V read(const char* from) const { return V(_mm512_maskz_loadu_epi8(mask_, from)); }
  void write(char* to, V v) const { _mm512_mask_storeu_epi8(to, mask_, __m512i(v)); }

 private:
  __mmask64 mask_;
#else
  explicit FirstLanes(int count) : count_(count) {}
  V read(const char* from) const {
#if defined(__AVX2__)
    if constexpr (sizeof(T) >= 4) {
      const auto mask = Vector<int>{0, 4, 8, 12, 16, 20, 24, 28} < count_ * int{sizeof(T)};
      return V(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), __m256i(mask)));
    }
#endif
    if (count_ == kLanes<T>) return load<V>(from);
    V v{};
    each([&](int i) { v[i] = load<Lane<T>>(from + i * sizeof(T)); });
    return v;
  }
  void write(char* to, V v) const {
    if (count_ == kLanes<T>) return store(to, v);
    each([&](int i) { store<Lane<T>>(to + i * sizeof(T), v[i]); });
  }

 private:
  void each(const auto& f) const {
    if constexpr (kTuned<T>) {
      unroll<kLanes<T> - 1>([&](int i) { i < count_ ? f(i) : void(); });
    } else {
      for (int i = 0; i < count_; ++i) f(i);
    }
  }
  int count_;
#endif
};

// Reads a vector of T from items that are `Stored`: a whole one, or its first lanes.
template <class T, class Stored>
struct Reader {
  static constexpr int kBytes = kLanes<T> * sizeof(Stored);
  explicit Reader(int count) : count(count) {}
  static Lanes<T> whole(const char* from) { return load_widened<Stored>(from); }
  Lanes<T> first(const char* from) const { return load_first_widened<Stored>(from, count); }
  int count;
};

template <class T>
struct Reader<T, T> {
  static constexpr int kBytes = kVectorBytes;
  explicit Reader(int count) : edge(count) {}
  static Lanes<T> whole(const char* from) { return load<Lanes<T>>(from); }
  Lanes<T> first(const char* from) const { return edge.read(from); }
  FirstLanes<T> edge;
};

// Two bfloat16 items that follow each other along k. Both operands of a tile hold them, or neither.
struct Twins {
  uint32_t bits;
};

template <>
struct Reader<float, Twins> : Reader<float, float> {
  using Reader<float, float>::Reader;
};

// Adds the products of one item of `a` and a vector of `b`.
template <class T, class Stored>
Lanes<T> add_products(const char* item, Lanes<T> b, Lanes<T> sum) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<Stored, Twins>) {
    // In assembly, since the compiler must not take this extension for granted elsewhere.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(splat<uint32_t>(item)), "v"(b));
    return sum;
  }
#endif
  return multiply_add<T>(splat<T>(item), b, sum);
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
