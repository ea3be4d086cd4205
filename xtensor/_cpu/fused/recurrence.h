// The sizes of a recurrent layer's call, and how its steps are cut and shared among threads.
#pragma once

#include <vector>

#include "_cpu/fused/cells.h"
#include "_cpu/fused/step_product.h"

namespace xt::cpu::XT_ISA {
namespace {

// Rows of the input and the output, one for each of the batch's first `size` sequences.
struct Step {
  int64_t first = 0, size = 0;
};

// The steps [begin, end), whose rows go through the large matmuls together.
struct Piece {
  int64_t begin, end, first, rows;
};

class Recurrence {
 public:
  explicit Recurrence(const FusedCall& call)
      : cell(Cell(call.integer("cell"))),
        rows(call.array("x")->shape[0]),
        inputs(call.array("x")->size() / rows),
        batch(call.integer("batch")),
        width(call.array("weight_hh")->shape[0]),
        units(width / gates_of(cell)),
        outputs(call.array("weight_hh")->size() / width),
        projects(call.array("weight_hr")) {
    if (width % gates_of(cell) || (projects ? cell != Cell::lstm : outputs != units)) {
      fail(ErrorType::value, "the weights are not those of this cell");
    }
    list_steps(call);
    cut_into_pieces(itemsize(call.dtype));
    packs = steps_.size() > 1 && rows >= kPackedRows;
    const int64_t weights = (width + projects * units) * outputs;
    if (packs && batch >= thread_count() * least_group(weights * itemsize(call.dtype))) {
      // A gate's function takes as long as about 64 of its terms.
      const int64_t worth = piece_rows * (weights / 64 + width) / kTaskItems;
      groups_ = std::clamp<int64_t>(worth, 1, std::min<int64_t>(batch, thread_count()));
    }
    step_threads = groups_ > 1 ? 1 : thread_count();
  }

  // One array holds the output of each row, the last `h` of each sequence, and an LSTM's last `c`.
  template <class T>
  struct States {
    T *y, *h, *c;
  };
  template <class T>
  States<T> states(const FusedCall& call, std::string_view name) const {
    const int64_t end = (rows + batch) * outputs, memory = (cell == Cell::lstm) * batch * units;
    T* all = output<T>(call, name, end + memory);
    return {all, all + rows * outputs, memory ? all + end : nullptr};
  }

  // Steps are numbered in the order of the forward pass. Before and after them, they are empty.
  Step at(int64_t s) const { return s < 0 || s >= std::ssize(steps_) ? Step{} : steps_[s]; }

  // Calls `task(Rows)` on groups of sequences that have about as many rows in this piece.
  void share(const Piece& piece, const auto& task) const {
    parallel_for(groups_, [&](int64_t i) { task(Rows{cut(piece, i), cut(piece, i + 1)}); });
  }

  const Cell cell;
  const int64_t rows, inputs, batch;
  const int64_t width, units, outputs;  // of all gates, of one, and of `h`
  const bool projects;
  bool packs;
  int step_threads;  // that share the units of a step
  std::vector<Piece> pieces;
  int64_t piece_rows = 0;  // of the largest

 private:
  static constexpr int64_t kPackedRows = 16;  // fewer do not repay packing the weights
  // The gates of a piece should stay in the cache, but its matmuls need enough rows.
  static constexpr int64_t kPieceBytes = 4 << 20, kPieceRows = 1024;

  // A thread that takes whole sequences need not meet the others at each step, but reads all the
  // weights. This many sequences make up for that, by the cache that the weights come from.
  static int64_t least_group(int64_t weight_bytes) {
    return weight_bytes <= 128 << 10 ? 0 : weight_bytes <= 1 << 20 ? 2 : 2 * kMatmulRowStep;
  }

  void list_steps(const FusedCall& call) {
    const Tensor* given = call.array("sizes");
    const int64_t count = given ? given->size() : rows / std::max<int64_t>(batch, 1);
    const int64_t* sizes = input<int64_t>(call, "sizes", count);
    int64_t first = 0;
    for (int64_t t = 0, most = batch; t < count; ++t) {
      const int64_t size = sizes ? sizes[t] : batch;
      if (size < 1 || size > most) break;
      steps_.push_back({first, size});
      first += size;
      most = size;
    }
    if (first != rows) fail(ErrorType::value, "the sizes of the steps do not fit ", rows, " rows");
    if (call.integer("reverse")) std::reverse(steps_.begin(), steps_.end());
  }

  void cut_into_pieces(int64_t item) {
    const int64_t limit = std::max(kPieceBytes / (width * item), kPieceRows);
    const int64_t even = ceil_div(rows, ceil_div(rows, limit)), count = steps_.size();
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
      int64_t held = 0;
      while (end < count && held < even) held += steps_[end++].size;
      pieces.push_back({begin, end, std::min(steps_[begin].first, steps_[end - 1].first), held});
      piece_rows = std::max(piece_rows, held);
    }
  }

  // The first sequence of a group, by bisection.
  int64_t cut(const Piece& piece, int64_t group) const {
    if (group == 0 || group == groups_) return group ? batch : 0;
    int64_t low = 0;
    for (int64_t high = batch; low < high;) {
      const int64_t middle = (low + high) / 2;
      int64_t held = 0;
      for (int64_t s = piece.begin; s < piece.end; ++s) held += std::min(steps_[s].size, middle);
      if (held * groups_ < piece.rows * group) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  std::vector<Step> steps_;
  int64_t groups_ = 1;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
