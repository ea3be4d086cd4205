#include "_cpu/loops/entries.h"
#include "_cpu/loops/reductions.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
namespace {

using ops::Total, ops::Winner;

template <class F>
typename F::Lane item_at(const char* data, int64_t i) {
  return typename F::Lane(load<typename F::Item>(data + i * sizeof(typename F::Item)));
}

template <class F>
constexpr bool kInVectors = std::is_arithmetic_v<typename F::Lane>;

// Lane by lane: GCC splits __builtin_convertvector into halves, but makes one instruction of this.
template <class F, class Lane = typename F::Lane>
Vector<Lane> vector_at(const char* data, int64_t first) {
  using Item = typename F::Item;
  const auto items = load<Vector<Item, kLanes<Lane>>>(data + first * sizeof(Item));
  if constexpr (ops::is_same<Item, Lane>) {
    return items;
  } else {
    Vector<Lane> lanes;
    for (int i = 0; i < kLanes<Lane>; ++i) lanes[i] = items[i];
    return lanes;
  }
}

template <class F, int N>
typename F::Lane fold_lanes(Vector<typename F::Lane, N> lanes) {
  if constexpr (N == 2) {
    return F::combine(lanes[0], lanes[1]);
  } else {
    Vector<typename F::Lane, N / 2> halves[2];
    std::memcpy(halves, &lanes, sizeof lanes);
    return fold_lanes<F, N / 2>(F::combine(halves[0], halves[1]));
  }
}

template <class F>
void prefetch_past(const char* data, int64_t i) {
  for (int at = 0; at < 4 * kLanes<typename F::Lane> * int{sizeof(typename F::Item)}; at += 64) {
    __builtin_prefetch(data + i * sizeof(typename F::Item) + at + 2048);
  }
}

template <class F>
concept FloatExtreme =
    ops::Float<typename F::Lane> && requires { F::kLargest; } && !requires { F::kSkipsNan; };

// The extreme of at least four vectors of floats by bare comparisons, which are one instruction
// each but overlook NaN. A sum beside them does not, so false means that there may be one.
template <class F, class Lane = typename F::Lane>
bool plain_extreme(const char* data, int64_t count, Lane& result) {
  using V = Vector<Lane>;
  constexpr int N = kLanes<Lane>;
  const auto better = [](V a, V b) { return F::kLargest ? (a > b ? a : b) : (a < b ? a : b); };
  V best = vector_at<F>(data, 0), sum{};
  const auto step = [&](int64_t i) {
    const V a = vector_at<F>(data, i), b = vector_at<F>(data, i + N);
    const V c = vector_at<F>(data, i + 2 * N), d = vector_at<F>(data, i + 3 * N);
    best = better(best, better(better(a, b), better(c, d)));
    sum += (a + b) + (c + d);
  };
  for (int64_t i = 0; i + 4 * N < count; i += 4 * N) prefetch_past<F>(data, i), step(i);
  step(count - 4 * N);
  result = fold_lanes<F, N>(best);
  return !any_lane(sum != sum);
}

// Complex numbers are added as reals, whose lanes are the two parts in turn.
template <class T>
ops::Complex<double> sum_pairs(const char* data, int64_t count) {
  constexpr int N = kLanes<double>;
  if (const int64_t half = count / 2; half >= 16 * N)
    return sum_pairs<T>(data, half) + sum_pairs<T>(data + 2 * half * sizeof(T), count - half);
  Vector<double> sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * N <= 2 * count; i += 4 * N) {
    prefetch_past<ops::Sum<T>>(data, i);
    for (int k = 0; k < 4; ++k) sums[k] += vector_at<ops::Sum<T>>(data, i + k * N);
  }
  const Vector<double> all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double parts[2] = {};
  for (int lane = 0; lane < N; ++lane) parts[lane % 2] += all[lane];
  for (; i < 2 * count; ++i) parts[i % 2] += load<T>(data + i * sizeof(T));
  return {parts[0], parts[1]};
}

