// The optimisers' steps. A call has a group of arrays for each parameter.
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Steps {
  using V = Vector<T>;

  // The arrays of one parameter.
  struct Group {
    const FusedCall& call;
    int number;
    int64_t size = call.array("g", number)->size();
    T* operator[](std::string_view name) const { return output<T>(call, name, size, number); }
  };

  template <void (*step)(const FusedCall&, const Group&)>
  static void each_group(const FusedCall& call) {
    for (int number = 0; number < call.count("g"); ++number) step(call, {call, number});
  }

  // Writes and returns `keep * state + addend`.
  static V update(auto at, T* state, T keep, V addend) {
    const V value = fma(at(state), keep, addend);
    at.put(state, value);
    return value;
  }

  // Without decay, an infinite parameter must not reach the gradient.
  static V decayed(V g, V p, T decay) { return decay == 0 ? g : fma(p, decay, g); }

  static void sgd(const FusedCall& call, const Group& arrays) {
    T *p = arrays["p"], *gradient = arrays["g"], *buffer = arrays["buffer"];
    const bool nesterov = call.integer("nesterov"), first = call.integer("first");
    const T rate = call.real("rate"), momentum = call.real("momentum"), decay = call.real("decay");
    const T share = 1 - call.real("dampening");
    parallel_vectors<T>(arrays.size, [=](auto at) {
      V g = decayed(at(gradient), at(p), decay);
      if (buffer) {
        const V velocity = first ? g : fma(at(buffer), momentum, share * g);
        at.put(buffer, velocity);
        g = nesterov ? fma(velocity, momentum, g) : velocity;
      }
      at.put(p, fma(g, -rate, at(p)));
    });
  }

  static void adam(const FusedCall& call, const Group& arrays) {
    T *p = arrays["p"], *gradient = arrays["g"];
    T *m = arrays["mean"], *v = arrays["square"], *v_max = arrays["largest"];
    const T rate = call.real("rate"), eps = call.real("eps"), decay = call.real("decay");
    const T shrink = call.real("shrink"), unbias = call.real("unbias");
    const T beta1 = call.real("beta1"), share1 = 1 - call.real("beta1");
    const T beta2 = call.real("beta2"), share2 = 1 - call.real("beta2");
    parallel_vectors<T>(arrays.size, [=](auto at) {
      const V g = decayed(at(gradient), at(p), decay), mean = update(at, m, beta1, share1 * g);
      V square = update(at, v, beta2, share2 * g * g);
      if (v_max) at.put(v_max, square = kLarger(square, at(v_max)));
      update(at, p, shrink, -rate * mean / fma(sqrt(square), unbias, eps));
    });
  }

  static void rmsprop(const FusedCall& call, const Group& arrays) {
    T *p = arrays["p"], *gradient = arrays["g"];
    T *square = arrays["square"], *buffer = arrays["buffer"], *mean = arrays["mean"];
    const T rate = call.real("rate"), eps = call.real("eps"), decay = call.real("decay");
    const T momentum = call.real("momentum");
    const T alpha = call.real("alpha"), share = 1 - call.real("alpha");
    parallel_vectors<T>(arrays.size, [=](auto at) {
      V g = decayed(at(gradient), at(p), decay);
      const V variance = update(at, square, alpha, share * g * g);
      const V centre = mean ? update(at, mean, alpha, share * g) : V{};
      g /= sqrt(kLarger(variance - centre * centre, V{})) + eps;  // rounding may take it below 0
      at.put(p, fma(buffer ? update(at, buffer, momentum, g) : g, -rate, at(p)));
    });
  }

  static constexpr NamedKernel kKernels[] = {
      {"sgd_step", each_group<sgd>},
      {"adam_step", each_group<adam>},
      {"rmsprop_step", each_group<rmsprop>},
  };
};

}  // namespace

KernelList step_kernels(DType dtype) { return kernels_of<Steps>(dtype); }

}  // namespace xt::cpu::XT_ISA
