// The register tiles of the matrix product.
#include "_cpu/matmul.h"

#include <array>
#include <type_traits>
#include <utility>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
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

constexpr int kPrefetchBytes = 512;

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

template <int Vectors>
[[gnu::always_inline]] inline void prefetch(const char* from) {
  for (int at = 0; at < Vectors * kVectorBytes; at += 64) __builtin_prefetch(from + at);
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
template <class T, int Rows, int Vectors, bool Ragged>
[[gnu::flatten]] void outer_tiles(const Product& p, const Region& region) {
  using V = Lanes<T>;
  const FirstLanes<T> edge(Ragged ? region.n - (Vectors - 1) * kLanes<T> : 1);
  const auto read = [&](const char* row, int v) {
    row += v * kVectorBytes;
    return Ragged && v == Vectors - 1 ? edge.read(row) : load<V>(row);
  };
  const auto write = [&](char* row, int v, V value) {
    row += v * kVectorBytes;
    Ragged&& v == Vectors - 1 ? edge.write(row, value) : store(row, value);
  };
  const int64_t a_row = p.a.row_stride, a_step = p.a.column_stride;
  const int64_t b_step = p.b.row_stride, out_row = p.out.row_stride;
  const int64_t panels = Ragged ? 1 : region.n / kPanelWidth<T>;
  // Dense rows of `a` are too short for the processor to prefetch, so each tile fetches the next.
  const int64_t next_step = a_row == p.k * a_step ? Rows * a_step : 0;
  for (int64_t i = region.i; i < region.i + region.m; i += Rows) {
    for (int64_t count = 0; count < panels; ++count) {
      const int64_t panel = uint64_t(region.j) / kPanelWidth<T> + count;
      const char* a = p.a.data + i * a_row;
      const char* b = p.b.data + panel * p.panel_stride;
      char* out = p.out.data + i * out_row + panel * kOuterVectors<T> * kVectorBytes;
      if (!Ragged && p.k >= 64) {
        for (int r = 0; r < Rows; ++r) prefetch<Vectors>(out + r * out_row);
      }
      V sums[Rows][Vectors];
      unroll<Rows>([&](int r) { unroll<Vectors>([&](int v) { sums[r][v] = V{}; }); });
      const char* next = a + Rows * a_row;
      int64_t left = p.k;
      do {
        if (Rows > 2 && !Ragged) prefetch<Vectors>(b + kPrefetchBytes);
        if (Rows > 2 && Vectors > 1) __builtin_prefetch(next), next += next_step;
        V row[Vectors];
        unroll<Vectors>([&](int v) { row[v] = read(b, v); });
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
          if (add || std::is_same_v<T, bool>) sum = plus<T>(sum, add ? read(out, v) : V{});
          write(out, v, sum);
        });
        out += out_row;
      });
    }
  }
}

// Indexed by rows - 1 and then by the vectors of a ragged tile, with the full tile at 0.
template <class T>
constexpr auto kOuterTiles = []<int... I>(std::integer_sequence<int, I...>) {
  constexpr int kFull = kOuterVectors<T>, kKinds = kFull + 1;
  return std::array<Tiles, sizeof...(I)>{outer_tiles < T, I / kKinds + 1,
                                         I % kKinds ? I % kKinds : kFull, I % kKinds != 0 > ...};
}(std::make_integer_sequence<int, kOuterRows<T>*(kOuterVectors<T> + 1)>());

