// Attention of half types on tensor cores, whose scores never leave the registers (Dao, 2023).
//
// Each warp owns 16 rows, and the block streams the rows of the other side through shared memory.
// The forward pass and the gradient of the queries own queries. The gradients of keys and values
// own keys, so no sum is shared between blocks.
#pragma once

#include "fused/attention_mask.cuh"
#include "tensor_cores.cuh"

namespace xt::cuda {
namespace {

// What the pass over the queries learns of each, for the pass over the keys.
struct alignas(16) QueryNote {
  float base, factor;  // a weight is exp(score - base) * factor
  float mean;          // of the weights' gradients
  float padding;       // so that all bytes that are copied have been written
};

// Rows are padded with zeros to `Width` items. A warp works on `Step` streamed rows at a time.
// A backward pass `Selects` if some queries are left out of it.
template <class T, int Width, int Step, class Mask, bool Causal, bool Selects, class Heads>
struct FlashAttention {
  enum Array { kQ, kK, kV, kY, kG, kDq, kDk, kDv, kMask, kArrays };

  char* data[kArrays];
  i64 row_step[kArrays];
  QueryNote* notes;  // (heads, queries)
  double scale;
  i64 queries, keys;
  i64 depth, width;  // of queries and keys, and of values
  i64 mask_step;
  i64 count, band;  // of the heads: in all, and those whose blocks take turns
  Heads heads;
  const bool* live;  // (heads, queries), if it selects

  static constexpr bool kMasked = !is_same<Mask, NoMask>;
  static constexpr int kOwned = 16 * (kThreads / kWarp), kStreamed = Width <= 64 ? 64 : 32;
  static constexpr float kLog2E = 1.442695041f;

  using Tile = T[kStreamed][Width + 8];  // the gap puts eight rows in different banks
  using Owned = Fragment[Width / 16];
  using Scores = Accumulator[Step / 8];
  using Sums = Accumulator[Width / 8];

  struct Task {
    unsigned head;
    int first;  // of the block's rows
  };

  // Causal tasks differ in length, so within a band of heads the longest come first.
  Task task(int rows, bool last_first) const {
    const unsigned tiles = (rows + kOwned - 1) / kOwned, together = unsigned(band) * tiles;
    const unsigned start = blockIdx.x / together * unsigned(band), turn = blockIdx.x % together;
    const unsigned members = smaller<unsigned>(band, count - start), tile = turn / members;
    return {start + turn % members, int(last_first ? tiles - 1 - tile : tile) * kOwned};
  }

  char* matrix(Array x, unsigned head) const { return data[x] + heads.at(head).offset[x]; }
  int rows_of(Array x) const { return x == kK || x == kV || x == kDk || x == kDv ? keys : queries; }
  int columns_of(Array x) const {
    return x == kV || x == kY || x == kG || x == kDv ? width : depth;
  }

  // Where item `i` of this lane's accumulator number `n` lies.
  static int own_row(int i) {
    return threadIdx.x / kWarp * 16 + threadIdx.x % kWarp / 4 + i / 2 * 8;
  }
  static int own_column(int n, int i) { return 8 * n + threadIdx.x % 4 * 2 + i % 2; }

  template <int N>
  static void each(Accumulator (&x)[N], auto f) {
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) f(x[i / 4][i % 4], i / 4, i % 4);
  }

  // Over the four lanes that share a row.
  static float across(float x, auto combine) {
    x = combine(x, shuffle(x, (threadIdx.x ^ 1) % kWarp));
    return combine(x, shuffle(x, (threadIdx.x ^ 2) % kWarp));
  }
  static float sum_across(float x) {
    return across(x, [](float a, float b) { return a + b; });
  }

  void read(Owned& to, Array x, const Task& task) const {
    const char* from = matrix(x, task.head);
#pragma unroll
    for (int i = 0; i < Width / 4; ++i) {
      const int row = task.first + own_row(i % 2 * 2), column = own_column(i / 2, 0);
      const bool inside = row < rows_of(x) && column < columns_of(x);
      to[i / 4].words[i % 4] = inside ? load<unsigned>(from + row * row_step[x] + 2 * column) : 0;
    }
  }

