// Elementwise ops and copies on any layouts and dtypes, through contiguous loops.
#include "_cpu/map.h"

#include <cstring>

#include "_cpu/backend.h"
#include "_cpu/stage.h"
#include "_cpu/walk.h"
#include "_ops/element.h"

namespace xt::cpu {
namespace {

bool is_costly(Op op, DType working) {
  return info(op).category.costly || kind(working) == Kind::complex;
}

// A loop, and the dtypes that it works on: the output's and then each input's.
struct Kernel {
  MapLoop loop;  // null for a copy that changes no dtype
  int arity;
  DType types[1 + kMaxArity];
  int64_t grain;
};

Kernel choose_kernel(Op op, DType dtype, DType out, DType first) {
  if (op == Op::copy) {
    return {out == first ? nullptr : loops->cast(first, out), 1, {out, first}, kGrain};
  }
  dtype = working_dtype(op, dtype);
  return {loop_of(op, dtype),
          info(op).arity,
          {result_dtype(op, dtype), operand_dtype(op, 0, dtype), dtype, dtype},
          is_costly(op, dtype) ? kGrain / 4 : kGrain};
}

// The common small call: contiguous operands that need no cast, and perhaps scalars.
// Inlined, its buffers would stay on a thread's small stack beneath those of `map_tiles`.
[[gnu::noinline]] bool try_small(const Kernel& kernel, const Tensor& out, const Tensor* const* in) {
  const int64_t count = out.size();
  const int64_t nbytes = count * itemsize(kernel.types[kernel.arity]);
  if (count >= 2 * kernel.grain || out.dtype != kernel.types[0] || !out.is_contiguous()) {
    return false;
  }
  Buffer repeated[kMaxArity];
  const char* sources[kMaxArity];
  for (int k = 0; k < kernel.arity; ++k) {
    const Tensor& x = *in[k];
    if (x.dtype != kernel.types[k + 1]) return false;
    sources[k] = x.data;
    if (x.size() == count && x.is_contiguous()) continue;
    if (x.size() != 1 || nbytes > kBufferBytes) return false;
    char* filled = kernel.loop ? repeated[k].data : out.data;
    loops->move(itemsize(x.dtype))({filled, 0, itemsize(x.dtype)}, {x.data, 0, 0}, 1, count);
    sources[k] = filled;
  }
  if (kernel.loop) {
    kernel.loop(out.data, sources, count);
  } else if (sources[0] != out.data) {
    const int64_t size = itemsize(out.dtype);
    loops->move(size)({out.data, 0, size}, {const_cast<char*>(sources[0]), 0, size}, 1, count);
  }
  return true;
}

// Runs a kernel on tiles, staging the operands that it cannot use where they lie.
class TileRunner {
 public:
  TileRunner(const Kernel& kernel, const Walk& walk, const Stage* stages)
      : kernel_(kernel), walk_(walk), stages_(stages) {}

  void operator()(const Pointers& at, int64_t rows, int64_t columns) {
    if (!kernel_.loop) {
      return loops->move(itemsize(kernel_.types[0]))(walk_.tile(at, 0), walk_.tile(at, 1), rows,
                                                     columns);
    }
    const bool by_row = walk_.extent(0) >= kLongRow;
    char* data[1 + kMaxArity];
    int64_t steps[1 + kMaxArity];
    for (int k = 0; k <= kernel_.arity; ++k) {
      const Tile tile = walk_.tile(at, k);
      data[k] = tile.data;
      steps[k] = tile.row_stride;
      if (stages_[k].is_direct(tile, by_row ? 1 : rows, columns)) continue;
      data[k] = buffers_[k].data;
      steps[k] = columns * itemsize(kernel_.types[k]);
      // A broadcast input shows the same tile again and again, and is staged only once.
      if (k > 0 && held_[k] != Held{tile.data, rows, columns}) {
        stages_[k].read(data[k], tile, rows, columns);
        held_[k] = {tile.data, rows, columns};
      }
    }
    const bool staged_output = data[0] == buffers_[0].data;
    for (int64_t call = 0; call < (by_row ? rows : 1); ++call) {
      kernel_.loop(data[0], data + 1, by_row ? columns : rows * columns);
      for (int k = 0; k <= kernel_.arity; ++k) data[k] += steps[k];
    }
    if (staged_output) stages_[0].write(walk_.tile(at, 0), buffers_[0].data, rows, columns);
  }