template <class T>
[[gnu::flatten]] void outer(const Product& p) {
  split_edges<kOuterRows<T>, kPanelWidth<T>>(p, [&](const Region& region) {
    const int rows = region.m < kOuterRows<T> ? region.m : kOuterRows<T>;
    const int ragged = region.n < kPanelWidth<T> ? (region.n + kLanes<T> - 1) / kLanes<T> : 0;
    kOuterTiles<T>[(rows - 1) * (kOuterVectors<T> + 1) + ragged](p, region);
  });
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
template <class T, int Rows, int Columns>
[[gnu::flatten]] void inner_tiles(const Product& p, const Region& region) {
  using V = Lanes<T>;
  // A lone product runs several sums at once, to hide the latency of each.
  constexpr int kChains = Rows * Columns == 1 ? 4 : 1;
  const int64_t a_row = p.a.row_stride, b_column = p.b.column_stride;
  const int64_t whole = p.k / kLanes<T> * kVectorBytes, rest = p.k % kLanes<T>;
  const FirstLanes<T> edge(rest);
  for (int64_t i = region.i; i < region.i + region.m; i += Rows) {
    for (int64_t j = region.j; j < region.j + region.n; j += Columns) {
      const char* a = p.a.data + i * a_row;
      const char* b = p.b.data + j * b_column;
      V sums[kChains * Rows * Columns];
      unroll<kChains * Rows * Columns>([&](int s) { sums[s] = V{}; });
      const auto step = [&](V* sum, int64_t at, auto read) {
        V columns[Columns];
        unroll<Columns>([&](int c) { columns[c] = read(b + c * b_column + at); });
        unroll<Rows>([&](int r) {
          const V row = read(a + r * a_row + at);
          unroll<Columns>([&](int c) { *sum = multiply_add<T>(row, columns[c], *sum), ++sum; });
        });
      };
      const auto read = [](const char* from) { return load<V>(from); };
      int64_t at = 0;
      if constexpr (kChains > 1) {
        for (; at + kChains * kVectorBytes <= whole; at += kChains * kVectorBytes) {
          unroll<kChains>([&](int s) { step(sums + s, at + s * kVectorBytes, read); });
        }
        sums[0] = plus<T>(plus<T>(sums[0], sums[1]), plus<T>(sums[2], sums[3]));
      }
      for (; at < whole; at += kVectorBytes) step(sums, at, read);
      if (rest) step(sums, at, [&](const char* from) { return edge.read(from); });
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
template <class T>
constexpr auto kInnerTiles = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<Tiles, 2 * sizeof...(I)>{inner_tiles<T, 1, I + 1>...,
                                             inner_tiles<T, kInnerRows, I + 1>...};
}(std::make_integer_sequence<int, kInnerColumns<T>>());

template <class T>
[[gnu::flatten]] void inner(const Product& p) {
  split_edges<kInnerRows, kInnerColumns<T>>(p, [&](const Region& region) {
    const int columns = region.n < kInnerColumns<T> ? region.n : kInnerColumns<T>;
    kInnerTiles<T>[(region.m < kInnerRows ? 0 : kInnerColumns<T>)+columns - 1](p, region);
  });
}

// Gathers each K by N matrix `b` into registers, and passes the rows of `a` over it. Narrow
// integers are widened, and the store narrows them again.
template <class T, int K, int N>
[[gnu::flatten]] void tiny_products(const Product& p, const BatchAxis& axis) {
  using Wide = decltype(T{} * 1u);
  using V = Vector<Wide, N == 3 ? 4 : N>;
  const Tile out = p.out, a = p.a, b = p.b;
  const BatchAxis batch = axis;  // copies, which no store can be taken to change
  const int64_t m = p.m;
  for (int64_t index = 0; index < batch.extent; ++index) {
    const char* from = b.data + index * batch.b_stride;
    V rows[K];
    unroll<K>([&](int l) {
      rows[l] = [&]<int... J>(std::integer_sequence<int, J...>) {
        return V{load<T>(from + l * b.row_stride + J * b.column_stride)...};
      }(std::make_integer_sequence<int, N>());
    });
    const char* row = a.data + index * batch.a_stride;
    char* to = out.data + index * batch.out_stride;
    for (int64_t left = m; left--; row += a.row_stride, to += out.row_stride) {
      V sum{};
      unroll<K>([&](int l) { sum += Wide{load<T>(row + l * a.column_stride)} * rows[l]; });
      unroll<N>([&](int j) { store<T>(to + j * sizeof(T), sum[j]); });
    }
  }
}

template <class T>
void tiny(const Product& p, const BatchAxis& batch) {
  static constexpr auto kBySize = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{tiny_products<T, I / kTinySide + 1, I % kTinySide + 1>...};
  }(std::make_integer_sequence<int, kTinySide * kTinySide>());
  kBySize[(p.k - 1) * kTinySide + p.n - 1](p, batch);
}

template <class T>
void pairs(const Product& p) {
  if constexpr (std::is_floating_point_v<T>) {
    using V = Vector<T>;
    const auto swapped = []<size_t... I>(V x, std::index_sequence<I...>) { return V{x[I ^ 1]...}; };
    V straight[2] = {}, crossed[2] = {};
    const auto step = [&](int k, V a, V b) {
      straight[k] += a * b;
      crossed[k] += a * swapped(b, std::make_index_sequence<kLanes<T>>());
    };
    const char *a = p.a.data, *b = p.b.data;
    int64_t left = 2 * p.k * sizeof(T);
    for (; left >= 2 * kVectorBytes; left -= 2 * kVectorBytes) {
      for (int k = 0; k < 2; ++k, a += sizeof(V), b += sizeof(V)) step(k, load<V>(a), load<V>(b));
    }
    T sums[2][2] = {};
    for (; left; left -= 2 * sizeof(T), a += 2 * sizeof(T), b += 2 * sizeof(T)) {
      for (int i = 0; i < 4; ++i)
        sums[i / 2][i % 2] += load<T>(a + i / 2 * sizeof(T)) * load<T>(b + i % 2 * sizeof(T));
    }
    straight[0] += straight[1], crossed[0] += crossed[1];
    for (int i = 0; i < kLanes<T>; ++i) {
      sums[i % 2][i % 2] += straight[0][i];
      sums[i % 2][1 - i % 2] += crossed[0][i];
    }
    for (int i = 0; i < 4; ++i) {
      char* to = p.out.data + i / 2 * p.out.row_stride + i % 2 * p.out.column_stride;
      store<T>(to, p.add ? load<T>(to) + sums[i / 2][i % 2] : sums[i / 2][i % 2]);
    }
  }
}

template <class T>
constexpr T kOne = 1;

template <class T>
constexpr MatmulLoops kLoops{
    outer<T>,  inner<T>,       tiny<T>, std::is_floating_point_v<T> ? pairs<T> : nullptr,
    kLanes<T>, kPanelWidth<T>, &kOne<T>};

}  // namespace

const MatmulLoops* matmul_loops(DType dtype) {
  if (dtype == DType::float32) return &kLoops<float>;
  if (dtype == DType::float64) return &kLoops<double>;
  if (dtype == DType::boolean) return &kLoops<bool>;
  switch (itemsize(dtype)) {
    case 1:
      return &kLoops<uint8_t>;
    case 2:
      return &kLoops<uint16_t>;
    case 4:
      return &kLoops<uint32_t>;
    default:
      return &kLoops<uint64_t>;
  }
}

}  // namespace xt::cpu::XT_ISA
