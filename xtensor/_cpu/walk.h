// The one iterator: an index space that several strided operands share. It knows no dtype or op.
#pragma once

#include "_core/layout.h"
#include "_cpu/loops.h"
#include "_cpu/pool.h"

namespace xt::cpu {

using Pointers = SmallVector<char*, 4>;
using Operands = SmallVector<const Tensor*, 4>;

// Items of cheap work that repay handing them to another thread.
constexpr int64_t kGrain = 16384;

// A row this long repays a call of its own; shorter ones are packed together first.
constexpr int64_t kLongRow = 64;

// Items per task, out of `total`: at least `grain`, and long streams where there is plenty.
inline int64_t task_size(int64_t total, int64_t grain) {
  return total < 2 * grain ? 2 * grain
                           : std::clamp(total / (8 * thread_count()), grain, 16 * grain);
}

// Axis 0 is the innermost. Axes of extent 1 are left out, and any axis past the last has extent 1.
class Walk {
 public:
  // Walks the `chosen` axes of operands that broadcast to `shape`.
  Walk(const Dims& shape, const Operands& operands, Axes chosen = ~Axes{0});

  // Nests the axes as they lie in the memory of one operand.
  void order_by(int operand);
  // Joins neighbouring axes that every operand steps through evenly. Row-major order is kept.
  void merge();
  void swap_axes(int a, int b);
  // The best partner of axis 0 in a tile, and whether an operand runs along it, transposed.
  std::pair<int, bool> choose_rows() const;

  int ndim() const { return shape_.size(); }
  int64_t extent(int axis) const { return axis < ndim() ? shape_[axis] : 1; }
  int64_t stride(int axis, int operand) const {
    return axis < ndim() ? strides_[axis * origin_.size() + operand] : 0;
  }
  // The number of positions on the axes from `first` outwards.
  int64_t size(int first = 0) const {
    int64_t size = 1;
    for (int axis = first; axis < ndim(); ++axis) size *= shape_[axis];
    return size;
  }

  const Pointers& origin() const { return origin_; }
  void advance(Pointers& at, int axis, int64_t steps) const {
    for (int k = 0; k < at.size(); ++k) at[k] += steps * stride(axis, k);
  }
  // Moves to the position numbered `index` on the axes from `first` outwards.
  void seek(Pointers& at, int first, int64_t index) const {
    for (int axis = first; index; index /= shape_[axis++]) advance(at, axis, index % shape_[axis]);
  }
  // One operand's window on axes 1 (rows) and 0 (columns).
  Tile tile(const Pointers& at, int operand) const {
    return {at[operand], stride(1, operand), stride(0, operand)};
  }

 private:
  Dims shape_;
  SmallVector<int64_t, 24> strides_;
  Pointers origin_;
};

// A Walk cut into tiles on its two innermost axes, numbered in row-major order.
class Tiling {
 public:
  Tiling(const Walk& walk, int64_t rows, int64_t columns)
      : walk_(walk),
        rows_(std::min(rows, walk.extent(1))),
        columns_(std::min(columns, walk.extent(0))),
        down_(ceil_div(walk.extent(1), rows_)),
        across_(ceil_div(walk.extent(0), columns_)) {}

  int64_t count() const { return across_ * down_ * walk_.size(2); }

  // Calls `visit(pointers, rows, columns)` on the tiles numbered [begin, end).
  template <class Visit>
  void visit(int64_t begin, int64_t end, Visit&& visit) const {
    for (int64_t index = begin; index < end;) {
      const int64_t band = index / across_, row = band % down_ * rows_;
      int64_t column = index % across_ * columns_;
      Pointers at = walk_.origin();
      walk_.seek(at, 2, band / down_);
      walk_.advance(at, 1, row);
      walk_.advance(at, 0, column);
      for (; column < walk_.extent(0) && index < end; column += columns_, ++index) {
        visit(at, std::min(rows_, walk_.extent(1) - row),
              std::min(columns_, walk_.extent(0) - column));
        walk_.advance(at, 0, columns_);
      }
    }
  }

  // Calls `task(begin, end)` across the threads, on runs of tiles of about `grain` items.
  template <class Task>
  void split(int64_t grain, const Task& task) const {
    parallel_ranges(count(), task_size(walk_.size(), grain) / (rows_ * columns_ + 1) + 1, task);
  }

 private:
  const Walk& walk_;
  int64_t rows_, columns_, down_, across_;
};

}  // namespace xt::cpu
