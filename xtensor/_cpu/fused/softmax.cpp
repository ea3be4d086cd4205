// Softmax and cross-entropy: row by row along the last axis, and else in strips of columns.
#include "_core/error.h"
#include "_cpu/fused/softmax_columns.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Softmax {
  using V = Vector<T>;
  using M = Math<T>;
  using S = Strip<T>;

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
  static void forward_strip(const S s, T* y, const T* x) {
    alignas(64) T room[2][kStrip];
    T *peaks = room[0], *totals = room[1];
    s.template measure<logarithm>(x, peaks, totals, y);
    s.each_item([=](int64_t row, auto at) {
      at.put(s.in(y, row), logarithm ? S::shifted(at(s.in(x, row)), at(peaks)) - at(totals)
                                     : at(s.in(y, row)) * at(totals));
    });
  }

  template <bool logarithm>
  static void forward(const FusedCall& call) {
    const int64_t size = call.array("y")->size();
    T* results = output<T>(call, "y", size);
    const T* values = input<T>(call, "x", size);
    if (const int axis = call.integer("axis"); S::width_of(*call.array("y"), axis) > 1) {
      return S::each(*call.array("y"), axis,
                     [=](S s) { forward_strip<logarithm>(s, results, values); });
    }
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

  // The gradient of an item follows from the sum of these terms along its line.
  template <bool logarithm>
  static V term(V g, V y) {
    return logarithm ? g : g * y;
  }
  template <bool logarithm>
  static V gradient(V g, V y, V total) {
    return logarithm ? fma(M::exp(y), -total, g) : y * (g - total);
  }

  template <bool logarithm>
  static void backward_strip(const S s, T* dx, const T* g, const T* y) {
    alignas(64) T room[kStrip];
    T* totals = room;
    s.sum(totals, [=](int64_t row, auto at) {
      return term<logarithm>(at(s.in(g, row)), at(s.in(y, row)));
    });
    s.each_item([=](int64_t row, auto at) {
      at.put(s.in(dx, row), gradient<logarithm>(at(s.in(g, row)), at(s.in(y, row)), at(totals)));
    });
  }

  template <bool logarithm>
  static void backward(const FusedCall& call) {
    const int64_t size = call.array("dx")->size();
    T* results = output<T>(call, "dx", size);
    const T *gradients = input<T>(call, "g", size), *values = input<T>(call, "y", size);
    if (const int axis = call.integer("axis"); S::width_of(*call.array("dx"), axis) > 1) {
      return S::each(*call.array("dx"), axis,
                     [=](S s) { backward_strip<logarithm>(s, results, gradients, values); });
    }
    each_row(*call.array("dx"), [=](int64_t, int64_t start, int64_t n) {
      const T *g = gradients + start, *y = values + start;
      const T total = sum_along<T>(n, [=](auto at) { return term<logarithm>(at(g), at(y)); });
      each_vector<T>(0, n, [=](auto at) {
        at.put(results + start, gradient<logarithm>(at(g), at(y), splat<V>(total)));
      });
    });
  }

  // The arguments that both passes of the cross-entropy start with. The classes are on axis 1,
  // and each line along that counts as a row.
  struct Entropy {
    int64_t rows, classes, ignored;
    const T *logits, *weight;
    const int64_t* targets;
    T own, spread;  // the shares of the target, and of every class

    explicit Entropy(const FusedCall& call)
        : rows(call.array("logits")->size() / call.array("logits")->shape[1]),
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

  static void cross_entropy_strip(const S s, const Entropy e, T* losses, T* row_stats) {
    alignas(64) T room[3][kStrip];
    T *peaks = room[0], *rests = room[1], *costs = room[2];
    s.template measure<true>(e.logits, peaks, rests);
    if (e.spread != 0) {
      s.sum(costs, [=](int64_t row, auto at) {
        const V cost = at(rests) - S::shifted(at(s.in(e.logits, row)), at(peaks));
        return e.weight ? weighted(splat<V>(e.weight[row]), cost) : cost;
      });
    }
    for (int64_t i = 0, row = s.first; i < s.columns; ++i, ++row) {
      const int64_t target = e.targets[row];
      row_stats[2 * row] = peaks[i], row_stats[2 * row + 1] = rests[i];
      T loss = 0;
      if (target != e.ignored) {
        const T share = e.share_of(target);
        loss = weighted(share, rests[i] - S::shifted(s.in(e.logits, target)[i], peaks[i]));
        if (e.spread != 0) loss += e.spread * costs[i];
      }
      losses[row] = loss;
    }
  }

  // `all` is the share that smoothing gives to all classes together.
  static void cross_entropy_backward_strip(const S s, const Entropy e, T all, T* dx,
                                           const T* gradients, const T* row_stats) {
    alignas(64) T room[3][kStrip];
    T *peaks = room[0], *rests = room[1], *shares = room[2];
    const T* g = gradients + s.first;
    const int64_t* targets = e.targets + s.first;
    for (int64_t i = 0, row = s.first; i < s.columns; ++i, ++row) {
      peaks[i] = row_stats[2 * row], rests[i] = row_stats[2 * row + 1];
      shares[i] = targets[i] == e.ignored ? 0 : e.share_of(targets[i]) + all;
    }
    s.each_item([=](int64_t row, auto at) {
      const V p = M::exp(S::shifted(at(s.in(e.logits, row)), at(peaks)) - at(rests));
      const T spread = e.weight && e.spread != 0 ? e.spread * e.weight[row] : e.spread;
      at.put(s.in(dx, row), at(shares) == 0 ? V{} : at(g) * fma(p, at(shares), -spread));
    });
    for (int64_t i = 0; i < s.columns; ++i) {
      if (shares[i] != 0) s.in(dx, targets[i])[i] -= g[i] * e.share_of(targets[i]);
    }
  }

  // `row_stats` has each row's peak and the log of its sum. The flag says that a row is ignored.
  static void cross_entropy(const FusedCall& call) {
    const Entropy e(call);
    T *losses = output<T>(call, "losses", e.rows),
      *row_stats = output<T>(call, "row_stats", 2 * e.rows);
    call.flag = std::count(e.targets, e.targets + e.rows, e.ignored) > 0;
    if (call.array("logits")->ndim() > 2) {
      return S::each(*call.array("logits"), 1,
                     [&](S s) { cross_entropy_strip(s, e, losses, row_stats); });
    }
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
    if (call.array("logits")->ndim() > 2) {
      return S::each(*call.array("logits"), 1, [&](S s) {
        cross_entropy_backward_strip(s, e, all, results, gradients, row_stats);
      });
    }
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
