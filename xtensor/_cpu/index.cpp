// Gather, scatter, accumulation and selection by a mask.
#include <atomic>
#include <vector>

#include "_cpu/backend.h"
#include "_cpu/walk.h"
#include "_ops/apply.h"
#include "_ops/element.h"

namespace xt::cpu {
namespace {

constexpr int64_t kRun = 512;

// Operand 0 is the plain side and operand 1 the indexed side; the positions follow.
Walk indexed_walk(const Tensor& plain, const Tensor& indexed, std::span<const Index> indices) {
  Operands operands{&plain, &indexed};
  for (const Index& index : indices) operands.push_back(&index.positions);
  Walk walk(plain.shape, operands);
  walk.merge();
  return walk;
}

// Positions are checked as they are used, since another thread may change them at any time.
int64_t displacement(const char* at, int64_t extent, int64_t stride, int axis) {
  int64_t given;
  std::memcpy(&given, at, sizeof given);
  const int64_t position = given < 0 ? given + extent : given;
  if (uint64_t(position) >= uint64_t(extent)) [[unlikely]] {
    fail_index(given, axis, extent);
  }
  return position * stride;
}

// Whether the positions are constant along rows, so that one offset serves a whole row.
bool takes_whole_rows(const Walk& walk, std::span<const Index> indices) {
  bool constant = true;
  for (size_t k = 0; k < indices.size(); ++k) constant &= walk.stride(0, 2 + k) == 0;
  return constant;
}

// The displacements of the first `per_row` items in each row of a tile.
void find_offsets(int64_t* offsets, const Walk& walk, std::span<const Index> indices,
                  const Pointers& at, int64_t rows, int64_t per_row) {
  for (size_t k = 0; k < indices.size(); ++k) {
    const Tile from = walk.tile(at, 2 + k);
    const int64_t extent = indices[k].extent, stride = indices[k].stride;
    const int axis = indices[k].axis;
    int64_t* offset = offsets;
    for (int64_t row = 0; row < rows; ++row) {
      const char* position = from.data + row * from.row_stride;
      for (int64_t i = 0; i < per_row; ++i, ++offset, position += from.column_stride) {
        *offset = (k ? *offset : 0) + displacement(position, extent, stride, axis);
      }
    }
  }
}

// Copies one tile between the plain and the indexed side, in row-major order.
template <int Size, bool Gather>
void copy_indexed(const Walk& walk, std::span<const Index> indices, const Pointers& at,
                  int64_t rows, int64_t columns) {
  const auto copy = [](char* plain, char* indexed, int64_t nbytes) {
    std::memcpy(Gather ? plain : indexed, Gather ? indexed : plain, nbytes);
  };
  const Tile plain = walk.tile(at, 0), indexed = walk.tile(at, 1);
  const bool whole_rows = takes_whole_rows(walk, indices);

  if (!whole_rows && indices.size() == 1) {
    const int64_t extent = indices[0].extent, stride = indices[0].stride;
    const int axis = indices[0].axis;
    const Tile from = walk.tile(at, 2);
    for (int64_t row = 0; row < rows; ++row) {
      char* near = plain.data + row * plain.row_stride;
      char* far = indexed.data + row * indexed.row_stride;
      const char* position = from.data + row * from.row_stride;
      for (int64_t i = 0; i < columns; ++i) {
        copy(near, far + displacement(position, extent, stride, axis), Size);
        near += plain.column_stride, far += indexed.column_stride, position += from.column_stride;
      }
    }
    return;
  }

  int64_t offsets[kRun];
  const int64_t per_row = whole_rows ? 1 : columns;
  find_offsets(offsets, walk, indices, at, rows, per_row);

  const bool dense = whole_rows && plain.column_stride == Size && indexed.column_stride == Size;
  for (int64_t row = 0; row < rows; ++row) {
    char *near = plain.data + row * plain.row_stride,
         *far = indexed.data + row * indexed.row_stride;
    const int64_t* offset = offsets + row * per_row;
    if (dense && columns >= 8) {
      copy(near, far + *offset, columns * Size);
      continue;
    }
    for (int64_t i = 0; i < columns; ++i, offset += !whole_rows) {
      copy(near + i * plain.column_stride, far + i * indexed.column_stride + *offset, Size);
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

// Combines a run of values with their places. The offsets advance by `offset_step`, 0 or 1.
using CombineLoop = void (*)(Tile places, Tile values, const int64_t* offsets, int offset_step,
                             int64_t count);

template <class T, class Function>
void combine(Tile places, Tile values, const int64_t* offsets, int offset_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i, offsets += offset_step) {
    T value, &held = *reinterpret_cast<T*>(places.data + i * places.column_stride + *offsets);
    std::memcpy(&value, values.data + i * values.column_stride, sizeof value);
    held = Function::apply(held, value, value);
  }
}

CombineLoop combine_loop(Op op, DType dtype) {
  return ops::visit(dtype, [op]<class E>(E) -> CombineLoop {
    using T = typename E::type;
    using namespace ops::table;
    if constexpr (sizeof(T) >= 4) {
      return op == Op::add        ? combine<T, add_>
             : op == Op::multiply ? combine<T, multiply_>
             : op == Op::maximum  ? combine<T, maximum_>
                                  : combine<T, minimum_>;
    }
    return nullptr;
  });
}

// Spreads offsets evenly over the shares, whatever their spacing.
int64_t share_of(int64_t offset, int64_t shares) {
  return (uint64_t(offset) * 0x9e3779b97f4a7c15 >> 32) * shares >> 32;
}

}  // namespace

void CpuBackend::gather(const Tensor& out, const Tensor& x, std::span<const Index> indices, bool) {
  copy_tiles<true>(out, x, indices);
}

void CpuBackend::scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) {
  copy_tiles<false>(values, x, indices);
}

void CpuBackend::accumulate(Reduction reduction, const Tensor& x, std::span<const Index> indices,
                            const Tensor& values, bool) {
  constexpr Op kByReduction[] = {Op::add, Op::multiply, Op::maximum, Op::minimum};
  const Op op = kByReduction[static_cast<int>(reduction)];
  const Walk walk = indexed_walk(values, x, indices);
  const bool whole_rows = takes_whole_rows(walk, indices);
  const bool long_rows = whole_rows && walk.extent(0) >= 16;
  const bool dense =
      long_rows && walk.stride(0, 0) == itemsize(x.dtype) && walk.stride(0, 1) == itemsize(x.dtype);
  const MapLoop combine_dense = loops->map(op, x.dtype);
  const CombineLoop combine_any = combine_loop(op, x.dtype);
  const Tiling tiling = whole_rows
                            ? Tiling(walk, kRun, walk.extent(0))
                            : Tiling(walk, std::max<int64_t>(1, kRun / walk.extent(0)), kRun);
  // Every thread reads all positions, and takes the rows that go to its share of the places. So a
  // place gets its values in order, whatever the number of threads.
  const int64_t shares =
      long_rows ? std::clamp<int64_t>(walk.size() / (2 * kGrain), 1, thread_count()) : 1;
  parallel_for(shares, [&](int64_t share) {
    tiling.visit(0, tiling.count(), [&](const Pointers& at, int64_t rows, int64_t columns) {
      int64_t offsets[kRun];
      const int64_t per_row = whole_rows ? 1 : columns;
      find_offsets(offsets, walk, indices, at, rows, per_row);
      Tile from = walk.tile(at, 0), to = walk.tile(at, 1);
      for (int64_t row = 0; row < rows;
           ++row, from.data += from.row_stride, to.data += to.row_stride) {
        const int64_t* offset = offsets + row * per_row;
        if (share_of(*offset, shares) != share) continue;
        if (dense) {
          const char* const operands[] = {to.data + *offset, from.data};
          combine_dense(to.data + *offset, operands, columns);
        } else {
          combine_any(to, from, offset, !whole_rows, columns);
        }
      }
    });
  });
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
