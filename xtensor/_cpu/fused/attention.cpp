// Attention, a tile of scores at a time. The operands share their batch axes and have any strides.
//
// A tile has a row for each key and a lane for each query. So the softmax never sums across lanes,
// and the keys and values are only ever left operands, which the matmul loops read in place.
//
// A weight of zero leaves its key out, whatever that holds. As the matmul loops make NaN of zero
// times infinity, work whose result is not finite is done again by `careful` loops that skip zeros.
#include "_cpu/fused/common.h"
#include "_cpu/fused/heads.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kKeys = 96;
constexpr int64_t kBackwardTasks = 4;  // fewer heads than this are cut into parts

Tile transposed(const Tile& t) { return {t.data, t.column_stride, t.row_stride}; }

template <class T>
struct Attention {
  using V = Vector<T>;
  using M = Math<T>;
  static constexpr int64_t kItem = sizeof(T), kQueries = 256 / kItem;

  // Zeroed working memory, with a lane for each query.
  struct Sheet : Scratch<T> {
    explicit Sheet(int64_t rows) : Scratch<T>(rows * kQueries) {
      std::fill_n(this->data(), rows * kQueries, T(0));
    }
    T* row(int64_t i) const { return this->data() + i * kQueries; }
    Tile tile() const { return dense(this->data(), kQueries); }
  };

  static Tile dense(T* data, int64_t columns) {
    return {reinterpret_cast<char*>(data), columns * kItem, kItem};
  }

  const Tensor &q, &k, &v, *mask;
  int64_t queries, keys, depth, width, heads, blocks;
  bool causal;
  T scale;
  const MatmulLoops& products = *loops->matmul(kDType<T>);
  MoveLoop move = loops->move(kItem);

  explicit Attention(const FusedCall& call)
      : q(*call.array("q")),
        k(*call.array("k")),
        v(*call.array("v")),
        mask(call.array("mask")),
        queries(q.shape[q.ndim() - 2]),
        keys(k.shape[k.ndim() - 2]),
        depth(q.shape.back()),
        width(v.shape.back()),
        heads(q.size() / (queries * depth)),
        blocks(ceil_div(queries, kQueries)),
        causal(call.integer("is_causal")),
        scale(call.real("scale")) {
    require(q, queries, depth), require(k, keys, depth), require(v, keys, width);
    if (mask) require(*mask, queries, keys, is_bool() ? DType::boolean : kDType<T>);
  }

  void require(const Tensor& x, int64_t rows, int64_t columns, DType dtype = kDType<T>) const {
    require_matrices(q, x, rows, columns, dtype);
  }

  bool is_bool() const { return mask->dtype == DType::boolean; }

  void multiply(Tile out, Tile a, Tile b, int64_t m, int64_t n, int64_t k, bool add) const {
    products.outer({out, a, b, m, n, k, add, products.panel_width * kItem});
  }

  // A product whose right operand holds weights or slopes.
  void mix_right(bool careful, Tile out, Tile a, Tile b, int64_t m, int64_t n, int64_t k,
                 bool add) const {
    if (!careful) return multiply(out, a, b, m, n, k, add);
    for (int64_t i = 0; i < m; ++i) {
      each_vector<T>(0, n, [&](auto at) {
        V sum = add ? at(items(out, i)) : V{};
        for (int64_t j = 0; j < k; ++j) {
          const V weights = at(items(b, j));
          sum = weights == 0 ? sum : fma(weights, splat<V>(item(a, i, j)), sum);
        }
        at.put(items(out, i), sum);
      });
    }
  }

  // Adds a product whose left operand does.
  void mix_left(bool careful, Tile out, Tile a, Tile b, int64_t m, int64_t n, int64_t k) const {
    if (!careful) return multiply(out, a, b, m, n, k, true);
    for (int64_t i = 0; i < m; ++i) {
      each_vector<T>(0, n, [&](auto at) {
        V sum = at(items(out, i));
        for (int64_t j = 0; j < k; ++j) {
          if (const T weight = item(a, i, j)) sum = fma(at(items(b, j)), splat<V>(weight), sum);
        }
        at.put(items(out, i), sum);
      });
    }
  }

  static T* items(const Tile& t, int64_t row) {
    return reinterpret_cast<T*>(from_row(t, row).data);
  }

  static T item(const Tile& t, int64_t row, int64_t column) {
    return load<T>(from_row(t, row).data + column * t.column_stride);
  }

  static bool all_finite(const Tile& t, int64_t rows, int64_t columns) {
    V zeros{};
    for (int64_t i = 0; i < rows; ++i) {
      each_vector<T>(0, columns, [&](auto at) { zeros += at(items(t, i)) * 0; });
    }
    return across_lanes(zeros, kPlus) == 0;
  }

  // Some queries of one head.
  struct Block {
    int64_t head, first, count, lanes, keys;
  };

  Block block(int64_t head, int64_t number) const {
    const int64_t first = number * kQueries, count = std::min(kQueries, queries - first);
    return {head, first, count, ceil_div(count, kLanes<T>) * kLanes<T>,
            causal ? std::min(keys, first + count) : keys};
  }

