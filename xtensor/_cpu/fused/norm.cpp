// The norms, all as one. The array is (runs, sets, length), and each set is standardised. Item i
// has the weight and bias of channel i / plane % channels.
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kMaxParts = 32;

template <class T>
struct Norm {
  using V = Vector<T>;
  int64_t runs, sets, length, channels, plane, size;

  explicit Norm(const FusedCall& call)
      : runs(call.integers[0]),
        sets(call.integers[1]),
        length(call.integers[2]),
        channels(call.integers[3]),
        plane(call.integers[4]),
        size(runs * sets * length) {}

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

  // Without a mean, the variance is about zero.
  void measure(const T* values, int64_t set, T* variance, T* mean) const {
    const auto average = [&](auto term) {
      double total = 0;
      for (int64_t run = 0; run < runs; ++run) {
        const T* x = values + (run * sets + set) * length;
        total += sum_along<T>(length, [=](auto at) { return term(at(x)); });
      }
      return T(total / (runs * length));
    };
    const T centre = mean ? mean[set] = average([](V x) { return x; }) : 0;
    variance[set] = average([=](V x) { return (x - centre) * (x - centre); });
  }

  // y, variance, mean <- x, variance, mean, weight, bias. The moments are read if they are `fixed`,
  // and else written.
  static void forward(const FusedCall& call) {
    const Norm n(call);
    const bool fixed = call.integers[5];
    T *y = output<T>(call, 0, n.size), *own_variance = output<T>(call, 1, n.sets);
    T* own_mean = output<T>(call, 2, n.sets);
    const T *x = input<T>(call, 0, n.size), eps = call.reals[0];
    const T* variance = fixed ? input<T>(call, 1, n.sets) : own_variance;
    const T* mean = fixed ? input<T>(call, 2, n.sets) : own_mean;
    const T *weights = input<T>(call, 3, n.channels), *biases = input<T>(call, 4, n.channels);
    parallel_each(n.sets, 2 * n.runs * n.length + 32, [=](int64_t set) {
      if (!fixed) n.measure(x, set, own_variance, own_mean);
      const T centre = mean ? mean[set] : 0, factor = 1 / std::sqrt(variance[set] + eps);
      n.each_piece(set, [=](int64_t start, int64_t count, int64_t channel) {
        const auto weight = n.along(weights, channel, 1), bias = n.along(biases, channel, 0);
        each_vector<T>(0, count, [=](auto at) {
          at.put(y + start, fma((at(x + start) - centre) * factor, weight(at), bias(at)));
        });
      });
    });
  }

  // dx, (dweight, dbias) <- x, variance, mean, weight, g. Moments that are `fixed` are not x's own.
  static void backward(const FusedCall& call) {
    const Norm n(call);
    const bool fixed = call.integers[5];
    T* dx = output<T>(call, 0, n.size);
    const T *values = input<T>(call, 0, n.size), *gradients = input<T>(call, 4, n.size);
    const T *variance = input<T>(call, 1, n.sets), *mean = input<T>(call, 2, n.sets);
    const T *weights = input<T>(call, 3, n.channels), eps = call.reals[0];
    const int64_t most = n.size / std::max(kTaskItems, 8 * n.channels);
    const int64_t parts = std::clamp<int64_t>(most, 1, std::min(n.sets, kMaxParts));
    const Parts<T> sums(output<T>(call, 1, 2 * n.channels), 2 * n.channels, parts);

    const auto one_set = [=](int64_t set, T* dweight, T* dbias) {
      const T centre = mean ? mean[set] : 0, factor = 1 / std::sqrt(variance[set] + eps);
      double level = 0, slope = 0;  // the sums of g weight, and of that times the standardised x
      n.each_piece(set, [&](int64_t start, int64_t count, int64_t channel) {
        const T *x = values + start, *g = gradients + start;
        const auto weight = n.along(weights, channel, 1);
        const auto product = [=](auto at) { return at(g) * ((at(x) - centre) * factor); };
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
      const T shift = mean ? level / (n.runs * n.length) : 0;
      const T tilt = slope * factor / (n.runs * n.length);
      n.each_piece(set, [=](int64_t start, int64_t count, int64_t channel) {
        const auto weight = n.along(weights, channel, 1);
        each_vector<T>(0, count, [=](auto at) {
          const V direct = at(gradients + start) * weight(at);
          const V whole = fixed ? direct : fma(at(values + start) - centre, -tilt, direct - shift);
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

  static FusedKernel find(std::string_view name) {
    if (name == "normalise") return forward;
    return name == "normalise_backward" ? backward : nullptr;
  }
};

}  // namespace

FusedKernel find_norm(std::string_view name, DType dtype) {
  return dtype == DType::float32 ? Norm<float>::find(name) : Norm<double>::find(name);
}

}  // namespace xt::cpu::XT_ISA
