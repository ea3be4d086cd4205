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

// With e = exp(x) and n = e (e + 2), the gate is n / (n + 2). It is 1 long before n overflows.
struct Mish {
  static auto capped(auto x) { return x > 30 ? 30 : x; }
  template <class T>
  static T apply(T x) {
    const T e = exp(capped(x)), n = e * (e + 2);
    return floored(x) * (n / (n + 2));
  }
  template <class T>
  static T apply(T g, T x) {
    x = capped(floored(x));
    const T e = exp(x), n = e * (e + 2), r = 1 / (n + 2);
    return g * fma(4 * x * (e * r), (e + 1) * r, x > 0 ? 1 - 2 * r : n * r);
  }
};

struct LeakyRelu {
  double scalars[1];

  auto apply(auto x) const { return apply(x, x); }
  template <class T>
  T apply(T g, T x) const {
    const T slope = scalars[0];
    return x > 0 ? g : g * slope;
  }
};

struct Elu {
  double scalars[3];

  template <class T>
  T apply(T x) const {
    const T slope = scalars[0], depth = scalars[1], width = scalars[2];
    return x > 0 ? x * slope : depth * expm1(x / width);
  }
  template <class T>
  T apply(T g, T x) const {
    const T slope = scalars[0], depth = scalars[1], width = scalars[2];
    return g * (x > 0 ? slope : depth / width * exp(x / width));
  }
};

struct Softplus {
  double scalars[2];

  template <class T>
  T apply(T x) const {
    const T beta = scalars[0], threshold = scalars[1];
    const T z = x * beta, excess = log1p(exp(-fabs(z))) / beta;
    return z > threshold ? x : z > 0 ? x + excess : excess;
  }
  template <class T>
  T apply(T g, T x) const {
    const T beta = scalars[0], threshold = scalars[1];
    return x * beta > threshold ? g : g * expit(x * beta);
  }
};

struct Hardtanh {
  double scalars[2];

  template <class T>
  T apply(T x) const {
    const T low = scalars[0], high = scalars[1];
    return x < low ? low : x > high ? high : x;
  }
  template <class T>
  T apply(T g, T x) const {
    const T low = scalars[0], high = scalars[1];
    return x > low && x < high ? g : 0;
  }
};

struct Hardsigmoid {
  static auto apply(auto x) { return (Hardtanh{{-3, 3}}.apply(x) + 3) / 6; }
  static auto apply(auto g, auto x) { return Hardtanh{{-3, 3}}.apply(g / 6, x); }
};

struct Hardswish {
  static auto apply(auto x) { return x <= -3 ? 0 : x * Hardsigmoid::apply(x); }
  static auto apply(auto g, auto x) { return x <= -3 ? 0 : x >= 3 ? g : g * ((x + 1.5f) / 3); }
};

struct Softsign {
  static auto apply(auto x) {
    x = Hardtanh{{-0x1p60, 0x1p60}}.apply(x);  // infinity would give NaN
    return x / (1 + fabs(x));
  }
  static auto apply(auto g, auto x) {
    const auto r = 1 / (1 + fabs(x));
    return g * r * r;
  }
};

}  // namespace
}  // namespace xt::cuda
