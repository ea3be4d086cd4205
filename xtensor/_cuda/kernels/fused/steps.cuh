// The optimisers' steps, for many parameters at once. Each rule is that of its CPU namesake.
#pragma once

#include "fused/sets.cuh"

namespace xt::cuda {
namespace {

// A rule updates one item of each of its `kWritten` arrays, the parameter first. `has` tells which
// of them exist.
template <class W>
W decayed(W g, W p, W decay) {
  return decay == 0 ? g : fma(p, decay, g);  // an infinite parameter must not reach the gradient
}

template <class W>
W update(W& state, double keep, W addend) {
  return state = fma(state, W(keep), addend);
}

struct Sgd {
  double rate, momentum, dampening, decay;
  i64 nesterov, first;

  static constexpr int kWritten = 2;
  template <class W>
  void apply(W (&state)[kWritten], W g, auto has) const {
    auto& [p, velocity] = state;
    g = decayed(g, p, W(decay));
    if (has(1)) {
      first ? velocity = g : update(velocity, momentum, W(1 - dampening) * g);
      g = nesterov ? fma(velocity, W(momentum), g) : velocity;
    }
    p = fma(g, -W(rate), p);
  }
};

struct Adam {
  double rate, beta1, beta2, eps, decay, shrink, unbias;

  static constexpr int kWritten = 4;
  template <class W>
  void apply(W (&state)[kWritten], W g, auto has) const {
    auto& [p, m, v, v_max] = state;
    g = decayed(g, p, W(decay));
    update(m, beta1, W(1 - beta1) * g), update(v, beta2, W(1 - beta2) * g * g);
    const W square = has(3) ? v_max = larger(v, v_max) : v;
    update(p, shrink, -W(rate) * m / fma(sqrt(square), W(unbias), W(eps)));
  }
};

struct Rmsprop {
  double rate, alpha, eps, momentum, decay;

  static constexpr int kWritten = 4;
  template <class W>
  void apply(W (&state)[kWritten], W g, auto has) const {
    auto& [p, square, velocity, mean] = state;
    g = decayed(g, p, W(decay));
    update(square, alpha, W(1 - alpha) * g * g);
    const W centre = has(3) ? update(mean, alpha, W(1 - alpha) * g) : 0;
    g /= sqrt(larger(square - centre * centre, W(0))) + W(eps);  // rounding may take it below 0
    p = fma(has(2) ? update(velocity, momentum, g) : g, -W(rate), p);
  }
};

// A thread takes `Count` neighbours of one parameter. The rule moves a half parameter's float
// master, which starts again from the parameter wherever it no longer rounds to that.
template <class Rule, class T, int Count, int Parameters>
struct Steps {
  using W = Working<T>;
  struct Single {
    W* written[Rule::kWritten];
    const T* g;
    i64 size;
  };
  struct WithMaster : Single {
    T* rounded;
  };
  using Parameter = Either<Half<T>, WithMaster, Single>;
  static constexpr int kSearched = Parameters + Parameters % 2;  // a power of two

  Rule rule;
  i64 first_block[kSearched];
  Parameter parameters[Parameters];

  template <int N>
  void step(const Parameter& x, Run<N> run) const {
    const auto has = [&](int k) { return x.written[k] != nullptr; };
    const auto g = run(x.g);
    Items<T, N> rounded{};
    if constexpr (Half<T>) rounded = run(x.rounded);
    Items<W, N> held[Rule::kWritten] = {};
#pragma unroll
    for (int k = 0; k < Rule::kWritten; ++k) {
      if (has(k)) held[k] = run(x.written[k]);
    }
    W states[N][Rule::kWritten];
    run.each([&](int i) {
#pragma unroll
      for (int k = 0; k < Rule::kWritten; ++k) states[i][k] = held[k][i];
      if (Half<T> && convert<W>(convert<T>(held[0][i])) != rounded[i]) states[i][0] = rounded[i];
      rule.apply(states[i], g[i], has);
    });
#pragma unroll
    for (int k = 0; k < Rule::kWritten; ++k) {
      if (has(k)) run.put(x.written[k], [&](int i) { return states[i][k]; });
    }
    if constexpr (Half<T>) run.put(x.rounded, [&](int i) { return states[i][0]; });
  }

  void operator()() const {
    int own = 0;
#pragma unroll
    for (int half = kSearched / 2; half; half /= 2) {
      if (first_block[own + half] <= blockIdx.x) own += half;
    }
    const Parameter& x = parameters[own];
    const i64 first = ((blockIdx.x - first_block[own]) * kThreads + threadIdx.x) * Count;
    if (first + Count <= x.size) return step(x, Run<Count>{first});
#pragma unroll 1
    for (i64 i = first; i < x.size; ++i) step(x, Run<1>{i});
  }
};

}  // namespace
}  // namespace xt::cuda
