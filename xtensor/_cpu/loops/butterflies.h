// Forward Fourier transforms of a few terms, each a vector of complex numbers.
#pragma once

#include <numbers>

#include "_cpu/fft_plan.h"
#include "_cpu/loops/vector_lanes.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
using Term = Pair<Vector<T>>;

template <class V>
Pair<V> operator+(Pair<V> a, Pair<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
Pair<V> operator-(Pair<V> a, Pair<V> b) {
  return {a.re - b.re, a.im - b.im};
}
// `b` may be one number for all lanes.
template <class V, class W>
Pair<V> operator*(Pair<V> a, Pair<W> b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.im, b.re, a.re * b.im)};
}
// a * b + c
template <class V, class W>
Pair<V> multiply_add(Pair<V> a, Pair<W> b, Pair<V> c) {
  return {fma(a.re, b.re, fma(-a.im, b.im, c.re)), fma(a.im, b.re, fma(a.re, b.im, c.im))};
}
// The same with a real b.
template <class V>
Pair<V> scale_add(Pair<V> a, Item<V> b, Pair<V> c) {
  return {fma(a.re, b, c.re), fma(a.im, b, c.im)};
}
template <class V>
Pair<V> swapped(Pair<V> a) {
  return {a.im, a.re};
}
// It gives no negative zero, which would show in printed results.
template <class V>
Pair<V> conjugate(Pair<V> a) {
  return {a.re, 0 - a.im};
}

// Sets `low` to a - i b and `high` to a + i b.
template <class V>
void turn(Pair<V>& low, Pair<V>& high, Pair<V> a, Pair<V> b) {
  low = {a.re + b.im, a.im - b.re}, high = {a.re - b.im, a.im + b.re};
}

// Decimation in time, down to single terms. The input lies `Step` apart.
template <int N, int Step, class V>
[[gnu::always_inline]] inline void power_of_two_butterfly(Pair<V>* y, const Pair<V>* x) {
  using T = Item<V>;
  if constexpr (N == 1) {
    y[0] = x[0];
  } else {
    power_of_two_butterfly<N / 2, 2 * Step>(y, x);
    power_of_two_butterfly<N / 2, 2 * Step>(y + N / 2, x + Step);
    constexpr T kHalfRoot = std::numbers::sqrt2_v<T> / 2;
    constexpr T kCos = 0.92387953251128675613L, kSin = 0.38268343236508977173L;  // of pi / 8
    constexpr Pair<T> kRoots[] = {{kCos, -kSin}, {kSin, -kCos}, {-kSin, -kCos}, {-kCos, -kSin}};
#pragma GCC unroll 8
    for (int k = 0; k < N / 2; ++k) {
      Pair<V>&low = y[k], &high = y[k + N / 2];
      const Pair<V> a = low, b = high;
      const int sixteenths = k * 16 / N;
      if (sixteenths == 0) {
        low = a + b, high = a - b;
      } else if (sixteenths == 4) {
        turn(low, high, a, b);
      } else if (sixteenths % 2 == 0) {
        const V sum = b.re + b.im, difference = b.im - b.re;
        const Pair<V> c = sixteenths == 2 ? Pair<V>{sum, difference} : Pair<V>{difference, -sum};
        low = scale_add(c, kHalfRoot, a), high = scale_add(c, -kHalfRoot, a);
      } else {
        const Pair<V> c = b * kRoots[sixteenths / 2];
        low = a + c, high = a - c;
      }
    }
  }
}

// Terms j and n - j meet the same cosines, and sines of opposite signs. This overwrites `x`.
template <class V>
[[gnu::always_inline]] inline void odd_butterfly(Pair<V>* x, auto n, const Pair<Item<V>>* roots,
                                                 const auto& put) {
  const int half = n / 2;
  Pair<V> total = x[0];
  for (int j = 1; j <= half; ++j) {
    const Pair<V> a = x[j], b = x[n - j];
    x[j] = a + b, x[n - j] = b - a;
    total = total + x[j];
  }
  put(0, total);
  for (int k = 1; k <= half; ++k) {
    const auto sine_term = [&](int j, int at) {
      return Pair<V>{x[n - j].re * roots[at].im, x[n - j].im * roots[at].im};
    };
    // Long sums are split in two, which is quicker and rounds less.
    Pair<V> cosines[2] = {scale_add(x[1], roots[k].re, x[0])}, sines[2] = {sine_term(1, k)};
    int j = 2, at = k;
    const auto add = [&](int to) {
      at += at + k < n ? k : k - n;
      cosines[to] = scale_add(x[j], roots[at].re, cosines[to]);
      sines[to] = scale_add(x[n - j], roots[at].im, sines[to]);
      ++j;
    };
    if (half > 3) {
      while (j < half) add(1), add(0);
      if (j == half) add(1);
      cosines[0] = cosines[0] + cosines[1], sines[0] = sines[0] + sines[1];
    }
    while (j <= half) add(0);
    Pair<V> low, high;
    turn(low, high, cosines[0], sines[0]);
    put(k, low), put(n - k, high);
  }
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
