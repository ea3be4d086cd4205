// Gather, scatter and selection by a mask.
#include "_cpu/index.h"

#include <atomic>
#include <cstdlib>
#include <vector>

#include "_ops/element.h"

namespace xt::cpu {
namespace {

constexpr int64_t kRun = 512;
// Items spread wider than this are likely out of cache, so a run of them is asked for at once.
constexpr int64_t kCachedBytes = 8 << 20;

template <bool Gather>
void copy(char* plain, char* indexed, int64_t nbytes) {
  std::memcpy(Gather ? plain : indexed, Gather ? indexed : plain, nbytes);
}

// One row of a tile that follows a single array of positions.
template <int Size, bool Gather, DType Positions>
[[gnu::flatten]] void copy_row(Tile plain, Tile indexed, Tile from, IndexedAxis axis, int64_t row,
                               int64_t count) {
  axis.dtype = Positions;  // now a constant
  char *near = plain.data + row * plain.row_stride, *far = indexed.data + row * indexed.row_stride;
  const char* positions = from.data + row * from.row_stride;
  if (axis.extent * std::abs(axis.stride) > kCachedBytes) {
    for (int64_t i = 0; i < count; ++i) {
      axis.prefetch(far + i * indexed.column_stride, positions + i * from.column_stride);
    }
  }
  const auto run = [&](int64_t near_step, int64_t far_step, int64_t step) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      copy<Gather>(near + i * near_step,
                   far + i * far_step + axis.displacement(positions + i * step), Size);
    }
  };
  // Constant steps shorten the loop, so that more of its loads are under way at a time.
  if (plain.column_stride == Size && indexed.column_stride == 0 && axis.stride == Size &&
      from.column_stride == itemsize(Positions)) {
    return run(Size, 0, itemsize(Positions));
  }
  run(plain.column_stride, indexed.column_stride, from.column_stride);
}

// Copies one tile between the plain and the indexed side, in row-major order.
template <int Size, bool Gather>
void copy_indexed(const Walk& walk, std::span<const Index> indices, const Pointers& at,
                  int64_t rows, int64_t columns) {
  const Tile plain = walk.tile(at, 0), indexed = walk.tile(at, 1);
  bool whole_rows = true;
  for (size_t k = 0; k < indices.size(); ++k) whole_rows &= walk.stride(0, 2 + k) == 0;

  const auto by_one_array = [&](auto loop) {
    const Tile from = walk.tile(at, 2);
    for (int64_t row = 0; row < rows; ++row) {
      loop(plain, indexed, from, IndexedAxis::of(indices[0]), row, columns);
    }
  };
  if (!whole_rows && indices.size() == 1) {
    const DType dtype = indices[0].positions.dtype;
    if (dtype == DType::int64) return by_one_array(copy_row<Size, Gather, DType::int64>);
    if (dtype == DType::int32) return by_one_array(copy_row<Size, Gather, DType::int32>);
    if (dtype == DType::uint8) return by_one_array(copy_row<Size, Gather, DType::uint8>);
  }

  // One offset for each row if the positions are constant along rows, and else for each item.
  int64_t offsets[kRun];
  const int64_t per_row = whole_rows ? 1 : columns;
  std::fill_n(offsets, rows * per_row, 0);
  for (size_t k = 0; k < indices.size(); ++k) {
    const Tile from = walk.tile(at, 2 + k);
    const IndexedAxis axis = IndexedAxis::of(indices[k]);
    for (int64_t row = 0; row < rows; ++row) {
      const char* position = from.data + row * from.row_stride;
      for (int64_t i = 0; i < per_row; ++i, position += from.column_stride) {
        offsets[row * per_row + i] += axis.displacement(position);
      }
    }
  }

  const bool dense = whole_rows && plain.column_stride == Size && indexed.column_stride == Size;
  for (int64_t row = 0; row < rows; ++row) {
    char *near = plain.data + row * plain.row_stride,
         *far = indexed.data + row * indexed.row_stride;
    const int64_t* offset = offsets + row * per_row;
    if (dense && columns >= 8) {
      copy<Gather>(near, far + *offset, columns * Size);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i, offset += !whole_rows) {
      copy<Gather>(near + i * plain.column_stride, far + i * indexed.column_stride + *offset, Size);
    }
  }
}

template <bool Gather>
void copy_tiles(const Tensor& plain, const Tensor& indexed, std::span<const Index> indices) {
  const Walk walk = indexed_walk(plain, indexed, indices);
  const auto copy = ops::visit_size(itemsize(plain.dtype),
                                    []<class T>(T) { return &copy_indexed<sizeof(T), Gather>; });
  const Tiling tiling(walk, std::max<int64_t>(1, kRun / walk.extent(0)), kRun);
  const auto task = [&](int64_t begin, int64_t end) {
    tiling.visit(begin, end, [&](const Pointers& at, int64_t rows, int64_t columns) {
      copy(walk, indices, at, rows, columns);
    });
  };
  // A scatter stays on one thread, so that the last of several writes to one place wins.
  Gather ? tiling.split(kGrain / 4, task) : task(0, tiling.count());
}

}  // namespace

void CpuBackend::gather(const Tensor& out, const Tensor& x, std::span<const Index> indices, bool) {
  copy_tiles<true>(out, x, indices);
}

void CpuBackend::scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) {
  copy_tiles<false>(values, x, indices);
}

int64_t CpuBackend::count(const Tensor& mask) {
  std::atomic<int64_t> total = 0;
  parallel_ranges(mask.size(), task_size(mask.size(), 8 * kGrain), [&](int64_t begin, int64_t end) {
    total += loops->count_set(mask.data + begin, end - begin);
  });
  return total;
}

void CpuBackend::compact(const Tensor& out, const Tensor* x, const Tensor& mask) {
  const int64_t size = mask.size(), room = out.size(), step = itemsize(out.dtype);
  const int64_t share = std::max(2 * kGrain, size / 256);
  const auto keep = [&](int64_t begin, int64_t end, int64_t first, int64_t last) {
    loops->compact(step)(out.data + first * step, last - first,
                         x ? x->data + begin * step : nullptr, mask.data + begin, end - begin,
                         begin);
  };
  if (size <= share) return keep(0, size, 0, room);

  std::vector<int64_t> starts(ceil_div(size, share) + 1);
  parallel_ranges(size, share, [&](int64_t begin, int64_t end) {
    starts[begin / share + 1] = loops->count_set(mask.data + begin, end - begin);
  });
  for (size_t i = 1; i < starts.size(); ++i) starts[i] = std::min(room, starts[i] + starts[i - 1]);
  parallel_ranges(size, share, [&](int64_t begin, int64_t end) {
    keep(begin, end, starts[begin / share], starts[begin / share + 1]);
  });
}

}  // namespace xt::cpu
