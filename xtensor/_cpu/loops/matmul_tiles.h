// The register tiles of the matrix product.
//
// Sums are of type T. The large operand of a tile is `Stored` as T, or as a narrower type that is
// widened in registers.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "_cpu/loops/widen.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {

const WideningLoops* widening_loops(DType stored);

namespace {

// Bools are multiplied as bytes, in which anything but zero is true.
template <class T>
using Lane = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
template <class T>
using Lanes = Vector<Lane<T>>;

// The tiles are as large as the registers allow. Those of integers are small, to build quickly.
template <class T>
constexpr bool kTuned = std::is_floating_point_v<T>;
template <class T>
constexpr int kOuterRows = kTuned<T> ? 6 : 3;
template <class T>
constexpr int kOuterVectors = !kTuned<T>           ? 1
                              : kVectorBytes == 64 ? 4
                                                   : 2;
template <class T>
constexpr int kPanelWidth = kOuterVectors<T> * kLanes<T>;
constexpr int kInnerRows = 4;
template <class T>
constexpr int kInnerColumns = !kTuned<T>           ? 1
                              : kVectorBytes == 64 ? 4
                                                   : 2;

constexpr int kPrefetchBytes = 512;      // from the cache
constexpr int kStreamAheadBytes = 4096;  // from memory

// Calls `f` with 0, ..., Count - 1. Unrolled in the source, arrays of vectors stay in registers.
template <int Count, class F>
[[gnu::always_inline]] inline void unroll(const F& f) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (f(I), ...);
  }(std::make_integer_sequence<int, Count>());
}

template <class T>
Lanes<T> splat(const char* item) {
  return load<Lane<T>>(item) - Lanes<T>{};  // subtracting zero is free, where adding it is not
}

// Bools come out as 0 or 1.
template <class T, class V>
V plus(V a, V b) {
  if constexpr (std::is_same_v<T, bool>) return V(a | b) != 0 ? V{} + 1 : V{};
  return a + b;
}

template <class T>
Lanes<T> multiply_add(Lanes<T> a, Lanes<T> b, Lanes<T> sum) {
  if constexpr (std::is_same_v<T, bool>) return sum | (a < b ? a : b);
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) return _mm512_fmadd_ps(a, b, sum);
  if constexpr (std::is_same_v<T, double>) return _mm512_fmadd_pd(a, b, sum);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) return _mm256_fmadd_ps(a, b, sum);
  if constexpr (std::is_same_v<T, double>) return _mm256_fmadd_pd(a, b, sum);
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<T, float>) return vfmaq_f32(sum, a, b);
  if constexpr (std::is_same_v<T, double>) return vfmaq_f64(sum, a, b);
#endif
  return a * b + sum;
}

template <int Bytes>
[[gnu::always_inline]] inline void prefetch(const char* from) {
  for (int at = 0; at < Bytes; at += 64) __builtin_prefetch(from + at);
}

// Access to the first `count` lanes of a vector. The others read as zero, and the
// memory under them is not touched.
template <class T>
class FirstLanes {
 public:
  using V = Lanes<T>;

#if defined(__AVX512F__)
  explicit FirstLanes(int count) : mask_(_bzhi_u64(-1, count * sizeof(T))) {}
  V read(const char* from) const { return V(_mm512_maskz_loadu_epi8(mask_, from)); }
  void write(char* to, V v) const { _mm512_mask_storeu_epi8(to, mask_, __m512i(v)); }

 private:
  __mmask64 mask_;
#else
  explicit FirstLanes(int count) : count_(count) {}
  V read(const char* from) const {
#if defined(__AVX2__)
    if constexpr (sizeof(T) >= 4) {
      const auto mask = Vector<int>{0, 4, 8, 12, 16, 20, 24, 28} < count_ * int{sizeof(T)};
      return V(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), __m256i(mask)));
    }
#endif
    if (count_ == kLanes<T>) return load<V>(from);
    V v{};
    each([&](int i) { v[i] = load<Lane<T>>(from + i * sizeof(T)); });
    return v;
  }
  void write(char* to, V v) const {
    if (count_ == kLanes<T>) return store(to, v);
    each([&](int i) { store<Lane<T>>(to + i * sizeof(T), v[i]); });
  }

 private:
  void each(const auto& f) const {
    if constexpr (kTuned<T>) {
      unroll<kLanes<T> - 1>([&](int i) { i < count_ ? f(i) : void(); });
    } else {
      for (int i = 0; i < count_; ++i) f(i);
    }
  }
  int count_;
#endif
};

