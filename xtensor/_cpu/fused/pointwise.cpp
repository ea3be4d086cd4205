// Activations and the optimisers' steps.
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Pointwise {
  using V = Vector<T>;
  using M = Math<T>;

  static void each(int64_t size, auto f) {
    parallel_ranges(size, kTaskItems,
                    [&](int64_t begin, int64_t end) { each_vector<T>(begin, end, f); });
  }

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

  // y <- x
  template <V (*function)(V)>
  static void forward(const FusedCall& call) {
    const int64_t size = call.written[0]->size();
    T* y = output<T>(call, 0, size);
    const T* x = input<T>(call, 0, size);
    each(size, [=](auto at) { at.put(y, function(at(x))); });
  }

  // dx <- g, and x or y
  template <V (*function)(V, V)>
  static void backward(const FusedCall& call) {
    const int64_t size = call.written[0]->size();
    T* dx = output<T>(call, 0, size);
    const T *g = input<T>(call, 0, size), *x = input<T>(call, 1, size);
    each(size, [=](auto at) { at.put(dx, function(at(g), at(x))); });
  }

  // Writes and returns `keep * state + addend`.
  static V update(auto at, T* state, T keep, V addend) {
    const V value = fma(at(state), keep, addend);
    at.put(state, value);
    return value;
  }

  // Without decay, an infinite parameter must not reach the gradient.
  static V decayed(V g, V p, T decay) { return decay == 0 ? g : fma(p, decay, g); }

  // p, buffer <- g
  static void sgd(const FusedCall& call) {
    const int64_t size = call.written[0]->size();
    T *p = output<T>(call, 0, size), *buffer = output<T>(call, 1, size);
    const T* gradient = input<T>(call, 0, size);
    const bool nesterov = call.integers[0], first = call.integers[1];
    const T rate = call.reals[0], momentum = call.reals[1], share = 1 - call.reals[2];
    const T decay = call.reals[3];
    each(size, [=](auto at) {
      V g = decayed(at(gradient), at(p), decay);
      if (buffer) {
        const V velocity = first ? g : fma(at(buffer), momentum, share * g);
        at.put(buffer, velocity);
        g = nesterov ? fma(velocity, momentum, g) : velocity;
      }
      at.put(p, fma(g, -rate, at(p)));
    });
  }

  // p, m, v, v_max <- g. The rate and `unbias` hold the corrections for this step.
  static void adam(const FusedCall& call) {
    const int64_t size = call.written[0]->size();
    T *p = output<T>(call, 0, size), *m = output<T>(call, 1, size);
    T *v = output<T>(call, 2, size), *v_max = output<T>(call, 3, size);
    const T* gradient = input<T>(call, 0, size);
    const auto& reals = call.reals;
    const T rate = reals[0], beta1 = reals[1], beta2 = reals[2], eps = reals[3], decay = reals[4];
    const T shrink = reals[5], unbias = reals[6], share1 = 1 - reals[1], share2 = 1 - reals[2];
    each(size, [=](auto at) {
      const V g = decayed(at(gradient), at(p), decay), mean = update(at, m, beta1, share1 * g);
      V square = update(at, v, beta2, share2 * g * g);
      if (v_max) at.put(v_max, square = kLarger(square, at(v_max)));
      update(at, p, shrink, -rate * mean / fma(sqrt(square), unbias, eps));
    });
  }

  // p, square, buffer, mean <- g
  static void rmsprop(const FusedCall& call) {
    const int64_t size = call.written[0]->size();
    T *p = output<T>(call, 0, size), *square = output<T>(call, 1, size);
    T *buffer = output<T>(call, 2, size), *mean = output<T>(call, 3, size);
    const T* gradient = input<T>(call, 0, size);
    const auto& reals = call.reals;
    const T rate = reals[0], alpha = reals[1], eps = reals[2], momentum = reals[3];
    const T decay = reals[4], share = 1 - reals[1];
    each(size, [=](auto at) {
      V g = decayed(at(gradient), at(p), decay);
      const V variance = update(at, square, alpha, share * g * g);
      const V centre = mean ? update(at, mean, alpha, share * g) : V{};
      g /= sqrt(kLarger(variance - centre * centre, V{})) + eps;  // rounding may take it below 0
      at.put(p, fma(buffer ? update(at, buffer, momentum, g) : g, -rate, at(p)));
    });
  }

  static FusedKernel find(std::string_view name) {
    if (name == "relu") return forward<relu>;
    if (name == "relu_backward") return backward<relu_backward>;
    if (name == "gelu") return forward<gelu>;
    if (name == "gelu_backward") return backward<gelu_backward>;
    if (name == "gelu_tanh") return forward<gelu_tanh>;
    if (name == "gelu_tanh_backward") return backward<gelu_tanh_backward>;
    if (name == "silu") return forward<silu>;
    if (name == "silu_backward") return backward<silu_backward>;
    if (name == "sgd_step") return sgd;
    if (name == "adam_step") return adam;
    return name == "rmsprop_step" ? rmsprop : nullptr;
  }
};

}  // namespace

FusedKernel find_pointwise(std::string_view name, DType dtype) {
  return dtype == DType::float32 ? Pointwise<float>::find(name) : Pointwise<double>::find(name);
}

}  // namespace xt::cpu::XT_ISA
