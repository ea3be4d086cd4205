// Operations on the lanes of floating-point vectors. Every intrinsic of the vector maths is here.
#pragma once

#include <limits>
#include <type_traits>

#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
namespace {

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

// Returns the result of the x86 intrinsic `name` for the vector type V.
#define XT_RETURN_INTRINSIC(prefix, name, ...) \
  if constexpr (kSingle<V>)                    \
    return prefix##name##_ps(__VA_ARGS__);     \
  else                                         \
    return prefix##name##_pd(__VA_ARGS__)
#if defined(__AVX512F__)
#define XT_RETURN_X86(...) XT_RETURN_INTRINSIC(_mm512_, __VA_ARGS__)
#elif defined(__AVX2__)
#define XT_RETURN_X86(...) XT_RETURN_INTRINSIC(_mm256_, __VA_ARGS__)
#elif defined(__SSE2__)
#define XT_RETURN_X86(...) XT_RETURN_INTRINSIC(_mm_, __VA_ARGS__)
#endif

template <class V>
using Item = std::remove_cvref_t<decltype(V{}[0])>;
template <class V>
using Limits = std::numeric_limits<Item<V>>;
template <class V>
constexpr bool kSingle = sizeof(Item<V>) == 4;
template <class V>
using Bits = Vector<std::conditional_t<kSingle<V>, uint32_t, uint64_t>>;

template <class V>
constexpr int kCount = kLanes<Item<V>>;
template <class V>
constexpr int kFractionBits = Limits<V>::digits - 1;
template <class V>
constexpr int kBias = Limits<V>::max_exponent - 1;
template <class V>
constexpr Item<V> kInfinity = Limits<V>::infinity();
// From here up, every value is an integer.
template <class V>
constexpr Item<V> kIntegral = uint64_t{1} << kFractionBits<V>;
// Adding this rounds a small value to an integer, which the low bits of the sum then hold.
template <class V>
constexpr Item<V> kRounder = 1.5 * kIntegral<V>;

// A vector as it is, or a number in every lane.
template <class V, class X>
V splat(X x) {
  return std::conditional_t<std::is_same_v<X, V>, V, Item<V>>(x) - V{};
}

template <class V>
Bits<V> bits(V x) {
  return Bits<V>(x);
}

// -x where the sign bit of `sign` is set, and x elsewhere.
template <class V>
V flip_sign(V x, auto sign) {
  return V(bits(x) ^ (Bits<V>(sign) & bits(splat<V>(-0.0))));
}

template <class V>
V abs(V x) {
  return flip_sign(x, x);
}

// a * b + c, rounded once if kHasFma and twice if not. Numbers may stand for b and c.
template <class V>
V fma(V a, auto factor, auto addend) {
  const V b = splat<V>(factor), c = splat<V>(addend);
#if defined(__FMA__)
  XT_RETURN_X86(fmadd, a, b, c);
#else
  if constexpr (!kHasFma) return a * b + c;
  for (int i = 0; i < kCount<V>; ++i) {
    a[i] = kSingle<V> ? __builtin_fmaf(a[i], b[i], c[i]) : __builtin_fma(a[i], b[i], c[i]);
  }
  return a;
#endif
}

template <class V>
V sqrt(V x) {
  for (int i = 0; i < kCount<V>; ++i)
    x[i] = kSingle<V> ? __builtin_sqrtf(x[i]) : __builtin_sqrt(x[i]);
  return x;
}

// These two keep a NaN.
#if defined(__SSE2__)
template <class V>
V at_most(V x, Item<V> limit) {
  XT_RETURN_X86(min, splat<V>(limit), x);
}
template <class V>
V at_least(V x, Item<V> limit) {
  XT_RETURN_X86(max, splat<V>(limit), x);
}
#else
template <class V>
V at_most(V x, Item<V> limit) {
  return x > limit ? splat<V>(limit) : x;
}
template <class V>
V at_least(V x, Item<V> limit) {
  return x < limit ? splat<V>(limit) : x;
}
#endif

// Bit i says whether a[i] < b[i].
template <class V>
int less_bits(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (kSingle<V>)
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
  else
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif defined(__SSE2__)
  XT_RETURN_X86(movemask, V(a < b));
#else
  int result = 0;
  for (int i = 0; i < kCount<V>; ++i) result |= (a[i] < b[i]) << i;
  return result;
#endif
}

template <class V>
bool all_below(V x, Item<V> limit) {
  return less_bits(x, splat<V>(limit)) + 1 == 1 << kCount<V>;
}

// Whether every lane is positive, finite and not subnormal.
template <class V>
bool all_ordinary(V x) {
  const V subnormal = splat<V>(Limits<V>::min() - Limits<V>::denorm_min());
  return (less_bits(subnormal, x) & less_bits(x, splat<V>(kInfinity<V>))) + 1 == 1 << kCount<V>;
}

// 2**n, for an integer n that gives a normal result.
template <class V>
V power_of_two(V n) {
  return V(bits(n + (kRounder<V> + kBias<V>)) << kFractionBits<V>);
}

// x * 2**floor(n), for n a multiple of 1/16 within twice the range of normal exponents.
template <class V>
V scale(V x, V n) {
#if defined(__AVX512F__)
  XT_RETURN_X86(scalef, x, n);
#else
  const Bits<V> both = bits(n + (kRounder<V> / 16 + 2 * kBias<V>)) >> 4, half = both >> 1;
  return x * V(half << kFractionBits<V>) * V((both - half) << kFractionBits<V>);
#endif
}

#if defined(__AVX512F__)
// floor(log2|x|), also for zero, subnormal and infinite x.
template <class V>
V exponent_of(V x) {
  XT_RETURN_X86(getexp, x);
}

// x scaled by a power of two into [3/4, 3/2). It is 1 for zero and infinity, and NaN below zero.
template <class V>
V mantissa_of(V x) {
  XT_RETURN_X86(getmant, x, _MM_MANT_NORM_p75_1p5, _MM_MANTISSA_SIGN_ENUM(3));
}
#endif

// table[index % 16]
template <class T, class V = Vector<T>>
V lookup(const T (&table)[16], auto index) {
#if defined(__AVX512F__)
  XT_RETURN_X86(permutex2var, load<V>(table), __m512i(index), load<V>(table + 16 - kCount<V>));
#elif defined(__AVX2__)
  if constexpr (kSingle<V>) {
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load<V>(table), __m256i(index)),
                            _mm256_permutevar8x32_ps(load<V>(table + 8), __m256i(index)),
                            V(index << 28));
  }
