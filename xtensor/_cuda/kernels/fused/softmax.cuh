// Softmax and cross-entropy along the last axis.
#pragma once

#include "fused/sets.cuh"

namespace xt::cuda {
namespace {

// `x - peak`, but 0 where both are +inf: such items share all the weight.
template <class W>
W below(W x, W peak) {
  return x == kInf && peak == kInf ? 0 : x - peak;
}

// A class of weight zero is left out, though its cost be infinite.
template <class W>
W weighted(W weight, W cost) {
  return weight == 0 ? 0 : weight * cost;
}

// The largest item so far, the sum of exp(item - peak), and N - 1 other sums that such powers
// weigh. The peak passes over a NaN, which reaches every result through the sum.
template <class W, int N = 1>
struct Powers {
  W peak = -kInf;
  Sums<W, N> sums;

  // While every item is -inf, all powers are zero.
  W base() const { return peak == -kInf ? 0 : peak; }
  W power(W x) const { return exp(below(x, base())); }
  W total() const { return sums.values[0]; }

  void raise_to(W higher) {
    const W before = peak;
    peak = fmax(peak, higher);
    const W factor = power(before);
    for (W& sum : sums.values) sum *= factor;
  }
  // Makes room for the items `x(i)` of a run.
  void cover(auto run, auto x) {
    W highest = peak;
    run.each([&](int i) { highest = fmax(highest, x(i)); });
    raise_to(highest);
  }
  void add(auto run, const auto& x) {
    cover(run, [&](int i) { return x[i]; });
    run.each([&](int i) { sums.values[0] += power(x[i]); });
  }
  void add(Powers other) {
    other.raise_to(peak), raise_to(other.peak);
    sums.add(other.sums);
  }
};

template <class T, bool Logarithm>
struct Softmax {
  T* y;
  const T* x;

  using W = Working<T>;
  using State = Powers<W>;
  static constexpr bool kFolds = true, kApplies = true;
  static constexpr int kBatch = 4;
  struct Set {
    W peak, rest;
  };

  Set open(i64) const { return {}; }
  auto fetch(auto run) const { return run(x); }
  void fold(State& powers, const Set&, auto run, const auto& items) const {
    powers.add(run, items);
  }
  void close(Set& set, const State& powers, i64, bool) const {
    set = {powers.peak, Logarithm ? log(powers.total()) : 1 / powers.total()};
  }
  void apply(const Set& set, auto run, const auto& items) const {
    run.put(y, [&](int i) {
      const W shifted = below<W>(items[i], set.peak);
      return Logarithm ? shifted - set.rest : exp(shifted) * set.rest;
    });
  }
};

template <class T, bool Logarithm>
struct SoftmaxBackward {
  T* dx;
  const T *g, *y;

  using W = Working<T>;
  using State = Sums<W, 1>;
  using Set = W;
  static constexpr bool kFolds = true, kApplies = true;
  static constexpr int kBatch = 2;

  Set open(i64) const { return 0; }
  auto fetch(auto run) const { return run(g, y); }
  void fold(State& total, Set, auto run, const auto& items) const {
    run.each([&](int i) { total.values[0] += items.first[i] * (Logarithm ? 1 : items.second[i]); });
  }
  void close(Set& set, const State& total, i64, bool) const { set = total.values[0]; }
  void apply(Set total, auto run, const auto& items) const {
    run.put(dx, [&](int i) {
      const W slope = items.first[i], result = items.second[i];
      return Logarithm ? slope - exp(result) * total : result * (slope - total);
    });
  }
};

// What both passes of the cross-entropy read.
template <class T>
struct Classes {
  const T* logits;
  const i64* targets;
  const T* weights;  // or null
  double smoothing;
  i64 count, ignored;

  using W = Working<T>;
  bool holds(i64 target) const { return target != ignored && u64(target) < u64(count); }
  W weight(i64 column) const { return weights ? convert<W>(weights[column]) : 1; }
  W own(i64 target) const { return W(1 - smoothing) * weight(target); }
  W spread() const { return smoothing / count; }
};

// If it is `Smoothed`, every class has a share of each loss.
template <class T, bool Smoothed>
struct CrossEntropy {
  using W = Working<T>;

