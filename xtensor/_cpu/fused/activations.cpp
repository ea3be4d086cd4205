// The activations, and their derivatives.
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Activations {
  using V = Vector<T>;
  using M = Math<T>;

  static V relu(V x) { return x <= 0 ? V{} : x; }
  static V relu_backward(V g, V y) { return y <= 0 ? V{} : g; }

  // Every gate is 0 or 1 from here on, and an infinite factor beside it would give NaN.
  static constexpr T kSaturated = 1000;
  static V floored(V x) { return x < -kSaturated ? splat<V>(-kSaturated) : x; }
  static V bounded(V x) { return -floored(-floored(x)); }

  static V gelu(V x) { return floored(x) * M::ndtr(x); }
  static V gelu_backward(V g, V x) {
    x = bounded(x);
    return g * fma(x * T(0.39894228040143267794), M::exp(T(-0.5) * x * x), M::ndtr(x));
  }

  // (1 + tanh(u)) / 2 is expit(2 u), and 2 u is kLinear x + kCubic x**3.
  static constexpr T kLinear = 1.59576912160573071176, kCubic = 0.044715 * 1.59576912160573071176;
  static V gate(V x) { return M::expit(x * fma(x * x, kCubic, kLinear)); }
  static V gelu_tanh(V x) { return floored(x) * gate(x); }
  static V gelu_tanh_backward(V g, V x) {
    x = bounded(x);
    const V s = gate(x);
    return g * fma(x * s * (1 - s), fma(x * x, 3 * kCubic, kLinear), s);
  }

  static V silu(V x) { return floored(x) * M::expit(x); }
  static V silu_backward(V g, V x) {
    x = bounded(x);
    const V s = M::expit(x);
    return g * s * fma(x, 1 - s, 1);
  }

  template <V (*function)(V)>
  static void forward(const FusedCall& call) {
    const int64_t size = call.array("y")->size();
    T* y = output<T>(call, "y", size);
    const T* x = input<T>(call, "x", size);
    parallel_vectors<T>(size, [=](auto at) { at.put(y, function(at(x))); });
  }

  // A slope is found from the operand, or if `FromResult` from the result.
  template <V (*function)(V, V), bool FromResult = false>
  static void backward(const FusedCall& call) {
    const int64_t size = call.array("g")->size();
    T* dx = output<T>(call, "dx", size);
    const T *g = input<T>(call, "g", size),
            *at_value = input<T>(call, FromResult ? "y" : "x", size);
    parallel_vectors<T>(size, [=](auto at) { at.put(dx, function(at(g), at(at_value))); });
  }

  static constexpr NamedKernel kKernels[] = {
      {"relu", forward<relu>},           {"relu_backward", backward<relu_backward, true>},
      {"gelu", forward<gelu>},           {"gelu_backward", backward<gelu_backward>},
      {"gelu_tanh", forward<gelu_tanh>}, {"gelu_tanh_backward", backward<gelu_tanh_backward>},
      {"silu", forward<silu>},           {"silu_backward", backward<silu_backward>},
  };
};

}  // namespace

KernelList activation_kernels(DType dtype) { return kernels_of<Activations>(dtype); }

}  // namespace xt::cpu::XT_ISA