  // The scaled and masked scores of `count` keys from `first`. `spare` is overwritten.
  void score(const Sheet& scores, const Sheet& asked, const Sheet& spare, const Block& b,
             int64_t first, int64_t count) const {
    multiply(scores.tile(), matrix(k, b.head, first), asked.tile(), count, b.lanes, depth, false);
    const bool by_bool = mask && is_bool(), by_sum = mask && !by_bool;
    if (mask) {
      const Tile from = from_row(transposed(matrix(*mask, b.head, b.first)), first);
      const int item = itemsize(mask->dtype);
      loops->move(item)({spare.tile().data, kQueries * kItem, item}, from, count, b.count);
    }
    const T factor = scale;
    const V hidden = splat<V>(-kInfinity<V>);
    for (int64_t i = 0; i < count; ++i) {
      T* row = scores.row(i);
      const T* given = spare.row(i);
      const int64_t unseen = causal ? first + i - b.first : 0;  // by so many of the queries
      for (int64_t j = 0, lanes = b.lanes; j < lanes; j += kLanes<T>) {
        V s = load<V>(row + j) * factor;
        if (by_sum) s = load<V>(given + j) == hidden ? hidden : s + load<V>(given + j);
        if (by_bool) {
          const auto bytes =
              load<Vector<int8_t, kLanes<T>>>(reinterpret_cast<const char*>(given) + j);
          s = __builtin_convertvector(bytes, Bits<V>) != 0 ? s : hidden;
        }
        if (j < unseen) s = lane_numbers<T>() < T(unseen - j) ? hidden : s;
        store(row + j, s);
      }
    }
  }

  // Scores are taken from their peak, or from zero while a query has seen no key.
  static V origin(V peak) { return peak == -kInfinity<V> ? V{} : peak; }

  // Turns scores into powers, and brings the running peaks, totals and sums up to date.
  void absorb(const Sheet& scores, int64_t count, int64_t lanes, const Sheet& state,
              const Sheet& sums, bool first) const {
    for (int64_t j = 0; j < lanes; j += kLanes<T>) {
      T *column = scores.row(0) + j, *peaks = state.row(0) + j, *totals = state.row(1) + j;
      const V before = first ? splat<V>(-kInfinity<V>) : load<V>(peaks);
      V peak = before, total{};
      for (int64_t i = 0; i < count; ++i) peak = kLarger(peak, load<V>(column + i * kQueries));
      const V zero = origin(peak), shrink = M::exp(before - zero);
      for (int64_t i = 0; i < count; ++i) {
        const V power = M::exp(load<V>(column + i * kQueries) - zero);
        store(column + i * kQueries, power);
        total += power;
      }
      store(peaks, peak);
      store(totals, first ? total : fma(load<V>(totals), shrink, total));
      if (!first) rescale(sums.row(0) + j, width, shrink);
    }
  }

  static void rescale(T* column, int64_t rows, V factor) {
    for (; rows--; column += kQueries) store(column, factor == 0 ? V{} : load<V>(column) * factor);
  }

  // `row_stats` has each query's origin, and the reciprocal of its total.
  static void forward(const FusedCall& call) {
    const Attention a(call);
    const Tensor& y = *call.array("y");
    a.require(y, a.queries, a.width);
    T* row_stats = output<T>(call, "row_stats", 2 * a.heads * a.queries);
    const int64_t work = kQueries * a.keys * (a.depth + a.width + 32) / 32;
    const int64_t jobs = a.heads * a.blocks, rows = std::min(kKeys, a.keys);
    const int64_t grain = std::max(ceil_div(kTaskItems, work), jobs / (16 * thread_count()));
    parallel_ranges(jobs, grain, [&](int64_t begin, int64_t end) {
      const Sheet asked(a.depth), sums(a.width), scores(rows), spare(a.mask ? rows : 0), state(2);
      for (int64_t job = begin; job < end; ++job) {
        const Block b = a.block(job / a.blocks, job % a.blocks);
        a.move(asked.tile(), transposed(matrix(a.q, b.head, b.first)), a.depth, b.count);
        for (const bool careful : {false, true}) {
          for (int64_t first = 0; first < b.keys; first += kKeys) {
            const int64_t count = std::min(kKeys, b.keys - first);
            a.score(scores, asked, spare, b, first, count);
            a.absorb(scores, count, b.lanes, state, sums, first == 0);
            a.mix_right(careful, sums.tile(), transposed(matrix(a.v, b.head, first)), scores.tile(),
                        a.width, b.lanes, count, first > 0);
          }
          if (all_finite(sums.tile(), a.width, b.count)) break;
        }
        T* noted = row_stats + 2 * b.head * a.queries + b.first;
        each_vector<T>(0, b.count, [&](auto at) {
          const V total = at(state.row(1)), factor = total == 0 ? V{} : 1 / total;
          at.put(noted, origin(at(state.row(0))));
          at.put(noted + a.queries, factor);
          rescale(sums.row(0) + at.first, a.width, factor);
        });
        a.move(matrix(y, b.head, b.first), transposed(sums.tile()), b.count, a.width);
      }
    });
  }

