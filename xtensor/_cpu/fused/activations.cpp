// The activations, and their derivatives.
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr char kX[] = "x", kY[] = "y", kSlope[] = "slope", kDepth[] = "depth", kWidth[] = "width",
               kBeta[] = "beta", kThreshold[] = "threshold", kLow[] = "low", kHigh[] = "high";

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

  // The normal distribution's tail beyond `a` is this times exp(-a**2 / 2). In float it is a
  // minimax quotient, within 2**-25 up to kNoTail, that takes fewer steps than the series of erfc.
  static constexpr T kRootTwo = 1.41421356237309504880, kNoTail = M::kErfcLimit * kRootTwo;
  static V scaled_tail(V a) {
    if constexpr (kSingle<V>) {
      static constexpr T kAbove[] = {0.5, 0.4383855, 0.18327558, 0.040639088, 0.004114849};
      static constexpr T kBelow[] = {1, 1.6746558, 1.2027291, 0.46957037, 0.10187339, 0.010314281};
      return M::template horner<0, 1>(a, kAbove) / M::template horner<0, 1>(a, kBelow);
    } else {
      constexpr T kCentre = M::C::erfc_centre * kRootTwo;
      const V inverse = 1 / (a + kCentre);
      return M::polynomial((a - kCentre) * inverse, M::C::erfc) * inverse * (kRootTwo / 2);
    }
  }

  // factor * exp(-a**2 / 2). The square comes apart, as exp magnifies its rounding.
  static V times_bell(V factor, V a) {
    const auto [high, low] = M::exact_product(a, a * T(-0.5));
    const auto reduced = M::reduce(high);
    const V r = reduced.r + low, rest = fma(r, M::template horner<0, 1>(r, M::C::exp), 1);
    return scale(fma(factor * r, rest, factor), reduced.n);
  }

  // Both follow from their values at -|x|, where nothing cancels.
  static V gelu(V x) {
    const V a = at_most(abs(x), kNoTail);
    return fma(-a, times_bell(scaled_tail(a), a), at_least(x, 0));
  }
  static V gelu_backward(V g, V x) {
    const V a = at_most(abs(x), kNoTail);
    const V below = times_bell(fma(a, T(-0.39894228040143267794), scaled_tail(a)), a);
    return g * (x > 0 ? 1 - below : below);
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

  // With e = exp(x) and n = e (e + 2), the gate is n / (n + 2). It is 1 long before n overflows.
  static constexpr T kMishLinear = 30;
  static V mish(V x) {
    const V e = M::exp(at_most(x, kMishLinear)), n = e * (e + 2);
    return floored(x) * (n / (n + 2));
  }
  static V mish_backward(V g, V x) {
    x = at_most(floored(x), kMishLinear);
    const V e = M::exp(x), n = e * (e + 2), r = 1 / (n + 2);
    return g * fma(4 * x * (e * r), (e + 1) * r, x > 0 ? 1 - 2 * r : n * r);
  }

  static V leaky_relu(V x, T slope) { return x > 0 ? x : x * slope; }
  static V leaky_relu_backward(V g, V x, T slope) { return x > 0 ? g : g * slope; }

  static V elu(V x, T slope, T depth, T width) {
    return x > 0 ? x * slope : depth * M::expm1(x / width);
  }
  static V elu_backward(V g, V x, T slope, T depth, T width) {
    return g * (x > 0 ? splat<V>(slope) : depth / width * M::exp(x / width));
  }

  static V softplus(V x, T beta, T threshold) {
    const V z = x * beta, excess = M::log1p(M::exp(-abs(z))) / beta;
    return z > threshold ? x : z > 0 ? x + excess : excess;
  }
  static V softplus_backward(V g, V x, T beta, T threshold) {
    return x * beta > threshold ? g : g * M::expit(x * beta);
  }

  static V hardtanh(V x, T low, T high) { return at_most(at_least(x, low), high); }
  static V hardtanh_backward(V g, V x, T low, T high) { return ((x > low) & (x < high)) ? g : V{}; }

  static V hardsigmoid(V x) { return (hardtanh(x, -3, 3) + 3) / 6; }
  static V hardsigmoid_backward(V g, V x) { return hardtanh_backward(g / 6, x, -3, 3); }

  static V hardswish(V x) { return x <= -3 ? V{} : x * hardsigmoid(x); }
  static V hardswish_backward(V g, V x) {
    return x <= -3 ? V{} : x >= 3 ? g : g * ((x + T(1.5)) / 3);
  }

  static V softsign(V x) {
    x = hardtanh(x, -0x1p60, 0x1p60);  // infinity would give NaN
    return x / (1 + abs(x));
  }
  static V softsign_backward(V g, V x) {
    const V r = 1 / (1 + abs(x));
    return g * r * r;
  }

  // `function` takes the options of these names last.
  template <auto function, const char*... names>
  static void forward(const FusedCall& call) {
    const int64_t size = call.array("y")->size();
    T* y = output<T>(call, "y", size);
    const T* x = input<T>(call, "x", size);
    parallel_vectors<T>(size, [=, ... options = T(call.real(names))](auto at) {
      at.put(y, function(at(x), options...));
    });
  }

  // The slope is found at the `point`, which is the operand or the result.
  template <auto function, const char* point = kX, const char*... names>
  static void backward(const FusedCall& call) {
    const int64_t size = call.array("g")->size();
    T* dx = output<T>(call, "dx", size);
    const T *g = input<T>(call, "g", size), *values = input<T>(call, point, size);
    parallel_vectors<T>(size, [=, ... options = T(call.real(names))](auto at) {
      at.put(dx, function(at(g), at(values), options...));
    });
  }

  // `slopes` has one item, or one for each index of axis 1.
  static void prelu(const FusedCall& call) {
    const int64_t size = call.array("y")->size(), channels = call.array("slopes")->size();
    T* y = output<T>(call, "y", size);
    const T *x = input<T>(call, "x", size), *slopes = input<T>(call, "slopes", channels);
    const int64_t plane = channels == 1 ? size : size / call.array("x")->shape[0] / channels;
    // A run has one slope, or where the planes are single items, each of them.
    const int64_t run = plane == 1 ? channels : plane;
    parallel_ranges(size, kTaskItems, [=](int64_t begin, int64_t end) {
      int64_t start = begin / run * run, channel = begin / run % channels;
      for (; start < end; start += run, channel = channel + 1 < channels ? channel + 1 : 0) {
        const T *each = plane == 1 ? slopes : nullptr, own = slopes[channel];
        each_vector<T>(std::max<int64_t>(begin - start, 0), std::min(run, end - start),
                       [=](auto at) {
                         const V item = at(x + start);
                         at.put(y + start, item > 0 ? item : item * at(each, own));
                       });
      }
    });
  }

  static constexpr NamedKernel kKernels[] = {
      {"relu", forward<relu>},
      {"relu_backward", backward<relu_backward, kY>},
      {"gelu", forward<gelu>},
      {"gelu_backward", backward<gelu_backward>},
      {"gelu_tanh", forward<gelu_tanh>},
      {"gelu_tanh_backward", backward<gelu_tanh_backward>},
      {"silu", forward<silu>},
      {"silu_backward", backward<silu_backward>},
      {"mish", forward<mish>},
      {"mish_backward", backward<mish_backward>},
      {"leaky_relu", forward<leaky_relu, kSlope>},
      {"leaky_relu_backward", backward<leaky_relu_backward, kX, kSlope>},
      {"elu", forward<elu, kSlope, kDepth, kWidth>},
      {"elu_backward", backward<elu_backward, kX, kSlope, kDepth, kWidth>},
      {"softplus", forward<softplus, kBeta, kThreshold>},
      {"softplus_backward", backward<softplus_backward, kX, kBeta, kThreshold>},
      {"hardtanh", forward<hardtanh, kLow, kHigh>},
      {"hardtanh_backward", backward<hardtanh_backward, kX, kLow, kHigh>},
      {"hardsigmoid", forward<hardsigmoid>},
      {"hardsigmoid_backward", backward<hardsigmoid_backward>},
      {"hardswish", forward<hardswish>},
      {"hardswish_backward", backward<hardswish_backward>},
      {"softsign", forward<softsign>},
      {"softsign_backward", backward<softsign_backward>},
      {"prelu", prelu},
  };
};

}  // namespace

KernelList activation_kernels(DType dtype) { return kernels_of<Activations>(dtype); }

}  // namespace xt::cpu::XT_ISA