template <class F>
typename F::Lane fold_block(const char* data, int64_t count) {
  using Lane = typename F::Lane;
  if constexpr (ops::is_same<F, ops::Sum<ops::Complex<float>>>)
    return sum_pairs<float>(data, count);
  if constexpr (ops::is_same<F, ops::Sum<ops::Complex<double>>>)
    return sum_pairs<double>(data, count);
  if constexpr (FloatExtreme<F>) {
    if (Lane best; count >= 4 * kLanes<Lane> && plain_extreme<F>(data, count, best)) return best;
  }
  // With no lanes to spread the rounding error over, items are added pairwise.
  if constexpr (!kInVectors<F> && F::kCompensated) {
    if (const int64_t half = count / 2; half >= 8) {
      return F::combine(fold_block<F>(data, half),
                        fold_block<F>(data + half * sizeof(typename F::Item), count - half));
    }
  }
  Lane result = F::identity();
  int64_t i = 0;
  if constexpr (kInVectors<F>) {
    constexpr int N = kLanes<Lane>;
    const auto terms = [&](int64_t at) { return F::term(vector_at<F>(data, at)); };
    if (count >= N) {
      auto a = terms(0);
      i = N;
      if (count >= 4 * N) {
        auto b = terms(N), c = terms(2 * N), d = terms(3 * N);
        for (i = 4 * N; i + 4 * N <= count; i += 4 * N) {
          prefetch_past<F>(data, i);
          a = F::combine(a, terms(i));
          b = F::combine(b, terms(i + N));
          c = F::combine(c, terms(i + 2 * N));
          d = F::combine(d, terms(i + 3 * N));
        }
        a = F::combine(F::combine(a, b), F::combine(c, d));
      }
      for (; i + N <= count; i += N) a = F::combine(a, terms(i));
      result = fold_lanes<F, N>(a);
    }
  }
  for (; i < count; ++i) result = F::combine(result, F::term(item_at<F>(data, i)));
  return result;
}

template <class T>
void start(char* totals, int64_t count) {
  static_assert(sizeof(T) <= kMaxTotalBytes);
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(totals)[i] = T{};
}

template <class T>
void merge(char* totals, const char* later, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<T*>(totals)[i].add(reinterpret_cast<const T*>(later)[i]);
  }
}

template <class T>
void finish(char* out, const char* totals, int64_t count, Counts) {
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const auto result = reinterpret_cast<const T*>(totals)[i].result();
    store(out + i * sizeof result, result);
  }
}

template <class F>
void fold_along(char* totals, const Lines& in) {
  for (int64_t line = 0; line < in.lines; ++line) {
    for (int64_t i = 0; i < in.length; i += kBlockItems) {
      const char* block = in.data + line * in.stride + i * sizeof(typename F::Item);
      reinterpret_cast<Total<F>*>(totals)[line].add(
          fold_block<F>(block, least(kBlockItems, in.length - i)));
    }
  }
}

// Folds `Count` lines into `parts`, a vector at a time and then an item at a time.
template <class F, int Count, bool First>
void fold_lines(typename F::Lane* parts, const char* line, const Lines& in) {
  const int64_t length = in.length, stride = in.stride;
  const auto step = [&](int64_t i, auto read) {
    auto folded = F::term(read(line, i));
    for (int k = 1; k < Count; ++k) {
      folded = F::combine(folded, F::term(read(line + k * stride, i)));
    }
    store(parts + i, First ? folded : F::combine(load<decltype(folded)>(parts + i), folded));
  };
  int64_t i = 0;
  if constexpr (kInVectors<F>) {
    constexpr int N = kLanes<typename F::Lane>;
    for (; i + N <= length; i += N) step(i, [](auto... at) { return vector_at<F>(at...); });
  }
  for (; i < length; ++i) step(i, [](auto... at) { return item_at<F>(at...); });
}

template <class F>
void fold_across(char* totals, const Lines& in) {
  const int64_t length = in.length;
  alignas(64) typename F::Lane parts[kMaxTotals];
  for (int64_t line = 0; line < in.lines;) {
    const int64_t end = least(line + kBlockLines, in.lines);
    const auto take = [&](int count) { return in.data + ((line += count) - count) * in.stride; };
    line + 4 <= end ? fold_lines<F, 4, true>(parts, take(4), in)
                    : fold_lines<F, 1, true>(parts, take(1), in);
    while (line + 4 <= end) fold_lines<F, 4, false>(parts, take(4), in);
    while (line < end) fold_lines<F, 1, false>(parts, take(1), in);
    if (char* out = in.results) {
      using Item = typename F::Item;
      for (int64_t i = 0; i < length; ++i) store(out + i * sizeof(Item), Item(parts[i]));
    } else {
      for (int64_t i = 0; i < length; ++i) reinterpret_cast<Total<F>*>(totals)[i].add(parts[i]);
    }
  }
}