  void write(Array x, const Task& task, const Sums& sums) const {
    char* to = matrix(x, task.head);
#pragma unroll
    for (int i = 0; i < Width / 2; i += 2) {
      const int row = task.first + own_row(i % 4), column = own_column(i / 4, 0);
      const unsigned pair = narrow_pair<T>(sums[i / 4][i % 4], sums[i / 4][i % 4 + 1]);
      if (row < rows_of(x) && column < columns_of(x)) {
        store(to + row * row_step[x] + 2 * column, pair);
      }
    }
  }

  void start_tile(Tile& tile, Array x, const char* from, int first) const {
    constexpr int kPacks = Width / 8, kAll = kStreamed * kPacks;
#pragma unroll
    for (int j = 0; j < kAll; j += kThreads) {
      const unsigned pack = j + threadIdx.x, row = pack / kPacks, column = pack % kPacks * 8;
      if (j + kThreads > kAll && pack >= kAll) break;
      const bool inside = first + row < rows_of(x) && column < columns_of(x);
      const i64 offset = inside ? (first + row) * row_step[x] + 2 * column : 0;
      start_copy(&tile[row][column], from + offset, inside);
    }
  }

  // All sweeps of a kernel share these.
  template <bool Noted>
  static auto& shared_stages() {
    struct alignas(16) Stage {
      Tile a, b;
      QueryNote notes[Noted ? kStreamed : 1];
    };
    __shared__ Stage stages[2];
    return stages;
  }

  // Calls `f(a's rows, b's rows, their notes, the first's number)` on each step from `begin` to
  // `end`, while the next tile is on its way. The whole block must call this.
  template <Array A, Array B>
  void stream(unsigned head, int begin, int end, auto f) const {
    auto& stages = shared_stages<A == kQ>();
    const char *a = matrix(A, head), *b = matrix(B, head);
    const auto start = [&](auto& stage, int first) {
      if (first >= end) return;
      start_tile(stage.a, A, a, first), start_tile(stage.b, B, b, first);
      if (A != kQ || threadIdx.x >= kStreamed) return;
      const i64 query = smaller<int>(first + threadIdx.x, end - 1);
      start_copy(stage.notes + threadIdx.x, notes + head * queries + query, true);
    };
    __syncthreads();  // an earlier call may still be reading
    start(stages[0], begin);
#pragma unroll 1
    for (int first = begin, turn = 0; first < end; first += kStreamed, turn ^= 1) {
      group_copies(), finish_groups<0>();
      __syncthreads();
      start(stages[turn ^ 1], first + kStreamed);
      const auto& stage = stages[turn];
#pragma unroll 1
      for (int i = 0; i < kStreamed && first + i < end; i += Step) {
        f(stage.a + i, stage.b + i, stage.notes + (A == kQ ? i : 0), first + i);
      }
    }
  }

  // `to = own @ rows.T`
  static void match(Scores& to, const Owned& own, const T (*rows)[Width + 8]) {
    const int lane = threadIdx.x % kWarp;
    each(to, [](float& x, int, int) { x = 0; });
#pragma unroll
    for (int k = 0; k < Width / 16; ++k) {
#pragma unroll
      for (int n = 0; n < Step / 16; ++n) {
        const auto [b] = load_matrices<false>(&rows[16 * n + lane % 16][16 * k + lane / 16 * 8]);
        multiply_add<T>(to[2 * n], own[k], b[0], b[2]);
        multiply_add<T>(to[2 * n + 1], own[k], b[1], b[3]);
      }
    }
  }

  // `sums += weights @ rows`. A `careful` product leaves out the terms of weight zero, of which a
  // tensor core makes NaN if the other factor is not finite.
  static void mix(Sums& sums, Scores& weights, const T (*rows)[Width + 8], bool careful) {
    const int lane = threadIdx.x % kWarp;
    if (careful) return mix_carefully(sums, weights, rows);
#pragma unroll
    for (int k = 0; k < Step / 16; ++k) {
      Fragment a;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* pair = weights[2 * k + i / 2] + i % 2 * 2;
        a.words[i] = narrow_pair<T>(pair[0], pair[1]);
      }
#pragma unroll
      for (int n = 0; n < Width / 16; ++n) {
        const auto [b] = load_matrices<true>(&rows[16 * k + lane % 16][16 * n + lane / 16 * 8]);
        multiply_add<T>(sums[2 * n], a, b[0], b[1]);
        multiply_add<T>(sums[2 * n + 1], a, b[2], b[3]);
      }
    }
  }

