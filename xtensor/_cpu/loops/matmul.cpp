// The loops of the matrix product, for operands that have the dtype of the result.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/matmul_tiles.h"

namespace xt::cpu::XT_ISA {
namespace {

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
    outer<T>,  inner<T>,       tiny<T>,  std::is_floating_point_v<T> ? pairs<T> : nullptr,
    kLanes<T>, kPanelWidth<T>, &kOne<T>, std::is_same_v<T, float> ? widening_loops : nullptr};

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
