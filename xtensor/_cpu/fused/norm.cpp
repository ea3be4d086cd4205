// The norms, all as one. The array is (runs, sets, length), and each set is standardised. Item i
// has the weight and bias of channel i / plane % channels.
#include <atomic>

#include "_cpu/fused/channel_columns.h"
#include "_ops/moments.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kMaxParts = 32;

template <class T>
struct Norm {
  using V = Vector<T>;
  using Standardiser = ops::Standardiser<T>;
  using Columns = NormColumns<T>;
  int64_t runs, sets, length, channels, plane, size;
  bool centred;  // false for the RMS norm, which subtracts no mean
  bool fixed;    // the moments are given, and are not x's own

  explicit Norm(const FusedCall& call)
      : runs(call.integer("cut", "runs")),
        sets(call.integer("cut", "sets")),
        length(call.integer("cut", "length")),
        channels(call.integer("cut", "channels")),
        plane(call.integer("cut", "plane")),
        size(runs * sets * length),
        centred(call.integer("cut", "centred")),
        fixed(call.integer("cut", "fixed")) {}

  // Whether the sets are channels whose planes are too short to be taken one at a time.
  bool goes_by_columns() const {
    const bool is_short = plane < 8 || (plane < (fixed ? 16 : 32) && runs >= 16);
    return centred && sets == channels && length == plane && is_short;
  }