  static void mix_carefully(Sums& sums, Scores& weights, const T (*rows)[Width + 8]) {
#pragma unroll 1
    for (int k = 0; k < Step; ++k) {
      float held[2] = {};
      each(weights, [&](float x, int n, int i) {
        if (n == k / 8 && i % 2 == k % 2) held[i / 2] = x;
      });
      for (float& x : held) x = shuffle(x, (threadIdx.x & 28) + k % 8 / 2);
      each(sums, [&](float& sum, int n, int i) {
        if (held[i / 2] != 0) sum += held[i / 2] * widen(rows[k][own_column(n, i)]);
      });
    }
  }

  // Whether a first attempt has met something that is not finite. The whole block must call this.
  template <class... All>
  static bool needs_care(bool careful, All&... sums) {
    if (careful) return false;
    float probe = 0;
    (each(sums, [&](float x, int, int) { probe = fma(x, 0.f, probe); }), ...);
    return __syncthreads_or(probe != 0);
  }

  // Turns products into scores, with -inf for the pairs that are hidden or past the end.
  template <bool OwnsKeys>
  void score(Scores& x, const char* mask, int own, int streamed) const {
    each(x, [&](float& value, int, int) { value *= float(scale); });
    const int warp = own + threadIdx.x / kWarp * 16, end = OwnsKeys ? queries : keys;
    const bool diagonal = Causal && (OwnsKeys ? warp + 15 > streamed : streamed + Step - 1 > warp);
    if (!kMasked && !diagonal && streamed + Step <= end) return;
    each(x, [&](float& value, int n, int i) {
      const int row = own + own_row(i), column = streamed + own_column(n, i);
      const int query = OwnsKeys ? column : row, key = OwnsKeys ? row : column;
      bool seen = column < end && (!Causal || key <= query);
      if constexpr (kMasked) {
        const i64 offset = smaller<int>(query, queries - 1) * row_step[kMask] +
                           smaller<int>(key, keys - 1) * mask_step;
        apply_mask<Mask>(value, seen, mask + offset);
      }
      value = seen ? value : -kInf;
    });
  }

  static float power(float x, float base) { return quick_exp2((x - base) * kLog2E); }

  // The softmax of this lane's two rows so far. The totals are its own share.
  struct Running {
    float peaks[2] = {-kInf, -kInf}, totals[2] = {};
    float lower[2];  // the factors by which the last step has lowered earlier powers

    float base(int r) const { return peaks[r] == -kInf ? 0 : peaks[r]; }

    // Turns scores into their powers.
    void take(Scores& p) {
      const float before[2] = {peaks[0], peaks[1]};
      each(p, [&](float x, int, int i) { peaks[i / 2] = fmax(peaks[i / 2], x); });
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        peaks[r] = across(peaks[r], [](float a, float b) { return fmax(a, b); });
        totals[r] *= lower[r] = power(before[r], base(r));
      }
      each(p, [&](float& x, int, int i) { totals[i / 2] += x = power(x, base(i / 2)); });
    }

