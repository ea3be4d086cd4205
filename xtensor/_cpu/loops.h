// The innermost loops, which exist once per instruction set, and the choice among the sets.
#pragma once

#include <string_view>

#include "_cpu/small_matrices.h"
#include "_ops/ops.h"
#include "_ops/reductions.h"

namespace xt {
class FusedCall;
}

namespace xt::cpu {

// out[i] = op(in[0][i], ...) on contiguous runs. `out` may be exactly one of the inputs.
using MapLoop = void (*)(char* out, const char* const* in, int64_t count);

// A two-dimensional window on memory, with strides in bytes.
struct Tile {
  char* data;
  int64_t row_stride, column_stride;
};

// Copies items of one size between any two tiles.
using MoveLoop = void (*)(Tile to, Tile from, int64_t rows, int64_t columns);

// How many items each result of a moment takes in, and what their sum is divided by.
struct Counts {
  double items, divisor;
};

// Input for a reduction: `lines` contiguous runs of `length` items, `stride` bytes apart.
struct Lines {
  const char* data;
  int64_t lines, length, stride;
  int64_t position;    // of the first item along the reduced axes, for argmax and argmin
  const char* centre;  // one double per total, near the mean, for a variance
  // Where fold_across writes at once, and leaves the totals alone, if these are all the lines
  // there are and no more than kBlockLines. A moment's fold_along does so too, for whole lines of
  // no more than kBlockItems.
  char* results;
  Counts counts;
};
// Items are folded plainly in blocks, and the blocks' results with compensation, so that the
// rounding error does not grow with the length.
constexpr int64_t kBlockItems = 2048, kBlockLines = 128;

// A reduction in steps, on running totals whose type only these loops know. The results of
// moments are doubles.
struct ReduceLoops {
  void (*start)(char* totals, int64_t count);
  void (*fold_along)(char* totals, const Lines& in);   // one total per line
  void (*fold_across)(char* totals, const Lines& in);  // one total per item of a line
  void (*merge)(char* totals, const char* later, int64_t count);
  void (*finish)(char* out, const char* totals, int64_t count, Counts counts);
  int total_bytes;
};
constexpr int kMaxTotalBytes = 64;
constexpr int kMaxTotals = 1024;  // in one call

constexpr int kMaxCarryBytes = 32;

// Running sums, products or extremes. `carry` holds the state between calls, once `start` has set
// it up.
struct ScanLoops {
  void (*start)(char* carry, int64_t count);
  void (*along)(char* carry, char* out, const char* in, int64_t count);   // one carry
  void (*across)(char* carry, char* out, const char* in, int64_t count);  // one per item
};

// Copies the items whose mask byte is set, at most `room` of them. With no `in` it writes their
// positions, counted from `first`.
using CompactLoop = void (*)(char* out, int64_t room, const char* in, const char* mask,
                             int64_t count, int64_t first);

struct MatmulLoops;
template <class T>
struct FftLoops;

using FusedKernel = void (*)(const FusedCall&);

struct Loops {
  const char* isa;
  int vector_bytes;
  MapLoop (*map)(Op, DType);
  MapLoop (*vector_math)(Op, DType);  // null where `map` is all there is
  MapLoop (*cast)(DType from, DType to);
  MoveLoop (*move)(int itemsize);
  const ReduceLoops* (*reduce)(Reduction, DType);
  const ScanLoops* (*scan)(Reduction, DType);
  // Slower sums and products that stay in range. Null where the plain ones cannot leave it.
  const ReduceLoops* (*ranged_reduce)(Reduction, DType);
  const ScanLoops* (*ranged_scan)(Reduction, DType);
  CompactLoop (*compact)(int itemsize);
  int64_t (*count_set)(const char* mask, int64_t count);
  const MatmulLoops* (*matmul)(DType);
  void (*random_bits)(char* out, int64_t blocks, uint64_t key, uint64_t stream, uint64_t first);
  FusedKernel (*fused)(std::string_view name, DType);  // null if there is none
  const FftLoops<float>* fft_single;
  const FftLoops<double>* fft_double;
  FactorisationLoop factorise;
  // Into the lanes or out of them. Null for most numbers of items.
  MatrixMove (*matrix_move)(DType, int items, bool in);
  // The place of each key in a stable sort, by comparing all pairs. Both are whole vectors long.
  void (*rank)(int64_t* places, const uint64_t* keys, int count);
};

// The loop of an op whose category is `scalar`, which Loops::map does not have.
MapLoop scalar_loop(Op op, DType dtype);

// The loops in use. `select_loops` sets them once, at import.
extern const Loops* loops;

// Every set that this processor can run, the best last, ending in null.
const Loops* const* available_loops();

// Takes the set that XTENSOR_CPU_ISA names, or else the best.
void select_loops();

}  // namespace xt::cpu