// Where `best`, which may be NaN, first lies in a block that holds it.
template <class F>
int position_of(const char* block, int count, typename F::Lane best) {
  int i = 0;
  if constexpr (kInVectors<F>) {
    constexpr int N = kLanes<typename F::Lane>;
    const auto hits = [&](int at) { return F::term(vector_at<F>(block, at)) == best; };
    while (best == best && i + 4 * N <= count &&
           !any_lane(hits(i) | hits(i + N) | hits(i + 2 * N) | hits(i + 3 * N))) {
      i += 4 * N;
    }
    if (best == best) count = least(count, i + 4 * N);
  }
  int found = count - 1;
  for (; i < count; ++i) {
    const auto item = F::term(item_at<F>(block, i));
    const int candidate = ((item == best) | (item != item)) ? i : count;
    found = candidate < found ? candidate : found;
  }
  return found;
}

// Finds a block's extreme at full speed, and looks for its position only if it wins.
template <class F>
void find_along(char* totals, const Lines& in) {
  for (int64_t line = 0; line < in.lines; ++line) {
    Winner<F>& winner = reinterpret_cast<Winner<F>*>(totals)[line];
    for (int64_t first = 0; first < in.length; first += kBlockItems) {
      const char* block = in.data + line * in.stride + first * sizeof(typename F::Item);
      const int count = static_cast<int>(least(kBlockItems, in.length - first));
      const auto best = fold_block<F>(block, count);
      if (!F::beats(best, winner.value)) continue;
      winner = {best, in.position + first + position_of<F>(block, count, best)};
    }
  }
}

template <class F>
void find_across(char* totals, const Lines& in) {
  const auto [data, lines, length, stride, position, centres, results, counts] = in;
  alignas(64) typename F::Lane best[kMaxTotals];
  // As wide as the items, positions are chosen by the same masks.
  using Position = ops::Either<sizeof(typename F::Lane) == 8, int64_t, int>;
  alignas(64) Position where[kMaxTotals];
  constexpr int64_t kLongest = 1 << 30;  // keeps `where` to 32 bits
  for (int64_t first = 0; first < lines; first += kLongest) {
    for (int64_t i = 0; i < length; ++i) {
      best[i] = F::term(item_at<F>(data + first * stride, i)), where[i] = 0;
    }
    for (Position line = 1; line < least(kLongest, lines - first); ++line) {
      const char* items = data + (first + line) * stride;
      for (int64_t i = 0; i < length; ++i) {
        const auto item = F::term(item_at<F>(items, i));
        const bool wins = F::beats(item, best[i]);
        best[i] = wins ? item : best[i];
        where[i] = wins ? line : where[i];
      }
    }
    for (int64_t i = 0; results && i < length; ++i) store(results + 8 * i, int64_t{where[i]});
    for (int64_t i = 0; !results && i < length; ++i) {
      reinterpret_cast<Winner<F>*>(totals)[i].add({best[i], position + first + where[i]});
    }
  }
}

template <class F>
constexpr ReduceLoops kFold = {start<Total<F>>, fold_along<F>,    fold_across<F>,
                               merge<Total<F>>, finish<Total<F>>, sizeof(Total<F>)};
template <class F>
constexpr ReduceLoops kFind = {start<Winner<F>>, find_along<F>,     find_across<F>,
                               merge<Winner<F>>, finish<Winner<F>>, sizeof(Winner<F>)};

}  // namespace

const ReduceLoops* reduce_loops(Reduction op, DType dtype) {
  if (is_moment(op)) return moment_loops(op, dtype);
  return loops_for<ReduceLoops>(op, dtype, []<class Row>(Row) -> const ReduceLoops* {
    if constexpr (info(Row::op).method == Method::fold) return &kFold<typename Row::Fold>;
    if constexpr (info(Row::op).method == Method::locate) return &kFind<typename Row::Fold>;
    return nullptr;
  });
}

const ReduceLoops* ranged_reduce_loops(Reduction op, DType dtype) {
  return loops_for<ReduceLoops>(op, dtype, []<class Row>(Row) -> const ReduceLoops* {
    if constexpr (Row::kHasSafeForm) return &kFold<typename Row::Safe>;
    return nullptr;
  });
}

}  // namespace xt::cpu::XT_ISA