  // A query whose factor in `row_stats` is zero is left out.
  static void backward(const FusedCall& call) {
    const Attention a(call);
    const Tensor &y = *call.array("y"), &g = *call.array("g");
    a.require(y, a.queries, a.width), a.require(g, a.queries, a.width);
    const T* row_stats = input<T>(call, "row_stats", 2 * a.heads * a.queries);
    T* dq = output<T>(call, "dq", a.q.size());
    const int64_t parts = std::min(a.blocks, ceil_div(kBackwardTasks, a.heads));
    const Parts<T> dk(output<T>(call, "dk", a.k.size()), a.k.size(), parts);
    const Parts<T> dv(output<T>(call, "dv", a.v.size()), a.v.size(), parts);
    const int64_t work = a.queries / parts * a.keys * (a.depth + a.width + 32) / 16;
    const int64_t jobs = a.heads * parts, rows = std::min(kKeys, a.keys);
    const int64_t grain = std::max(ceil_div(kTaskItems, work), jobs / (16 * thread_count()));
    parallel_ranges(jobs, grain, [&](int64_t begin, int64_t end) {
      const Sheet asked(a.depth), pulled(a.width), answer(a.width), sums(a.depth), level(1);
      const Sheet scores(rows), slopes(rows), q_memory(a.depth), g_memory(a.width);
      const Tile q_rows = dense(q_memory.data(), a.depth), g_rows = dense(g_memory.data(), a.width);
      // Gives whether the results are finite.
      const auto run = [&](int64_t head, int64_t part, bool careful) {
        const Tile by_k = dense(dk[part] + head * a.keys * a.depth, a.depth);
        const Tile by_v = dense(dv[part] + head * a.keys * a.width, a.width);
        if (careful) {
          std::fill_n(items(by_k, 0), a.keys * a.depth, T(0));
          std::fill_n(items(by_v, 0), a.keys * a.width, T(0));
        }
        bool finite = true;
        for (int64_t number = part; number < a.blocks; number += parts) {
          const Block b = a.block(head, number);
          const T* noted = row_stats + 2 * head * a.queries + b.first;
          a.move(q_rows, matrix(a.q, head, b.first), b.count, a.depth);
          a.move(g_rows, matrix(g, head, b.first), b.count, a.width);
          a.move(asked.tile(), transposed(q_rows), a.depth, b.count);
          a.move(pulled.tile(), transposed(g_rows), a.width, b.count);
          a.move(answer.tile(), transposed(matrix(y, head, b.first)), a.width, b.count);
          // The mean of a query's slopes under its weights is the inner product of g and y.
          for (int64_t j = 0; j < b.lanes; j += kLanes<T>) {
            V sum{};
            for (int64_t i = 0; i < a.width; ++i) {
              sum = fma(load<V>(pulled.row(i) + j), load<V>(answer.row(i) + j), sum);
            }
            store(level.row(0) + j, sum);
          }
          for (int64_t first = 0; first < b.keys; first += kKeys) {
            const int64_t count = std::min(kKeys, b.keys - first);
            a.score(scores, asked, slopes, b, first, count);
            a.multiply(slopes.tile(), matrix(a.v, head, first), pulled.tile(), count, b.lanes,
                       a.width, false);
            each_vector<T>(0, b.count, [&, scale = a.scale](auto at) {
              const V zero = at(noted), factor = at(noted + a.queries), mean = at(level.row(0));
              T *weights = scores.row(0) + at.first, *slope = slopes.row(0) + at.first;
              for (int64_t i = 0; i < count * kQueries; i += kQueries) {
                const V score = load<V>(weights + i);
                V weight = M::exp(score - zero) * factor;
                V change = weight * scale * (load<V>(slope + i) - mean);
                if (careful) {
                  weight = score == -kInfinity<V> || factor == 0 ? V{} : weight;
                  change = weight == 0 ? V{} : change;
                }
                store(weights + i, weight);
                store(slope + i, change);
              }
            });
            a.mix_left(careful, from_row(by_v, first), scores.tile(), g_rows, count, a.width,
                       b.count);
            a.mix_left(careful, from_row(by_k, first), slopes.tile(), q_rows, count, a.depth,
                       b.count);
            a.mix_right(careful, sums.tile(), transposed(matrix(a.k, head, first)), slopes.tile(),
                        a.depth, b.lanes, count, first > 0);
          }
          a.move(dense(dq + (head * a.queries + b.first) * a.depth, a.depth),
                 transposed(sums.tile()), b.count, a.depth);
          finite = finite && all_finite(sums.tile(), a.depth, b.count);
        }
        return finite && all_finite(by_k, a.keys, a.depth) && all_finite(by_v, a.keys, a.width);
      };
      for (int64_t job = begin; job < end; ++job) {
        if (!run(job / parts, job % parts, false)) run(job / parts, job % parts, true);
      }
    });
    dk.add_up(), dv.add_up();
  }

  static constexpr NamedKernel kKernels[] = {
      {"attention", forward},
      {"attention_backward", backward},
  };
};

}  // namespace

KernelList attention_kernels(DType dtype) { return kernels_of<Attention>(dtype); }

}  // namespace xt::cpu::XT_ISA
