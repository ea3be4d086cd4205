// Means, norms and variances. Blocks are summed plainly in double, and one whose sums have left the
// safe range is taken again, an item at a time and with scaling.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/reductions.h"
#include "_cpu/loops/vector_lanes.h"

namespace xt::cpu::XT_ISA {
namespace {

using ops::Powers;
using V = Vector<double>;

constexpr int N = kLanes<double>;

// A double or a vector of them, from the items of type `T` that start at number `i`.
template <class X, class T>
X read(const char* data, int64_t i) {
  if constexpr (ops::is_same<X, double>) {
    return load<T>(data + i * sizeof(T));
  } else {
    const auto items = load<Vector<T, N>>(data + i * sizeof(T));
    if constexpr (ops::is_same<T, double>) {
      return items;
    } else {
      V lanes{};
      for (int k = 0; k < N; ++k) lanes[k] = items[k];
      return lanes;
    }
  }
}

// Calls `step(i, X{})` for each vector of a run, and then for each item that is left.
[[gnu::always_inline]] inline void each_place(int64_t length, const auto& step) {
  int64_t i = 0;
  for (; i + N <= length; i += N) step(i, V{});
  for (; i < length; ++i) step(i, 0.0);
}

// Of the distances from a centre, and of their squares. One that no result needs is compiled away.
template <class X>
struct Sums {
  X first, second;
  Sums operator+(const Sums& other) const { return {first + other.first, second + other.second}; }
  void add(X distance) {
    first += distance;
    if constexpr (ops::is_same<X, V>) {
      second = fma(distance, distance, second);
    } else {
      second = fma(V{} + distance, distance, second)[0];  // rounds as a lane does
    }
  }
};

template <class T, Powers P, bool Root>
struct Folds {
  using Total = ops::Moments<double, P>;
  static_assert(sizeof(Total) <= kMaxTotalBytes);
  static constexpr bool kFirst = Total::kFirst, kSecond = Total::kSecond;

  static Total* totals_at(char* totals) { return reinterpret_cast<Total*>(totals); }

  template <class X>
  static X centre_at(const char* centres, int64_t i) {
    return P == Powers::both ? read<X, double>(centres, i) : X{};
  }

  // A sum of squares is NaN only if an item is, but a plain sum also where two overflows meet.
  static bool is_doubtful(Sums<double> block) {
    if (ops::is_same<T, float>) return false;
    return kSecond ? (block.second < 0x1p-800) | (block.second > 0x1p900)
                   : !(fabs(block.first) <= 0x1p900);
  }

  [[gnu::noinline]] static void retake(Total& total, const char* data, int64_t count, int64_t step,
                                       double centre) {
    int64_t i = 0;
    while (i < count && load<T>(data + i * step) == centre) ++i;
    for (; i < count && !ops::is_nan(total.sums[0].value); ++i) {
      total.add(load<T>(data + i * step), centre);
    }
  }

  // Adds the sums of a block, whose items lie `step` bytes apart.
  [[gnu::always_inline]] static void take(Total& total, Sums<double> block, const char* data,
                                          int64_t count, int64_t step, double centre) {
    if (is_doubtful(block)) return retake(total, data, count, step, centre);
    if constexpr (ops::is_same<T, double>) {
      if (total.scale < 1) return retake(total, data, count, step, centre);
      if (total.scale > 1) total.shrink();
    }
    if constexpr (kFirst) total.sums[0].add(block.first);
    if constexpr (kSecond) total.sums[kFirst].add(block.second);
  }

  static Sums<double> sum_block(const char* data, int64_t count, double centre) {
    const auto at = [&](int64_t i) { return read<V, T>(data, i) - centre; };
    Sums<V> a{}, b{}, c{}, d{};
    int64_t i = 0;
    for (; i + 4 * N <= count; i += 4 * N) {
      for (int ahead = 0; ahead < 4 * N * int{sizeof(T)}; ahead += 64) {
        __builtin_prefetch(data + i * sizeof(T) + ahead + 2048);
      }
      a.add(at(i)), b.add(at(i + N)), c.add(at(i + 2 * N)), d.add(at(i + 3 * N));
    }
    a = (a + b) + (c + d);
    for (; i + N <= count; i += N) a.add(at(i));
    Sums<double> sums{across_lanes(a.first, kPlus), across_lanes(a.second, kPlus)};
    for (; i < count; ++i) sums.add(read<double, T>(data, i) - centre);
    return sums;
  }

  static void start(char* totals, int64_t count) {
    Total empty{};
    if (ops::is_same<T, float>) empty.scale = 1;
    for (int64_t i = 0; i < count; ++i) totals_at(totals)[i] = empty;
  }

  // The result of a single block, whose sums cannot cancel by much.
  static double result_of(Sums<double> sums, Counts counts) {
    if (!kSecond) return sums.first / counts.divisor;
    if (!kFirst) return Root ? ::sqrt(sums.second / counts.divisor) : sums.second / counts.divisor;
    const double spread = counts.items * sums.second - sums.first * sums.first;
    const double variance = (spread < 0 ? 0 : spread) / (counts.items * counts.divisor);
    return Root ? ::sqrt(variance) : variance;
  }