  // Calls `f(start, count, channel)` on pieces of a set: each plane, or where those are single
  // items each run, whose channels then count up.
  [[gnu::always_inline]] void each_piece(int64_t set, const auto& f) const {
    const int64_t first = length == channels * plane ? 0 : set * length / plane % channels;
    const int64_t count = plane == 1 ? length : plane;
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t start = (run * sets + set) * length;
      for (int64_t i = 0; i * count < length; ++i) f(start + i * count, count, first + i);
    }
  }

  // The values of a parameter along a piece.
  auto along(const T* values, int64_t channel, T absent) const {
    const T* run = values && plane == 1 ? values + channel : nullptr;
    return [run, each = values ? values[channel] : absent](auto at) { return at(run, each); };
  }

  static V standardised(V x, const Standardiser& by) {
    return fma(fma(x, by.scale, -by.centre), by.factor, by.offset);
  }

  // The mean lies at `pivot + shift * unit`, and the variance is in units squared.
  struct Measure {
    T pivot;
    double shift, variance, unit;
  };

  // The second pass also finds how far off the mean of the first is.
  Measure measure(const T* values, int64_t set) const {
    const double count = runs * length;
    const auto each_run = [&](auto f) {
      for (int64_t run = 0; run < runs; ++run) f(values + (run * sets + set) * length);
    };
    double total = 0, distances = 0, squares = 0;
    if (centred) {
      each_run([&](const T* x) { total += sum_along<T>(length, [=](auto at) { return at(x); }); });
    }
    const T pivot = total / count;
    each_run([&](const T* x) {
      for (int64_t begin = 0; begin < length; begin += kSumBlock<T>) {
        V first{}, second{};
        each_vector<T>(begin, std::min(length, begin + kSumBlock<T>), [&](auto at) {
          const V distance = at.within(at(x) - pivot, 0);
          first += distance, second += distance * distance;
        });
        distances += across_lanes(first, kPlus), squares += across_lanes(second, kPlus);
      }
    });
    return about(pivot, distances, squares);
  }

  // Calls `finish(channel, its Measure)`. The mean of a few items serves as the pivot, which spares
  // a pass. A channel whose spread does not reach that far is measured again, about its own mean.
  void measure(const T* x, const Columns& columns, const auto& finish) const {
    const Scratch<T> pivots(channels);
    const Scratch<bool> done(channels);
    const auto head = columns.head(32);
    const double share = 1.0 / head.items_per_channel();
    head.template sum<1>(
        [=](int64_t, auto at) { return [=](int64_t item) { return std::array{at(x + item)}; }; },
        [&](int64_t channel, auto sums) {
          columns.set(channel, Columns::centre, pivots[channel] = sums[0] * share);
        });
    const auto powers = [=, read = columns.reader()](int64_t column, auto at) {
      return [=, pivot = read(Columns::centre, column, at)](int64_t item) {
        const V distance = at(x + item) - pivot;
        return std::array{distance, distance * distance};
      };
    };
    std::atomic<bool> again = false;
    for (const bool last : {false, true}) {
      columns.template sum<2>(powers, [&](int64_t channel, auto sums) {
        if (last && done[channel]) return;
        const Measure m = about(pivots[channel], sums[0], sums[1]);
        done[channel] = last || !(m.shift * m.shift > m.variance);
        if (done[channel]) return finish(channel, m);
        columns.set(channel, Columns::centre, pivots[channel] = m.pivot + m.shift);
        again.store(true, std::memory_order_relaxed);
      });
      if (!again) return;
    }
  }

  Measure about(T pivot, double distances, double squares) const {
    const double share = 1.0 / (runs * length), shift = centred ? distances * share : 0;
    return {pivot, shift, std::max(squares * share - shift * shift, 0.0), 1};
  }

  // For sets whose squares overflow or underflow in `T`.
  [[gnu::noinline]] Measure measure_with_scaling(const T* values, int64_t set) const {
    const double count = runs * length;
    const T pivot = centred ? values[set * length] : 0;
    ops::Moments<T, ops::Powers::both> sums;
    for (int64_t run = 0; run < runs; ++run) {
      const T* x = values + (run * sets + set) * length;
      for (int64_t i = 0; i < length; ++i) sums.add(x[i], pivot);
    }
    const double shift = centred ? sums.shift(count) : 0;
    const double squares = centred ? sums.squares_about(shift, count) : sums.squares();
    return {pivot, shift, squares / count, sums.unit()};
  }

  // `variance` and `mean` are read if they are `fixed`. The running ones move toward those of x.
  static void forward(const FusedCall& call) {
    const Norm n(call);
    T *y = output<T>(call, "y", n.size),
      *running_variance = output<T>(call, "running_variance", n.sets);
    T* running_mean = output<T>(call, "running_mean", n.sets);
    const auto standardisers =
        reinterpret_cast<Standardiser*>(output<T>(call, "standardisers", 4 * n.sets));
    const T *x = input<T>(call, "x", n.size), *variance = input<T>(call, "variance", n.sets);
    const T *mean = input<T>(call, "mean", n.sets), *weights = input<T>(call, "weight", n.channels);
    const T* biases = input<T>(call, "bias", n.channels);
    const double eps = call.real("eps"), momentum = call.real("momentum");
    const double count = n.runs * n.length;
    const auto given = [=](int64_t set) {
      return Standardiser::fixed(mean[set], variance[set], eps);
    };
    const auto measured = [=](int64_t set, Measure m) {
      if (!(m.variance + eps >= Standardiser::kLeast && m.variance <= Standardiser::kMost)) {
        m = n.measure_with_scaling(x, set);
      }
      const auto found = Standardiser::of(m.pivot, m.shift, m.variance, m.unit, eps);
      if (running_mean) {
        const double unbiased = m.variance * (count / (count - 1)) * m.unit * m.unit;
        running_variance[set] = running_variance[set] * (1 - momentum) + unbiased * momentum;
        running_mean[set] = running_mean[set] * (1 - momentum) + found.mean() * momentum;
      }
      return found;
    };
    if (n.goes_by_columns()) {
      const Columns columns(n.runs, n.channels, n.plane);
      const auto note = [&](int64_t set, Standardiser by) {
        standardisers[set] = by;
        columns.set(set, Columns::scale, by.scale, by.centre, by.factor, by.offset,
                    weights ? weights[set] : 1, biases ? biases[set] : 0);
      };
      if (n.fixed) {
        columns.each_channel([&](int64_t set) { note(set, given(set)); });
      } else {
        n.measure(x, columns, [&](int64_t set, Measure m) { note(set, measured(set, m)); });
      }
      const auto read = columns.reader();
      const auto standard = columns.standardiser(x);
      return columns.each([=](int64_t column, auto at) {
        const V weight = read(Columns::weight, column, at), bias = read(Columns::bias, column, at);
        return [=, own = standard(column, at)](int64_t item) {
          at.put(y + item, fma(own(item), weight, bias));
        };
      });
    }
    parallel_each(n.sets, 2 * n.runs * n.length + 32, [=](int64_t set) {
      const Standardiser by = n.fixed ? given(set) : measured(set, n.measure(x, set));
      standardisers[set] = by;
      n.each_piece(set, [=](int64_t start, int64_t count, int64_t channel) {
        const auto weight = n.along(weights, channel, 1), bias = n.along(biases, channel, 0);
        each_vector<T>(0, count, [=](auto at) {
          at.put(y + start, fma(standardised(at(x + start), by), weight(at), bias(at)));
        });
      });
    });
  }

  void backward_by_columns(T* dx, T* sums, const T* g, const T* x,
                           const Standardiser* standardisers, const T* weights) const {
    const Columns columns(runs, channels, plane);
    columns.each_channel([&](int64_t channel) {
      const Standardiser by = standardisers[channel];
      columns.set(channel, Columns::scale, by.scale, by.centre, by.factor, by.offset);
    });
    const auto read = columns.reader();
    const auto standard = columns.standardiser(x);
    const double share = 1.0 / (runs * length);
    columns.template sum<2>(
        [=](int64_t column, auto at) {
          return [=, own = standard(column, at)](int64_t item) {
            return std::array{at(g + item) * own(item), at(g + item)};
          };
        },
        [&](int64_t channel, auto found) {
          sums[channel] = found[0], sums[channels + channel] = found[1];
          const T weight = weights ? weights[channel] : 1;
          columns.set(channel, Columns::weight, weight, T(found[1] * weight * share),
                      T(found[0] * weight * share));
        });
    columns.each([=, fixed = fixed](int64_t column, auto at) {
      const V weight = read(Columns::weight, column, at), shift = read(Columns::shift, column, at);
      const V slope = read(Columns::factor, column, at) * read(Columns::scale, column, at);
      const V tilt = read(Columns::tilt, column, at);
      return [=, own = standard(column, at)](int64_t item) {
        const V direct = at(g + item) * weight;
        at.put(dx + item, (fixed ? direct : fma(own(item), -tilt, direct - shift)) * slope);
      };
    });
  }

  // `sums` has the gradients of the weight and of the bias.
  static void backward(const FusedCall& call) {
    const Norm n(call);
    T* dx = output<T>(call, "dx", n.size);
    const T *values = input<T>(call, "x", n.size), *gradients = input<T>(call, "g", n.size);
    const auto standardisers =
        reinterpret_cast<const Standardiser*>(input<T>(call, "standardisers", 4 * n.sets));
    const T* weights = input<T>(call, "weight", n.channels);
    T* totals = output<T>(call, "sums", 2 * n.channels);
    if (n.goes_by_columns()) {
      return n.backward_by_columns(dx, totals, gradients, values, standardisers, weights);
    }
    const int64_t most = n.size / std::max(kTaskItems, 8 * n.channels);
    const int64_t parts = std::clamp<int64_t>(most, 1, std::min(n.sets, kMaxParts));
    const Parts<T> sums(totals, 2 * n.channels, parts);

    const auto one_set = [=](int64_t set, T* dweight, T* dbias) {
      const Standardiser by = standardisers[set];
      double level = 0, slope = 0;  // the sums of g weight, and of that times the standardised x
      n.each_piece(set, [&](int64_t start, int64_t count, int64_t channel) {
        const T *x = values + start, *g = gradients + start;
        const auto weight = n.along(weights, channel, 1);
        const auto product = [=](auto at) { return at(g) * standardised(at(x), by); };
        T *by_weight = dweight + channel, *by_bias = dbias + channel;
        if (n.plane == 1) {
          slope += sum_along<T>(count, [=](auto at) {
            const V term = product(at);
            at.put(by_weight, at(by_weight) + term);
            return term * weight(at);
          });
          level += sum_along<T>(count, [=](auto at) {
            at.put(by_bias, at(by_bias) + at(g));
            return at(g) * weight(at);
          });
        } else {
          const double each = weights ? weights[channel] : 1;
          const double products = sum_along<T>(count, product);
          const double plain = sum_along<T>(count, [=](auto at) { return at(g); });
          *by_weight += products, slope += each * products;
          *by_bias += plain, level += each * plain;
        }
      });
      const T shift = n.centred ? level / (n.runs * n.length) : 0;
      const T tilt = slope / (n.runs * n.length), factor = by.slope();
      n.each_piece(set, [=](int64_t start, int64_t count, int64_t channel) {
        const auto weight = n.along(weights, channel, 1);
        each_vector<T>(0, count, [=](auto at) {
          const V direct = at(gradients + start) * weight(at);
          const V whole =
              n.fixed ? direct : fma(standardised(at(values + start), by), -tilt, direct - shift);
          at.put(dx + start, whole * factor);
        });
      });
    };
    parallel_for(parts, [&](int64_t part) {
      for (int64_t set = n.sets * part / parts; set < n.sets * (part + 1) / parts; ++set) {
        one_set(set, sums[part], sums[part] + n.channels);
      }
    });
    sums.add_up();
  }

  static constexpr NamedKernel kKernels[] = {
      {"normalise", forward},
      {"normalise_backward", backward},
  };
};

}  // namespace

KernelList norm_kernels(DType dtype) { return kernels_of<Norm>(dtype); }

}  // namespace xt::cpu::XT_ISA
