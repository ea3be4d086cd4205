// Softmax and the norms, on contiguous arrays. They take the arguments of their CPU namesakes.
#pragma once

#include "reduce.cuh"

namespace xt::cuda {
namespace {

template <class T>
struct Added {
  T value;
  void add(Added other) { value += other.value; }
};

// It may pass over a NaN, which reaches every result through the sum.
template <class T>
struct Peak {
  T value;
  void add(Peak other) { value = other.value > value ? other.value : value; }
};

// Arrays of (runs, sets, length), where `team` neighbouring threads share each set.
struct Teams {
  i64 runs, sets, length, team;

  // All threads of a block call `f` equally often, so some get a set past the last, with no items.
  template <class F>
  void each_set(F f) const {
    const i64 per_block = kThreads / team;
    for (i64 first = blockIdx.x * per_block; first < sets; first += gridDim.x * per_block) {
      f(first + threadIdx.x / unsigned(team));
    }
  }

  // Calls `f` with the offset of each of this thread's items.
  template <class F>
  void each_item(i64 set, F f) const {
    if (set >= sets) return;
    const unsigned member = threadIdx.x % unsigned(team);
    const i64 hop = length > team ? 0 : unsigned(team) / unsigned(length);
    const i64 skip = team - hop * length;
    i64 run = hop ? member / unsigned(length) : 0, i = member - run * length;
    while (run < runs) {
      f((run * sets + set) * length + i);
      run += hop, i += skip;
      if (i >= length) i -= length, ++run;
    }
  }

  bool leads(i64 set) const { return set < sets && threadIdx.x % unsigned(team) == 0; }

  // Every member gets the result. The whole block must call this.
  template <class State, class F>
  auto fold(i64 set, State total, F term) const {
    each_item(set, [&](i64 i) { total.add({term(i)}); });
    return merge_team(total, team, 1).value;
  }
};

template <class T, bool Logarithm>
struct Softmax {
  T* data[2];  // y, x
  Teams rows;

  void operator()() const {
    T *y = data[0], *x = data[1];
    rows.each_set([&](i64 row) {
      const T first = row < rows.sets ? x[row * rows.length] : 0;
      const T peak = rows.fold(row, Peak<T>{first}, [&](i64 i) { return x[i]; });
      const T total = rows.fold(row, Added<T>{}, [&](i64 i) { return ::exp(x[i] - peak); });
      const T rest = Logarithm ? ::log(total) : 1 / total;
      rows.each_item(
          row, [&](i64 i) { y[i] = Logarithm ? x[i] - peak - rest : ::exp(x[i] - peak) * rest; });
    });
  }
};

template <class T, bool Logarithm>
struct SoftmaxBackward {
  T* data[3];  // dx, g, y
  Teams rows;

  void operator()() const {
    T *dx = data[0], *g = data[1], *y = data[2];
    rows.each_set([&](i64 row) {
      const T total =
          rows.fold(row, Added<T>{}, [&](i64 i) { return Logarithm ? g[i] : g[i] * y[i]; });
      rows.each_item(row, [&](i64 i) {
        dx[i] = Logarithm ? g[i] - ::exp(y[i]) * total : y[i] * (g[i] - total);
      });
    });
  }
};

template <class T>
struct Moments {
  T* data[3];  // variance, mean or null, x
  Teams cut;

  void operator()() const {
    T *variance = data[0], *mean = data[1], *x = data[2];
    const T count = cut.runs * cut.length;
    cut.each_set([&](i64 set) {
      const T centre = mean ? cut.fold(set, Added<T>{}, [&](i64 i) { return x[i]; }) / count : 0;
      const T squares =
          cut.fold(set, Added<T>{}, [&](i64 i) { return (x[i] - centre) * (x[i] - centre); });
      if (!cut.leads(set)) return;
      variance[set] = squares / count;
      if (mean) mean[set] = centre;
    });
  }
};

// What the passes of a norm read. The mean and the weight may be null, and `other` is the bias or
// null going forward, and the gradient going backward.
template <class T>
struct Standard {
  const T *x, *variance, *mean, *weight, *other;
  double eps;

  T factor(i64 set) const { return 1 / ::sqrt(variance[set] + T(eps)); }
  T centre(i64 set) const { return mean ? mean[set] : 0; }
  T weighted(T value, i64 channel) const { return weight ? value * weight[channel] : value; }
};

// `Places` maps an item's offset to its set, or to its channel.
template <class T, class Places>
struct Normalise {
  T* y;
  Standard<T> in;
  i64 size;
  Places sets, channels;

  void operator()() const {
    for (i64 i = first_thread(); i < size; i += all_threads()) {
      const i64 set = sets.at(i).offset[0], channel = channels.at(i).offset[0];
      const T value = in.weighted((in.x[i] - in.centre(set)) * in.factor(set), channel);
      y[i] = in.other ? value + in.other[channel] : value;
    }
  }
};

template <class T, class Places>
struct NormaliseBackward {
  T* dx;
  Standard<T> in;
  Teams cut;
  i64 fixed;
  Places channels;

  void operator()() const {
    const T count = cut.runs * cut.length;
    const auto direct = [&](i64 i) { return in.weighted(in.other[i], channels.at(i).offset[0]); };
    cut.each_set([&](i64 set) {
      const T centre = set < cut.sets ? in.centre(set) : 0;
      const T factor = set < cut.sets ? in.factor(set) : 0;
      const auto standard = [&](i64 i) { return (in.x[i] - centre) * factor; };
      if (fixed) return cut.each_item(set, [&](i64 i) { dx[i] = direct(i) * factor; });
      const T level = in.mean ? cut.fold(set, Added<T>{}, direct) / count : 0;
      const T slope =
          cut.fold(set, Added<T>{}, [&](i64 i) { return direct(i) * standard(i); }) / count;
      cut.each_item(set,
                    [&](i64 i) { dx[i] = (direct(i) - level - standard(i) * slope) * factor; });
    });
  }
};

// The gradients of weight and bias, as (parts, 2, channels), from arrays of (rows, channels,
// plane). A team shares the planes of one channel in every `parts`-th row.
template <class T, class Places>
struct AffineBackward {
  T* sums;
  Standard<T> in;
  i64 rows, parts, channels, plane, team;
  Places sets;

  void operator()() const {
    const Teams jobs{1, parts * channels, plane, team};
    jobs.each_set([&](i64 job) {
      const i64 part = job / channels, channel = job % channels;
      Added<T> by_weight{}, by_bias{};
      for (i64 row = part; row < rows && part < parts; row += parts) {
        const i64 start = (row * channels + channel) * plane, set = sets.at(start).offset[0];
        const T centre = in.centre(set), factor = in.factor(set);
        for (i64 i = start + threadIdx.x % unsigned(team); i < start + plane; i += team) {
          by_weight.add({in.other[i] * ((in.x[i] - centre) * factor)});
          by_bias.add({in.other[i]});
        }
      }
      by_weight = merge_team(by_weight, team, 1), by_bias = merge_team(by_bias, team, 1);
      if (!jobs.leads(job)) return;
      sums[2 * part * channels + channel] = by_weight.value;
      sums[(2 * part + 1) * channels + channel] = by_bias.value;
    });
  }
};

}  // namespace
}  // namespace xt::cuda