  [[gnu::noinline]] static double retaken_result(const char* data, int64_t step, double centre,
                                                 Counts counts) {
    Total total{};
    retake(total, data, counts.items, step, centre);
    return total.template result<Root>(counts.items, counts.divisor);
  }

  static void write_lines(const Lines in) {
    for (int64_t line = 0; line < in.lines; ++line) {
      const char* data = in.data + line * in.stride;
      const double centre = centre_at<double>(in.centre, line);
      const auto sums = sum_block(data, in.length, centre);
      store(in.results + 8 * line, is_doubtful(sums)
                                       ? retaken_result(data, sizeof(T), centre, in.counts)
                                       : result_of(sums, in.counts));
    }
  }

  [[gnu::flatten]] static void along(char* totals, const Lines& in) {
    if (in.results) return write_lines(in);
    for (int64_t line = 0; line < in.lines; ++line) {
      const double centre = centre_at<double>(in.centre, line);
      for (int64_t i = 0; i < in.length; i += kBlockItems) {
        const char* block = in.data + line * in.stride + i * sizeof(T);
        const int64_t count = least(kBlockItems, in.length - i);
        take(totals_at(totals)[line], sum_block(block, count, centre), block, count, sizeof(T),
             centre);
      }
    }
  }

  // The sums down each column of a block of lines.
  struct Columns {
    alignas(64) double first[kFirst ? kMaxTotals : 1], second[kSecond ? kMaxTotals : 1];

    template <class X>
    Sums<X> at(int64_t i) const {
      return {kFirst ? load<X>(first + i) : X{}, kSecond ? load<X>(second + i) : X{}};
    }

    template <int Count, bool First>
    void add(const char* line, const Lines& in) {
      const int64_t stride = in.stride;
      const char* centres = in.centre;
      each_place(in.length, [=, this]<class X>(int64_t i, X) {
        const X centre = centre_at<X>(centres, i);
        const X distance = read<X, T>(line, i) - centre;
        Sums<X> sums{distance, distance * distance};
        for (int k = 1; k < Count; ++k) sums.add(read<X, T>(line + k * stride, i) - centre);
        if (!First) sums = at<X>(i) + sums;
        if (kFirst) store(first + i, sums.first);
        if (kSecond) store(second + i, sums.second);
      });
    }

    void sum(const char* block, int64_t lines, const Lines& in) {
      int64_t line = lines >= 4 ? 4 : 1;
      lines >= 4 ? add<4, true>(block, in) : add<1, true>(block, in);
      for (; line + 4 <= lines; line += 4) add<4, false>(block + line * in.stride, in);
      for (; line < lines; ++line) add<1, false>(block + line * in.stride, in);
    }
  };

  static void write_columns(const Columns& columns, const Lines in) {
    int64_t doubts = 0;
    XT_INDEPENDENT
    for (int64_t i = 0; i < in.length; ++i) {
      const auto sums = columns.template at<double>(i);
      store(in.results + 8 * i, result_of(sums, in.counts));
      doubts += is_doubtful(sums);
    }
    for (int64_t i = 0; doubts && i < in.length; ++i) {
      if (!is_doubtful(columns.template at<double>(i))) continue;
      store(in.results + 8 * i, retaken_result(in.data + i * sizeof(T), in.stride,
                                               centre_at<double>(in.centre, i), in.counts));
    }
  }

  [[gnu::flatten]] static void across(char* totals, const Lines& in) {
    Columns columns;
    for (int64_t line = 0; line < in.lines; line += kBlockLines) {
      const char* block = in.data + line * in.stride;
      const int64_t lines = least(kBlockLines, in.lines - line);
      columns.sum(block, lines, in);
      if (in.results) return write_columns(columns, in);
      for (int64_t i = 0; i < in.length; ++i) {
        take(totals_at(totals)[i], columns.template at<double>(i), block + i * sizeof(T), lines,
             in.stride, centre_at<double>(in.centre, i));
      }
    }
  }

  static void merge(char* totals, const char* later, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      totals_at(totals)[i].add(reinterpret_cast<const Total*>(later)[i]);
    }
  }

  [[gnu::flatten]] static void finish(char* out, const char* totals, int64_t count, Counts counts) {
    XT_INDEPENDENT
    for (int64_t i = 0; i < count; ++i) {
      const Total& total = reinterpret_cast<const Total*>(totals)[i];
      store(out + 8 * i, total.template result<Root>(counts.items, counts.divisor));
    }
  }

  static constexpr ReduceLoops kLoops = {start, along, across, merge, finish, sizeof(Total)};
};

}  // namespace

const ReduceLoops* moment_loops(Reduction op, DType dtype) {
  return loops_for<ReduceLoops>(op, dtype, []<class Row>(Row) -> const ReduceLoops* {
    if constexpr (is_moment(Row::op)) {
      return &Folds<typename Row::Item, Row::Fold::kPowers, Row::Fold::kTakesRoot>::kLoops;
    }
    return nullptr;
  });
}

}  // namespace xt::cpu::XT_ISA
