// The activations and their derivatives, as functions for the map kernel.
#pragma once

#include "map.cuh"

namespace xt::cuda {
namespace {

template <class T>
T expit(T x) {
  return table::expit_::apply(x, x, x);
}

// Every gate is 0 or 1 from here on, and an infinite factor beside it would give NaN.
constexpr float kSaturated = 1000;
auto floored(auto x) { return x < -kSaturated ? -kSaturated : x; }
auto bounded(auto x) { return -floored(-floored(x)); }

// Each maps `x` to the value, and the gradient and `x` to the gradient. Relu's `x` may be its
// result.
struct Relu {
  static auto apply(auto x) { return x <= 0 ? 0 : x; }
  static auto apply(auto g, auto x) { return x <= 0 ? 0 : g; }
};

struct Gelu {
  // CUDA's own erfc: the op table's gains its last bits in double precision.
  template <class T>
  static T gate(T x) {
    return T(0.5) * ::erfc(x * T(-kRootHalf));
  }
  static auto apply(auto x) { return floored(x) * gate(x); }
  template <class T>
  static T apply(T g, T x) {
    x = bounded(x);
    return g * fma(x * T(0.39894228040143267794), exp(T(-0.5) * x * x), gate(x));
  }
};

// (1 + tanh(u)) / 2 is expit(2 u), and 2 u is kLinear x + kCubic x**3.
struct GeluTanh {
  static constexpr double kLinear = 1.59576912160573071176, kCubic = 0.044715 * kLinear;

  template <class T>
  static T gate(T x) {
    return expit(x * fma(x * x, T(kCubic), T(kLinear)));
  }
  static auto apply(auto x) { return floored(x) * gate(x); }
  template <class T>
  static T apply(T g, T x) {
    x = bounded(x);
    const T s = gate(x);
    return g * fma(x * s * (1 - s), fma(x * x, T(3 * kCubic), T(kLinear)), s);
  }
};

struct Silu {
  static auto apply(auto x) { return floored(x) * expit(x); }
  template <class T>
  static T apply(T g, T x) {
    x = bounded(x);
    const T s = expit(x);
    return g * s * fma(x, 1 - s, T(1));
  }
};

}  // namespace
}  // namespace xt::cuda