    // A query that may see no key gets weights of zero.
    float factor(int r) const {
      const float total = sum_across(totals[r]);
      return total == 0 ? 0 : 1 / total;
    }
  };

  // Turns a score into its weight, and the weight's gradient into that of the product.
  void differentiate(float& x, float& slope, const QueryNote& note) const {
    x = x == -kInf || (Selects && note.factor == 0) ? 0 : power(x, note.base) * note.factor;
    slope = x == 0 ? 0 : x * (slope - note.mean) * float(scale);
  }

  // Calls `f(scores, keys, values)` on each step that this warp's queries may see.
  void each_score(const Task& own, const Owned& q, auto f) const {
    const int first_query = own.first + threadIdx.x / kWarp * 16;
    const int end = Causal ? smaller<int>(keys, own.first + kOwned) : keys;
    const char* mask = matrix(kMask, own.head);
    stream<kK, kV>(own.head, 0, end, [&](auto k, auto v, auto, int first) {
      if ((Causal && first > first_query + 15) || first_query >= queries) return;
      Scores x;
      match(x, q, k);
      score<false>(x, mask, own.first, first);
      f(x, k, v);
    });
  }

  void attend() const {
    const Task own = task(queries, true);
    Owned q;
    read(q, kQ, own);
    Running softmax;
    Sums y;
    // A second attempt starts from the true peaks, so it finds the same weights to be zero as a
    // plain softmax would.
#pragma unroll 1
    for (bool careful = false;; careful = true) {
      softmax.totals[0] = softmax.totals[1] = 0;
      each(y, [](float& x, int, int) { x = 0; });
      each_score(own, q, [&](Scores& p, auto, auto v) {
        softmax.take(p);
        each(y, [&](float& x, int, int i) { x *= softmax.lower[i / 2]; });
        mix(y, p, v, careful);
      });
      if (!needs_care(careful, y)) break;
    }
    const float factors[2] = {softmax.factor(0), softmax.factor(1)};
    each(y, [&](float& x, int, int i) { x *= factors[i / 2]; });
    write(kY, own, y);
  }

  // The mean could be had from g and y without a sweep. But y is rounded, and a query's gradient
  // would be off by that error times whatever its keys have in common.
  void take_notes(QueryNote (&found)[2], const Task& own, const Owned& q, const Owned& g) const {
    Running softmax;
    float sums[2] = {};
    each_score(own, q, [&](Scores& p, auto, auto v) {
      Scores by_p;
      match(by_p, g, v);
      softmax.take(p);
#pragma unroll
      for (int r = 0; r < 2; ++r) sums[r] = softmax.lower[r] == 0 ? 0 : sums[r] * softmax.lower[r];
      each(p, [&](float x, int n, int i) {
        if (x != 0) sums[i / 2] = fma(x, by_p[n][i], sums[i / 2]);
      });
    });
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const float factor = softmax.factor(r);
      found[r] = {softmax.base(r), factor, sum_across(sums[r]) * factor};
      const int query = own.first + own_row(2 * r);
      if (Selects && query < queries && !live[own.head * queries + query]) found[r].factor = 0;
      if (threadIdx.x % 4 == 0 && query < queries) notes[own.head * queries + query] = found[r];
    }
  }

  void by_query() const {
    const Task own = task(queries, true);
    Owned q, g;
    read(q, kQ, own), read(g, kG, own);
    QueryNote of[2];
    take_notes(of, own, q, g);
    Sums by_q;
#pragma unroll 1
    for (bool careful = false;; careful = true) {
      each(by_q, [](float& x, int, int) { x = 0; });
      each_score(own, q, [&](Scores& p, auto k, auto v) {
        Scores by_p;
        match(by_p, g, v);
        each(p, [&](float& x, int n, int i) { differentiate(x, by_p[n][i], of[i / 2]); });
        mix(by_q, by_p, k, careful);
      });
      if (!needs_care(careful, by_q)) break;
    }
    write(kDq, own, by_q);
  }

  void by_key() const {
    const Task own = task(keys, false);
    const int first_key = own.first + threadIdx.x / kWarp * 16;
    const char* mask = matrix(kMask, own.head);
    Owned k, v;
    read(k, kK, own), read(v, kV, own);
    Sums by_k, by_v;
#pragma unroll 1
    for (bool careful = false;; careful = true) {
      each(by_k, [&](float& x, int n, int i) { x = by_v[n][i] = 0; });
      const auto step = [&](auto q, auto g, const QueryNote* of, int first) {
        if ((Causal && first + Step <= first_key) || first_key >= keys) return;
        Scores p, by_p;
        match(p, k, q), match(by_p, v, g);
        score<true>(p, mask, own.first, first);
        each(p, [&](float& x, int n, int i) {
          differentiate(x, by_p[n][i], QueryNote{of[own_column(n, i)]});
        });
        mix(by_v, p, g, careful), mix(by_k, by_p, q, careful);
      };
      stream<kQ, kG>(own.head, Causal ? own.first : 0, queries, step);
      if (!needs_care(careful, by_k, by_v)) break;
    }
    write(kDk, own, by_k), write(kDv, own, by_v);
  }
};

template <class Flash>
struct Attend : Flash {
  void operator()() const { this->attend(); }
};

template <class Flash>
struct AttendBackToQueries : Flash {
  void operator()() const { this->by_query(); }
};

template <class Flash>
struct AttendBackToKeys : Flash {
  void operator()() const { this->by_key(); }
};

}  // namespace
}  // namespace xt::cuda
