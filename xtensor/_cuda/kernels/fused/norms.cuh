// The norms, all as one. Each set is standardised, and each item has its channel's weight and bias.
#pragma once

#include "fused/sets.cuh"
#include "reduce.cuh"

namespace xt::cuda {
namespace {

// How an item's channel is found.
enum class Channel {
  of_set,   // it is the set's number
  of_run,   // a run lies in one
  of_item,  // the channels of a run count up
};

// What both passes read. Unless the sets are `centred`, no mean is subtracted. Moments that
// are `fixed` are not those of `x`.
template <class T, Channel Kind, class Places>
struct Standard {
  using W = Working<T>;

  const T* x;
  Standardiser<W>* standardisers;  // the forward pass writes them
  const T* weight;                 // or null
  i64 size, centred, fixed;
  Places channels;  // from an item's offset

  static W one(const T* values, i64 channel, W absent) {
    return values ? convert<W>(values[channel]) : absent;
  }
  // A parameter along a run, as a function of the item. `of_set` is its value for the whole set.
  template <int N>
  auto along(Run<N> run, const T* values, W of_set) const {
    constexpr int kCount = Kind == Channel::of_item ? N : 1;
    const bool varies = Kind != Channel::of_set && values;
    Items<T, kCount> items{};
    if (varies) items = items_at<kCount>(values + channels.at(run.offset).offset[0]);
    return [=](int i) { return varies ? items[i] : of_set; };
  }
  W of_set(const T* values, i64 set, W absent) const {
    return Kind == Channel::of_set ? one(values, set, absent) : absent;
  }
};

template <class T, Channel Kind, class Places, bool Measures>
struct Normalise {
  using W = Working<T>;

  T* y;
  W *running_variance, *running_mean;  // or null; they move toward the moments by `momentum`
  const T* bias;                       // or null
  const W *variance, *mean;            // if they are fixed
  double eps, momentum;
  i64 pitch;  // from one set to the next
  Standard<T, Kind, Places> in;

  using State = Moments<W, Powers::both>;
  static constexpr bool kFolds = Measures, kApplies = true;
  static constexpr int kBatch = 4;
  struct Set {
    W pivot, weight, bias;
    Standardiser<W> scale;
  };

  Set open(i64 set) const {
    return {Measures && in.centred ? convert<W>(in.x[set * pitch]) : 0,
            in.of_set(in.weight, set, 1), in.of_set(bias, set, 0)};
  }
  auto fetch(auto run) const { return run(in.x); }
  void fold(State& spread, const Set& set, auto run, const auto& x) const {
    run.each([&](int i) { spread.add(x[i], set.pivot); });
  }

  void close(Set& set, const State& spread, i64 number, bool leads) const {
    if (!Measures) {
      set.scale = Standardiser<W>::fixed(mean[number], variance[number], eps);
      if (leads) in.standardisers[number] = set.scale;
      return;
    }
    const double shift = in.centred ? spread.shift(in.size) : 0, unit = spread.unit();
    const double squares = in.centred ? spread.squares_about(shift, in.size) : spread.squares();
    set.scale = Standardiser<W>::of(set.pivot, shift, squares / in.size, unit, eps);
    if (!leads) return;
    in.standardisers[number] = set.scale;
    if (!running_mean) return;
    const auto follow = [&](W& running, double found) {
      running = running * (1 - momentum) + found * momentum;
    };
    follow(running_mean[number], set.scale.mean());
    follow(running_variance[number], squares / (in.size - 1) * unit * unit);
  }

  void apply(const Set& set, auto run, const auto& x) const {
    const auto weight = in.along(run, in.weight, set.weight), shift = in.along(run, bias, set.bias);
    run.put(y, [&](int i) { return fma(set.scale(x[i]), weight(i), shift(i)); });
  }
};

// Where the sets are the channels, their totals are also the gradients of weight and bias.
template <class T, Channel Kind, class Places>
struct NormaliseBackward {
  using W = Working<T>;

  T *dx, *by_weight, *by_bias;
  const T* g;
  Standard<T, Kind, Places> in;

  using State = Sums<W, 2>;  // of the weighted gradient, and of that times the standardised x
  static constexpr bool kFolds = true, kApplies = true;
  static constexpr int kBatch = 2;
  struct Set {
    Standardiser<W> scale;
    W level, slope, factor;
  };

  Set open(i64 set) const { return {in.standardisers[set]}; }
  auto fetch(auto run) const { return run(g, in.x); }
  void fold(State& total, const Set& set, auto run, const auto& items) const {
    const auto weight = in.along(run, in.weight, 1);
    State part;
    run.each([&](int i) {
      const W direct = items.first[i] * weight(i);
      part.add({{direct, direct * set.scale(items.second[i])}});
    });
    total.add(part);
  }

  void close(Set& set, const State& total, i64 number, bool leads) const {
    const auto [level, slope] = total.values;
    set.level = in.centred ? level / W(in.size) : 0;
    set.slope = slope / W(in.size);
    set.factor = set.scale.slope() * in.of_set(in.weight, number, 1);
    if (Kind == Channel::of_set && leads) {
      by_weight[number] = convert<T>(slope), by_bias[number] = convert<T>(level);
    }
  }

  void apply(const Set& set, auto run, const auto& items) const {
    const auto weight = in.along(run, in.weight, 1);
    run.put(dx, [&](int i) {
      const W direct = items.first[i] * weight(i);
      const W whole = fma(set.scale(items.second[i]), -set.slope, direct - set.level);
      return (in.fixed ? direct : whole) * set.factor;
    });
  }
};

// The gradients of weight and bias, as a job for the reduction kernel.
template <class T>
struct AffineBackward {
  char *by_weight, *by_bias;

  using W = Working<T>;
  using State = Sums<W, 2>;
  void add(State& total, i64, W g, W x, W scale, W centre, W factor, W offset) const {
    total.add({{g * Standardiser<W>{scale, centre, factor, offset}(x), g}});
  }
  void finish(const State& total, i64 offset) const {
    store(by_weight + offset, convert<T>(total.values[0]));
    store(by_bias + offset, convert<T>(total.values[1]));
  }
};

}  // namespace
}  // namespace xt::cuda