 private:
  struct Held {
    const char* data;
    int64_t rows, columns;
    bool operator==(const Held&) const = default;
  };

  const Kernel& kernel_;
  const Walk& walk_;
  const Stage* stages_;
  Held held_[1 + kMaxArity] = {};
  Buffer buffers_[1 + kMaxArity];
};

// A copy whose inner axes are all short has no tile that is worth a call. The places of the items
// in a block of those axes are listed once, and each block is then moved by the list.
[[gnu::noinline]] void copy_blocks(const Walk& walk, int size) {
  constexpr int64_t kMostItems = 256;
  struct {
    int64_t to, from;
  } places[kMostItems];
  places[0] = {0, 0};
  int64_t items = 1;
  int axis = 0;
  for (; items * walk.extent(axis) <= kMostItems; items *= walk.extent(axis++)) {
    for (int64_t i = items; i < items * walk.extent(axis); ++i) {
      const auto [to, from] = places[i - items];
      places[i] = {to + walk.stride(axis, 0), from + walk.stride(axis, 1)};
    }
  }
  const auto move = [&]<class T>(T, int64_t begin, int64_t end) {
    const int64_t count = items, to_step = walk.stride(axis, 0), from_step = walk.stride(axis, 1);
    while (begin < end) {
      Pointers at = walk.origin();
      walk.seek(at, axis, begin);
      const int64_t stop = std::min(end, begin + walk.extent(axis) - begin % walk.extent(axis));
      for (char *to = at[0], *from = at[1]; begin < stop;
           ++begin, to += to_step, from += from_step) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) {
          std::memcpy(to + places[i].to, from + places[i].from, sizeof(T));
        }
      }
    }
  };
  const int64_t grain = task_size(walk.size(), kGrain) / items;
  parallel_ranges(walk.size(axis), grain, [&](int64_t begin, int64_t end) {
    ops::visit_size(size, [&](auto item) { move(item, begin, end); });
  });
}

bool has_only_small_tiles(const Walk& walk, bool transposed) {
  const bool has_runs = walk.extent(0) >= 8 && walk.stride(0, 0) == walk.stride(0, 1);
  return !transposed && !has_runs && walk.extent(0) * walk.extent(1) < kLongRow &&
         walk.size() >= 1024;
}

[[gnu::noinline]] void map_tiles(const Kernel& kernel, const Tensor& out, const Tensor* const* in) {
  Operands operands{&out};
  operands.append(in, in + kernel.arity);
  Walk walk(out.shape, operands);
  walk.order_by(0);
  walk.merge();
  const auto [row_axis, transposed] = walk.choose_rows();
  if (!kernel.loop && has_only_small_tiles(walk, transposed)) {
    return copy_blocks(walk, itemsize(out.dtype));
  }
  if (row_axis > 1) walk.swap_axes(1, row_axis);

  Stage stages[1 + kMaxArity];
  int64_t items = kernel.grain;
  for (int k = 0; k < operands.size(); ++k) {
    stages[k] = Stage(operands[k]->dtype, kernel.types[k]);
    const int64_t rows = walk.extent(0) >= kLongRow ? 1 : walk.extent(1);
    if (!stages[k].is_direct(walk.tile(walk.origin(), k), rows, walk.extent(0))) {
      items = std::min(items, stages[k].capacity());
    }
  }
  // A transposed operand is read in strips of a few cache lines.
  const int64_t widest = transposed ? items / std::min<int64_t>(walk.extent(1), 16) : items;
  const int64_t columns = std::min(walk.extent(0), widest);
  const Tiling tiling(walk, items / columns, columns);
  tiling.split(kernel.grain, [&](int64_t begin, int64_t end) {
    tiling.visit(begin, end, TileRunner(kernel, walk, stages));
  });
}

}  // namespace

MapLoop loop_of(Op op, DType working) {
  if (info(op).category.scalar) return scalar_loop(op, working);
  const MapLoop tuned = is_costly(op, working) ? loops->vector_math(op, working) : nullptr;
  // Of float8 there is only `where`, which moves bytes.
  return tuned ? tuned : loops->map(op, is_storage_only(working) ? DType::uint8 : working);
}

void CpuBackend::map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) {
  const Kernel kernel = choose_kernel(op, dtype, out.dtype, in[0]->dtype);
  if (!try_small(kernel, out, in)) map_tiles(kernel, out, in);
}

}  // namespace xt::cpu
