// What attention does between its matrix products, on a tile of scores: (heads, rows, keys).
#pragma once

#include "atomic.cuh"
#include "fused/attention_mask.cuh"
#include "fused/softmax.cuh"

namespace xt::cuda {
namespace {

// Turns scores into weights. `Backward`, it also turns the weights' gradient into the scores'.
// The outputs may be the inputs.
template <class T, class Mask, bool Backward, class Rows>
struct AttentionWeights {
  using W = Working<T>;

  T *weights, *by_scores;
  const W *scores, *by_weights;
  const char* mask;
  const bool* live;  // for each query, or null if none is left out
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
    const i64 seen = causal ? row % queries + 1 : i64(~u64{0} >> 1);
    return {mask + mask_rows.at(row).offset[0], Backward && live && !live[row] ? 0 : seen};
  }
  auto fetch(auto run) const { return run(scores, Backward ? by_weights : scores); }

  W score(const Set& set, i64 column, W raw) const {
    W value = raw * W(scale);
    bool seen = column < set.seen;
    apply_mask<Mask>(value, seen, set.mask + column * mask_step);
    return seen ? value : W(-kInf);
  }

  template <int N>
  void fold(State& state, const Set& set, Run<N> run, const auto& items) const {
    W x[N];
    run.each([&](int i) { x[i] = score(set, run.column + i, items.first[i]); });
    state.cover(run, [&](int i) { return x[i]; });
    run.each([&](int i) {
      const W power = state.power(x[i]);
      state.sums.values[0] += power;
      if constexpr (Backward) state.sums.values[1] += weighted<W>(power, items.second[i]);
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
      const W x = score(set, run.column + i, items.first[i]);
      p[i] = x == -kInf ? 0 : exp(x - set.base) * set.factor;
    });
    run.put(weights, [&](int i) { return p[i]; });
    if constexpr (Backward) {
      run.put(by_scores,
              [&](int i) { return weighted<W>(p[i], items.second[i] - set.mean) * W(scale); });
    }
  }
};

// A stack of matrices, with strides in items.
template <class T>
struct Stack {
  T* data;
  i64 strides[3];

  T& at(i64 head, i64 row, i64 column) const {
    return data[head * strides[0] + row * strides[1] + column * strides[2]];
  }
};

// cuBLAS makes NaN of a zero weight times an infinite value. So the items of `y = weights @ v` that
// are not finite are added up again, without the keys of weight zero.
template <class T>
struct SkipZeroWeights {
  Stack<T> y, weights, v;
  i64 count, rows, columns, keys;

  void operator()() const {
    using W = Working<T>;
    for (i64 i = first_thread(); i < count; i += all_threads()) {
      const i64 head = i / columns / rows, row = i / columns % rows, column = i % columns;
      if (is_finite(convert<W>(y.at(head, row, column)))) continue;
      W sum = 0;
      for (i64 key = 0; key < keys; ++key) {
        sum +=
            weighted(convert<W>(weights.at(head, row, key)), convert<W>(v.at(head, key, column)));
      }
      y.at(head, row, column) = convert<T>(sum);
    }
  }
};

// A copy with zeros for what is not finite.
template <class T>
struct FiniteCopy {
  Stack<T> out, x;
  i64 count, rows, columns;

  void operator()() const {
    for (i64 i = first_thread(); i < count; i += all_threads()) {
      const i64 head = i / columns / rows, row = i / columns % rows, column = i % columns;
      const auto item = convert<Working<T>>(x.at(head, row, column));
      out.at(head, row, column) = convert<T>(is_finite(item) ? item : 0);
    }
  }
};

// Adds to `sums` the terms of `weights @ x` that a FiniteCopy of `x` lacks, but for those of weight
// zero. As none is finite, their order does not matter.
template <class T>
struct AddNonFinite {
  Stack<Working<T>> sums;
  Stack<T> weights, x;
  i64 count, rows, columns, keys;

  void operator()() const {
    using W = Working<T>;
    for (i64 i = first_thread(); i < count; i += all_threads()) {
      const i64 head = i / columns / rows, row = i / columns % rows, column = i % columns;
      const W item = convert<W>(x.at(head, row, column));
      if (is_finite(item)) continue;
      for (i64 key = 0; key < keys; ++key) {
        const W weight = convert<W>(weights.at(head, key, row));
        if (weight != 0) add_atomically(&sums.at(head, key, column), weight * item);
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
