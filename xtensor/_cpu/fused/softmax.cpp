// Softmax and cross-entropy along the last axis.
#include "_core/error.h"
#include "_cpu/fused/common.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Softmax {
  using V = Vector<T>;
  using M = Math<T>;

  // Calls `f(row, its offset, its length)`. A row costs as much as a few vectors, however short.
  static void each_row(const Tensor& x, const auto& f) {
    const int64_t n = x.shape.back();
    parallel_each(x.size() / n, 2 * n + 64, [&](int64_t row) { f(row, row * n, n); });
  }

  // A NaN is passed over here, and reaches every result through the sum.
  static T peak_of(const T* x, int64_t n) {
    V peak = splat<V>(-kInfinity<V>);
    each_vector<T>(0, n, [&](auto at) { peak = kLarger(peak, at.within(at(x), -kInfinity<V>)); });
    return across_lanes(peak, kLarger);
  }

  // A row and its peak. If that is +inf, a row with the same limit stands in: 0 where this one is
  // +inf, and -inf elsewhere.
  struct Row {
    const T* x;
    T peak;
    std::optional<Scratch<T>> limit;

    Row(const T* given, int64_t n, T largest) : x(given), peak(largest) {
      if (peak != kInfinity<V>) return;
      T* items = limit.emplace(n).data();
      for (int64_t i = 0; i < n; ++i) items[i] = given[i] == largest ? 0 : given[i] - largest;
      x = items, peak = 0;
    }
  };

  // A class of weight zero is left out, though its cost be infinite.
  template <class U>
  static U weighted(U weight, U cost) {
    return weight == 0 ? U{} : weight * cost;
  }

  static T log_sum(const T* x, int64_t n, T peak) {
    return std::log(T(sum_along<T>(n, [=](auto at) { return M::exp(at(x) - peak); })));
  }

  template <bool logarithm>
  static void forward(const FusedCall& call) {
    const int64_t size = call.array("y")->size();
    T* results = output<T>(call, "y", size);
    const T* values = input<T>(call, "x", size);
    each_row(*call.array("y"), [=](int64_t, int64_t start, int64_t n) {
      T* y = results + start;
      const Row row(values + start, n, peak_of(values + start, n));
      const T *x = row.x, peak = row.peak;
      if constexpr (logarithm) {
        const T rest = log_sum(x, n, peak);
        each_vector<T>(0, n, [=](auto at) { at.put(y, at(x) - peak - rest); });
      } else {
        const T factor = 1 / sum_along<T>(n, [=](auto at) {
                           const V power = M::exp(at(x) - peak);
                           at.put(y, power);
                           return power;
                         });
        each_vector<T>(0, n, [=](auto at) { at.put(y, at(y) * factor); });
      }
    });
  }

  template <bool logarithm>
  static void backward(const FusedCall& call) {
    const int64_t size = call.array("dx")->size();
    T* results = output<T>(call, "dx", size);
    const T *gradients = input<T>(call, "g", size), *values = input<T>(call, "y", size);
    each_row(*call.array("dx"), [=](int64_t, int64_t start, int64_t n) {
      const T *g = gradients + start, *y = values + start;
      const T total = sum_along<T>(n, [=](auto at) { return logarithm ? at(g) : at(g) * at(y); });
      each_vector<T>(0, n, [=](auto at) {
        at.put(results + start,
               logarithm ? fma(M::exp(at(y)), -total, at(g)) : at(y) * (at(g) - total));
      });
    });
  }

  // The arguments that both passes of the cross-entropy start with.
  struct Entropy {
    int64_t rows, classes, ignored;
    const T *logits, *weight;
    const int64_t* targets;
    T own, spread;  // the shares of the target, and of every class

    explicit Entropy(const FusedCall& call)
        : rows(call.array("logits")->shape[0]),
          classes(call.array("logits")->shape[1]),
          ignored(call.integer("ignored")),
          logits(input<T>(call, "logits", rows * classes)),
          weight(input<T>(call, "weight", classes)),
          targets(input<int64_t>(call, "target", rows)),
          own(1 - call.real("smoothing")),
          spread(call.real("smoothing") / classes) {}

    T share_of(int64_t target) const {
      if (target >= 0 && target < classes) return weight ? own * weight[target] : own;
      fail(ErrorType::index, "cross_entropy: class ", target, " is out of range for ", classes,
           " classes");
    }
  };

  // `row_stats` has each row's peak and the log of its sum. The flag says that a row is ignored.
  static void cross_entropy(const FusedCall& call) {
    const Entropy e(call);
    T *losses = output<T>(call, "losses", e.rows),
      *row_stats = output<T>(call, "row_stats", 2 * e.rows);
    call.flag = std::count(e.targets, e.targets + e.rows, e.ignored) > 0;
    each_row(*call.array("logits"), [=](int64_t row, int64_t start, int64_t n) {
      const int64_t target = e.targets[row];
      losses[row] = row_stats[2 * row] = row_stats[2 * row + 1] = 0;
      if (target == e.ignored) return;
      const Row logits(e.logits + start, n, row_stats[2 * row] = peak_of(e.logits + start, n));
      const T share = e.share_of(target), *x = logits.x, peak = logits.peak;
      const T rest = row_stats[2 * row + 1] = log_sum(x, n, peak);
      losses[row] = weighted(share, peak - x[target] + rest);
      if (e.spread == 0) return;
      const auto cost = [=](auto at) { return weighted(at(e.weight, 1), peak - at(x) + rest); };
      losses[row] += e.spread * sum_along<T>(n, cost);
    });
  }

  static void cross_entropy_backward(const FusedCall& call) {
    const Entropy e(call);
    T* results = output<T>(call, "dx", e.rows * e.classes);
    const T *row_stats = input<T>(call, "row_stats", 2 * e.rows),
            *gradients = input<T>(call, "g", e.rows);
    const T* smoothed = e.spread == 0 ? nullptr : e.weight;
    const T all = e.spread * sum_along<T>(e.classes, [=](auto at) { return at(smoothed, 1); });
    each_row(*call.array("logits"), [=](int64_t row, int64_t start, int64_t n) {
      const int64_t target = e.targets[row];
      T* dx = results + start;
      if (target == e.ignored) return std::fill(dx, dx + n, T(0));
      const Row logits(e.logits + start, n, row_stats[2 * row]);
      const T share = e.share_of(target), g = gradients[row], *x = logits.x;
      const T peak = logits.peak, rest = row_stats[2 * row + 1];
      if (share == 0 && all == 0) return std::fill(dx, dx + n, T(0));
      each_vector<T>(0, n, [=](auto at) {
        at.put(dx, g * fma(M::exp(at(x) - peak - rest), share + all, -e.spread * at(smoothed, 1)));
      });
      dx[target] -= g * share;
    });
  }

  static constexpr NamedKernel kKernels[] = {
      {"softmax", forward<false>},      {"softmax_backward", backward<false>},
      {"log_softmax", forward<true>},   {"log_softmax_backward", backward<true>},
      {"cross_entropy", cross_entropy}, {"cross_entropy_backward", cross_entropy_backward},
  };
};

}  // namespace

KernelList softmax_kernels(DType dtype) { return kernels_of<Softmax>(dtype); }

}  // namespace xt::cpu::XT_ISA