// Reads a vector of T from items that are `Stored`: a whole one, or its first lanes.
template <class T, class Stored>
struct Reader {
  static constexpr int kBytes = kLanes<T> * sizeof(Stored);
  static Lanes<T> whole(const char* from) { return load_widened<Stored>(from); }
  Lanes<T> first(const char* from) const { return load_first_widened<Stored>(from, count); }
  int count;
};

template <class T>
struct Reader<T, T> {
  static constexpr int kBytes = kVectorBytes;
  explicit Reader(int count) : edge(count) {}
  static Lanes<T> whole(const char* from) { return load<Lanes<T>>(from); }
  Lanes<T> first(const char* from) const { return edge.read(from); }
  FirstLanes<T> edge;
};

// The rows [i, i + m) and the columns [j, j + n) of a product.
struct Region {
  int64_t i, j, m, n;
};

// Calls `f` on the region that whole tiles of Rows by Columns cover, and then on the edges.
template <int Rows, int Columns>
void split_edges(const Product& p, const auto& f) {
  if (p.m <= Rows && p.n <= Columns) return f(Region{0, 0, p.m, p.n});
  const int64_t m = p.m - p.m % Rows, n = p.n - p.n % Columns;
  if (m && n) f(Region{0, 0, m, n});
  if (m < p.m && n) f(Region{m, 0, p.m - m, n});
  if (m && n < p.n) f(Region{0, n, m, p.n - n});
  if (m < p.m && n < p.n) f(Region{m, n, p.m - m, p.n - n});
}

using Tiles = void (*)(const Product&, const Region&);

// Covers a region with tiles of Rows by Vectors. A ragged tile spans the region's width, and its
// last vector may lie partly outside.
template <class T, int Rows, int Vectors, bool Ragged, class Stored = T>
[[gnu::flatten]] void outer_tiles(const Product& p, const Region& region) {
  using V = Lanes<T>;
  const int last_lanes = Ragged ? region.n - (Vectors - 1) * kLanes<T> : 1;
  const Reader<T, Stored> of_b(last_lanes);
  const Reader<T, T> of_out(last_lanes);
  const auto read = [&]<class R>(const R& reader, const char* row, int v) {
    row += v * R::kBytes;
    return Ragged && v == Vectors - 1 ? reader.first(row) : R::whole(row);
  };
  const auto write = [&](char* row, int v, V value) {
    row += v * kVectorBytes;
    Ragged&& v == Vectors - 1 ? of_out.edge.write(row, value) : store(row, value);
  };
  const int64_t a_row = p.a.row_stride, a_step = p.a.column_stride;
  const int64_t b_step = p.b.row_stride, out_row = p.out.row_stride;
  const int64_t panels = Ragged ? 1 : region.n / kPanelWidth<T>;
  // Dense rows of `a` are too short for the processor to prefetch, so each tile fetches the next.
  const int64_t next_step = a_row == p.k * a_step ? Rows * a_step : 0;
  // A narrow `b` is not packed, but comes from memory. The next call will take its next rows.
  constexpr bool kStreams = !std::is_same_v<Stored, T>;
  const int64_t next_rows = p.k * b_step;
  for (int64_t i = region.i; i < region.i + region.m; i += Rows) {
    for (int64_t count = 0; count < panels; ++count) {
      const int64_t panel = uint64_t(region.j) / kPanelWidth<T> + count;
      const char* a = p.a.data + i * a_row;
      const char* b = p.b.data + panel * p.panel_stride;
      char* out = p.out.data + i * out_row + panel * kOuterVectors<T> * kVectorBytes;
      if (!Ragged && p.k >= 64) {
        for (int r = 0; r < Rows; ++r) prefetch<Vectors * kVectorBytes>(out + r * out_row);
      }
      V sums[Rows][Vectors];
      unroll<Rows>([&](int r) { unroll<Vectors>([&](int v) { sums[r][v] = V{}; }); });
      const char* next = a + Rows * a_row;
      int64_t left = p.k;
      do {
        if (kStreams) prefetch<Vectors * of_b.kBytes>(b + next_rows);
        if (!kStreams && Rows > 2 && !Ragged) prefetch<Vectors * of_b.kBytes>(b + kPrefetchBytes);
        if (Rows > 2 && Vectors > 1) __builtin_prefetch(next), next += next_step;
        V row[Vectors];
        unroll<Vectors>([&](int v) { row[v] = read(of_b, b, v); });
        unroll<Rows>([&](int r) {
          const V item = splat<T>(a + r * a_row);
          unroll<Vectors>([&](int v) { sums[r][v] = multiply_add<T>(item, row[v], sums[r][v]); });
        });
        a += a_step;
        b += b_step;
      } while (--left);
      const bool add = p.add;
      unroll<Rows>([&](int r) {
        unroll<Vectors>([&](int v) {
          V sum = sums[r][v];
          if (add || std::is_same_v<T, bool>) sum = plus<T>(sum, add ? read(of_out, out, v) : V{});
          write(out, v, sum);
        });
        out += out_row;
      });
    }
  }
}

