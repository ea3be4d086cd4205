// What is done to each tile of a group: a list of loops, and the buffers between them.
#pragma once

#include "_core/group.h"
#include "_cpu/group/compiled_loop.h"
#include "_cpu/walk.h"

namespace xt::cpu {

// The index space of a group. A tile's columns lie along axis 0, and its rows along `row_axis`.
struct Geometry {
  explicit Geometry(const Group& group);

  std::vector<int> arrays;   // the operands that are not the same everywhere, as `walk` has them
  std::vector<int> numbers;  // the place of each operand among those, or -1
  Walk walk;
  int row_axis;
  bool is_transposed;  // some operand is contiguous along the rows
};

struct Schedule {
  // Where a loop finds a tile.
  struct Place {
    enum class Kind : uint8_t { array, uniform, buffer } kind;
    int number;  // among the geometry's arrays, the group's operands, or the buffers
    int itemsize;
    int64_t row_stride = 0, column_stride = 0;  // of an array
  };

  // One of the three loops is set. The first two take their output first, the last its outputs
  // last.
  struct Instruction {
    MoveLoop move = nullptr;
    MapLoop loop = nullptr;
    std::shared_ptr<CompiledLoop> compiled;
    int first_place = 0, places = 0, first_scalar = 0;
    int keeps = -1;  // for a move into a buffer of its own: which, of those that keep their tile
  };

  static constexpr int kMostKept = 6;

  std::vector<Instruction> instructions;
  std::vector<Place> places;
  std::vector<int> scalars;  // operands, in the order in which compiled loops take them
  int buffers = 0;
  int64_t buffer_bytes = 0;
  int64_t tile_items;
  int lanes = 1;           // the fewest columns that its compiled loops take
  bool is_packed = false;  // they take a tile as one row
  bool is_padded = false;  // and one that is too short as it is, since they see only buffers
};

// With the loops that each op has without `fuse`.
Schedule interpreted_schedule(const Group& group, const Geometry& geometry);
// With loops that are yet to be compiled, for runs of at least `least_ops`.
Schedule compiled_schedule(const Group& group, const Geometry& geometry, size_t least_ops);

}  // namespace xt::cpu