#endif
  V x{};
  for (int i = 0; i < kCount<V>; ++i) x[i] = table[index[i] % 16];
  return x;
}

// Fewer items than a vector holds. The other lanes get 1, which takes no function's slow path.
template <class V>
V load_first(const char* from, int count) {
  V x = splat<V>(1);
#if defined(__AVX512F__)
  XT_RETURN_X86(mask_loadu, x, (1 << count) - 1, from);
#else
  for (int i = 0; i < kCount<V> - 1; ++i) {
    if (i < count) x[i] = load<Item<V>>(from + i * sizeof x[i]);
  }
  return x;
#endif
}

template <class V>
void store_first(char* to, V x, int count) {
#if defined(__AVX512F__)
  XT_RETURN_X86(mask_storeu, to, (1 << count) - 1, x);
#else
  for (int i = 0; i < kCount<V> - 1; ++i) {
    if (i < count) store<Item<V>>(to + i * sizeof x[i], x[i]);
  }
#endif
}

#undef XT_RETURN_X86
#undef XT_RETURN_INTRINSIC

// Combines a vector's lanes, by halves.
template <class V>
auto across_lanes(V v, auto combine) {
  constexpr int kHalf = sizeof v / sizeof v[0] / 2;
  if constexpr (kHalf == 1) {
    return combine(v[0], v[1]);
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      using Half = Vector<Item<V>, kHalf>;
      return across_lanes(combine(Half{v[I]...}, Half{v[I + kHalf]...}), combine);
    }(std::make_integer_sequence<int, kHalf>());
  }
}

constexpr auto kPlus = [](auto a, auto b) { return a + b; };

}  // namespace
}  // namespace xt::cpu::XT_ISA