// The total of a vector's lanes, by adding halves.
template <class T, class V>
Lane<T> total(V v) {
  constexpr int kCount = sizeof(V) / sizeof(T);
  if constexpr (kCount == 2) {
    return v[0] + v[1];
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      using Half = Vector<Lane<T>, kCount / 2>;
      return total<T>(plus<T>(Half{v[I]...}, Half{v[I + kCount / 2]...}));
    }(std::make_integer_sequence<int, kCount / 2>());
  }
}

// Covers a region with tiles of Rows by Columns inner products.
template <class T, int Rows, int Columns, class Stored>
[[gnu::flatten]] void inner_tiles(const Product& p, const Region& region) {
  using V = Lanes<T>;
  // A lone product runs several sums at once, to hide the latency of each.
  constexpr int kChains = Rows * Columns == 1 ? 4 : 1;
  const int64_t a_row = p.a.row_stride, b_column = p.b.column_stride;
  const int64_t rest = p.k % kLanes<T>, whole = p.k - rest;
  const Reader<T, Stored> of_a(rest);
  const Reader<T, T> of_b(rest);
  // The processor does not foresee several short rows that are read side by side. So where they are
  // dense, a tile fetches as many later bytes as it reads, in the order of their addresses.
  const bool fetches = Rows > 1 && a_row == p.k * int64_t{sizeof(Stored)} && a_row > 64;
  const int64_t ahead = std::max<int64_t>(Rows * a_row, kStreamAheadBytes);
  for (int64_t i = region.i; i < region.i + region.m; i += Rows) {
    for (int64_t j = region.j; j < region.j + region.n; j += Columns) {
      const char* a = p.a.data + i * a_row;
      const char* b = p.b.data + j * b_column;
      V sums[kChains * Rows * Columns];
      unroll<kChains * Rows * Columns>([&](int s) { sums[s] = V{}; });
      const auto step = [&](V* sum, int64_t at, auto read) {
        V columns[Columns];
        unroll<Columns>([&](int c) { columns[c] = read(of_b, b + c * b_column + at * sizeof(T)); });
        unroll<Rows>([&](int r) {
          const V row = read(of_a, a + r * a_row + at * sizeof(Stored));
          unroll<Columns>([&](int c) { *sum = multiply_add<T>(row, columns[c], *sum), ++sum; });
        });
      };
      const auto read = [](const auto& reader, const char* from) { return reader.whole(from); };
      int64_t at = 0;
      if constexpr (kChains > 1) {
        for (; at + kChains * kLanes<T> <= whole; at += kChains * kLanes<T>) {
          unroll<kChains>([&](int s) { step(sums + s, at + s * kLanes<T>, read); });
        }
        sums[0] = plus<T>(plus<T>(sums[0], sums[1]), plus<T>(sums[2], sums[3]));
      }
      for (; fetches && at < whole; at += kLanes<T>) {
        prefetch<Rows * of_a.kBytes>(a + ahead + Rows * at * sizeof(Stored));
        step(sums, at, read);
      }
      for (; at < whole; at += kLanes<T>) step(sums, at, read);
      if (rest)
        step(sums, at, [](const auto& reader, const char* from) { return reader.first(from); });
      const Tile out = p.out;
      const bool add = p.add;
      unroll<Rows * Columns>([&](int s) {
        char* to = out.data + (i + s / Columns) * out.row_stride;
        to += (j + s % Columns) * out.column_stride;
        const Lane<T> sum = total<T>(sums[s]);
        store<T>(to, add ? load<T>(to) + sum : sum);
      });
    }
  }
}

// Indexed by columns - 1, first for single rows and then for kInnerRows.
template <class T, class Stored>
constexpr auto kInnerTiles = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<Tiles, 2 * sizeof...(I)>{inner_tiles<T, 1, I + 1, Stored>...,
                                             inner_tiles<T, kInnerRows, I + 1, Stored>...};
}(std::make_integer_sequence<int, kInnerColumns<T>>());

template <class T, class Stored = T>
[[gnu::flatten]] void inner(const Product& p) {
  split_edges<kInnerRows, kInnerColumns<T>>(p, [&](const Region& region) {
    const int columns = region.n < kInnerColumns<T> ? region.n : kInnerColumns<T>;
    kInnerTiles<T, Stored>[(region.m < kInnerRows ? 0 : kInnerColumns<T>)+columns - 1](p, region);
  });
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
