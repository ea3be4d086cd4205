// What attention does between its matrix products, on a tile of scores: (heads, rows, keys).
#pragma once

#include "fused/softmax.cuh"

namespace xt::cuda {
namespace {

struct NoMask {};

// Turns scores into weights. `Backward`, it also turns the weights' gradient into the scores'.
// The outputs may be the inputs.
template <class T, class Mask, bool Backward, class Rows>
struct AttentionWeights {
  using W = Working<T>;

  T *weights, *by_scores;
  const W *scores, *by_weights;
  const char* mask;
  double scale;
  i64 causal;
  i64 rows, queries;  // of each head: in this tile, and in all
  i64 first;          // the tile's first row, among those of all heads
  i64 mask_step;
  Rows mask_rows;

  using State = Powers<W, 1 + Backward>;
  static constexpr bool kFolds = true, kApplies = true;
  static constexpr int kBatch = Backward ? 2 : 4;
  struct Set {
    const char* mask;
    i64 seen;  // how many keys are not later than the query
    W base, factor, mean;
  };

  Set open(i64 set) const {
    const i64 row = first + set / rows * queries + set % rows;
    return {mask + mask_rows.at(row).offset[0], causal ? row % queries + 1 : i64(~u64{0} >> 1)};
  }
  auto fetch(auto run) const { return run(scores, Backward ? by_weights : scores); }

  W score(const Set& set, i64 column, W raw) const {
    W value = raw * W(scale);
    if constexpr (is_same<Mask, bool>) {
      if (!load<bool>(set.mask + column * mask_step)) value = -kInf;
    } else if constexpr (!is_same<Mask, NoMask>) {
      value += convert<W>(load<Mask>(set.mask + column * mask_step));
    }
    return column < set.seen ? value : W(-kInf);
  }

  template <int N>
  void fold(State& state, const Set& set, Run<N> run, const auto& items) const {
    W x[N];
    run.each([&](int i) { x[i] = score(set, run.column + i, items.first[i]); });
    state.cover(run, [&](int i) { return x[i]; });
    run.each([&](int i) {
      const W power = state.power(x[i]);
      state.sums.values[0] += power;
      if constexpr (Backward) state.sums.values[1] += power * items.second[i];
    });
  }

  // A query that may see no key gets weights of zero.
  void close(Set& set, const State& state, i64, bool) const {
    set.base = state.base();
    set.factor = state.total() == 0 ? 0 : 1 / state.total();
    set.mean = state.sums.values[Backward] * set.factor;
  }

  template <int N>
  void apply(const Set& set, Run<N> run, const auto& items) const {
    W p[N];
    run.each([&](int i) {
      p[i] = exp(score(set, run.column + i, items.first[i]) - set.base) * set.factor;
    });
    run.put(weights, [&](int i) { return p[i]; });
    if constexpr (Backward) {
      run.put(by_scores, [&](int i) { return p[i] * (items.second[i] - set.mean) * W(scale); });
    }
  }
};

}  // namespace
}  // namespace xt::cuda