  T* losses;
  W* row_stats;  // of each row: its peak, and the logarithm of its sum
  i64* report;   // whether a class is out of range, which, and whether a row is ignored
  Classes<T> classes;

  static constexpr bool kFolds = true, kApplies = false;
  static constexpr int kBatch = 4;
  struct Set {
    i64 target;
    W logit;
    // Distances from the target's logit do not cancel, as large logits themselves would.
    W pivot() const { return is_finite(logit) ? logit : 0; }
  };
  struct State {
    Powers<W> powers;
    Sums<W, 2> sums;  // of the weights, and of the weighted distances
    void add(const State& other) {
      powers.add(other.powers);
      if (Smoothed) sums.add(other.sums);
    }
  };

  Set open(i64 row) const {
    const i64 target = classes.targets[row];
    if (!classes.holds(target)) return {target, 0};
    return {target, convert<W>(classes.logits[row * classes.count + target])};
  }
  auto fetch(auto run) const { return run(classes.logits); }
  void fold(State& state, const Set& set, auto run, const auto& x) const {
    state.powers.add(run, x);
    if (!Smoothed) return;
    run.each([&](int i) {
      const W weight = classes.weight(run.column + i);
      state.sums.add({{weight, weighted<W>(weight, set.pivot() - x[i])}});
    });
  }
  void close(Set& set, const State& state, i64 row, bool leads) const {
    if (!leads) return;
    const W peak = state.powers.peak, rest = log(state.powers.total());
    row_stats[2 * row] = peak, row_stats[2 * row + 1] = rest;
    W loss = 0;
    if (classes.holds(set.target)) {
      const auto [weights, distances] = state.sums.values;
      loss = weighted(classes.own(set.target), rest - below(set.logit, peak));
      if (Smoothed && peak == kInf) {
        // Distances from an infinite peak do not add up, so this rare row is read again.
        for (i64 i = 0; i < classes.count; ++i) {
          const W logit = convert<W>(classes.logits[row * classes.count + i]);
          loss += classes.spread() * weighted(classes.weight(i), rest - below(logit, peak));
        }
      } else if (Smoothed) {
        loss += classes.spread() * (distances + weights * (peak - set.pivot() + rest));
      }
    } else if (set.target != classes.ignored) {
      report[0] = 1, report[1] = set.target;
    } else {
      report[2] = 1;
    }
    losses[row] = convert<T>(loss);
  }
};

template <class T, bool Smoothed>
struct CrossEntropyBackward {
  using W = Working<T>;

  T* dx;
  const W* row_stats;
  const T* g;
  Classes<T> classes;

  using State = Sums<W, 1>;  // of the weights
  static constexpr bool kFolds = Smoothed, kApplies = true;
  static constexpr int kBatch = 4;
  struct Set {
    i64 target;  // -1 in a row that is ignored
    W peak, rest;
    W own, spread, all;  // the gradient times the shares of the target, of each class, and of all
  };

  Set open(i64) const { return {}; }
  auto fetch(auto run) const { return run(classes.logits); }
  void fold(State& total, const Set&, auto run, const auto&) const {
    run.each([&](int i) { total.values[0] += classes.weight(run.column + i); });
  }
  void close(Set& set, const State& total, i64 row, bool) const {
    const i64 target = classes.targets[row];
    set.target = -1;
    if (!classes.holds(target)) return;
    const W slope = convert<W>(g[row]), own = slope * classes.own(target);
    const W spread = Smoothed ? slope * classes.spread() : 0;
    set = {target,
           row_stats[2 * row],
           row_stats[2 * row + 1],
           own,
           spread,
           own + spread * total.values[0]};
  }
  void apply(const Set& set, auto run, const auto& x) const {
    const i64 hit = set.target - run.column;
    run.put(dx, [&](int i) {
      W slope = weighted<W>(set.all, exp(below<W>(x[i], set.peak) - set.rest));
      if (Smoothed) slope -= set.spread * classes.weight(run.column + i);
      return set.target < 0 ? 0 : hit == i ? slope - set.own : slope;
    });
  }
};

}  // namespace
}  // namespace xt::cuda
