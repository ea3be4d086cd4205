// The register tiles of the matrix product.
//
// Sums are of type T. The large operand of a tile is `Stored` as T, or as a narrower type that is
// widened in registers.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "_cpu/loops/matmul_vectors.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {

const WideningLoops* widening_loops(DType stored);

namespace {

// Tuned tiles are as large as the registers allow.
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
constexpr int kLongRowBytes = 8192;      // longer rows the processor follows by itself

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
  // A narrow `b` is not packed, but comes from memory. So the rows that the next call will take
  // are fetched meanwhile, in the order of their addresses, which is twice as fast as any other.
  constexpr bool kStreams = sizeof(Stored) < sizeof(T);
  constexpr int kStepBytes = Vectors * Reader<T, Stored>::kBytes;
  const char* later_row = p.b.data + p.k * b_step;
  int64_t later = 0;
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
        if (kStreams && !Ragged && i == 0) {
          prefetch<kStepBytes>(later_row + later * kStepBytes);
          if (++later == panels) later = 0, later_row += b_step;
        }
        if (!kStreams && Rows > 2 && !Ragged) prefetch<kStepBytes>(b + kPrefetchBytes);
        if (Rows > 2 && Vectors > 1) __builtin_prefetch(next), next += next_step;
        V row[Vectors];
        unroll<Vectors>([&](int v) { row[v] = read(of_b, b, v); });
        unroll<Rows>([&](int r) {
          unroll<Vectors>([&](int v) {
            sums[r][v] = add_products<T, Stored>(a + r * a_row, row[v], sums[r][v]);
          });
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
//
// The processor does not foresee several rows that are read side by side. So a tile that `Fetches`
// asks for as many later bytes of a dense `a` as it reads, in the order of their addresses.
template <class T, int Rows, int Columns, class Stored, bool Fetches = false>
[[gnu::flatten]] void inner_tiles(const Product& p, const Region& region) {
  using V = Lanes<T>;
  // A lone product runs several sums at once, to hide the latency of each.
  constexpr int kChains = Rows * Columns == 1 ? 4 : 1;
  constexpr int kRead = Reader<T, Stored>::kBytes;
  const int64_t a_row = p.a.row_stride, b_column = p.b.column_stride;
  const int64_t rest = p.k % kLanes<T>, whole = p.k - rest;
  const Reader<T, Stored> of_a(rest);
  const Reader<T, T> of_b(rest);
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
      for (; at < whole; at += kLanes<T>) {
        if (Fetches) prefetch<Rows * kRead>(a + ahead + Rows * at * sizeof(Stored));
        step(sums, at, read);
      }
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

// Indexed by columns - 1, for single rows, then for kInnerRows, and then for those that fetch.
template <class T, class Stored>
constexpr auto kInnerTiles = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<Tiles, 3 * sizeof...(I)>{
      inner_tiles<T, 1, I + 1, Stored>..., inner_tiles<T, kInnerRows, I + 1, Stored>...,
      inner_tiles<T, kInnerRows, I + 1, Stored, kTuned<T>>...};
}(std::make_integer_sequence<int, kInnerColumns<T>>());

template <class T, class Stored = T>
[[gnu::flatten]] void inner(const Product& p) {
  const bool fetches = p.a.row_stride == p.k * int64_t{sizeof(Stored)} && p.k > kLanes<T> &&
                       p.a.row_stride <= kLongRowBytes;
  split_edges<kInnerRows, kInnerColumns<T>>(p, [&](const Region& region) {
    const int columns = region.n < kInnerColumns<T> ? region.n : kInnerColumns<T>;
    const int kind = region.m < kInnerRows ? 0 : 1 + fetches;
    kInnerTiles<T, Stored>[kind * kInnerColumns<T> + columns - 1](p, region);
  });
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
