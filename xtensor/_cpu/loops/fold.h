// The arithmetic of each reduction, on scalars and on vectors alike.
//
// A fold reads `Item`s, turns each into a `term` of type `Lane`, and `combine`s the terms.
#pragma once

#include <limits>

#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

// Single precision accumulates in double, which costs little beside the memory traffic.
template <class T>
using Wide = std::conditional_t<ops::Float<T>, double,
                                std::conditional_t<ops::is_complex<T>, ops::Complex<double>, T>>;

// Narrower integers are summed and multiplied as 64-bit ones, and half types as float32.
constexpr bool accumulates(DType dtype) { return dtype >= DType::int64 && !is_half(dtype); }

template <class T>
struct Sum {
  using Item = T;
  using Lane = Wide<T>;
  static constexpr bool kCompensated = ops::is_same<T, Lane> && !ops::Integer<T>;
  static Lane identity() { return Lane(0); }
  static auto term(auto x, auto) { return x; }
  static auto combine(auto a, auto b) { return a + b; }
};

template <class T>
struct Deviation : Sum<T> {
  static auto term(auto x, auto centre) { return (x - centre) * (x - centre); }
};

template <class T>
struct Product : Sum<T> {
  static constexpr bool kCompensated = false;
  static Wide<T> identity() { return Wide<T>(1); }
  static auto combine(auto a, auto b) { return a * b; }
};

template <class T, bool Largest>
struct Extreme {
  using Item = std::conditional_t<ops::is_same<T, bool>, uint8_t, T>;
  using Lane = Item;
  static constexpr bool kCompensated = false;

  static Lane identity() {
    constexpr double kEdge = Largest ? -ops::kInf : ops::kInf;
    if constexpr (ops::Integer<T>) {
      return Largest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
    } else if constexpr (ops::Float<T>) {
      return kEdge;
    } else {
      return T(kEdge, kEdge);
    }
  }
  template <class V>
  static V term(V x, auto) {
    if constexpr (ops::is_same<T, bool>) return x != 0 ? V{} + 1 : V{};
    return x;
  }
  template <class V>
  static V combine(V a, V b) {
    return Largest ? ops::larger(a, b) : ops::smaller(a, b);
  }
  // Whether `later` displaces `best`: the first NaN wins, else the first of the extremes.
  static bool beats(Lane later, Lane best) {
    return (Largest ? best < later : later < best) | ((later != later) & (best == best));
  }
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
