// The product of a few rows with a matrix that stays the same, as at each step of a recurrence.
#pragma once

#include "_cpu/fused/common.h"
#include "_cpu/matmul_plan.h"

namespace xt::cpu::XT_ISA {
namespace {

// Strides count items.
template <class T>
struct Matrix {
  const T* data;
  int64_t rows, columns, row_stride = columns, column_stride = 1;

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Tile tile(int64_t i = 0, int64_t j = 0) const {
    return {reinterpret_cast<char*>(const_cast<T*>(data + i * row_stride + j * column_stride)),
            row_stride * int{sizeof(T)}, column_stride * int{sizeof(T)}};
  }
  Tensor tensor() const {
    const Tile all = tile();
    return {{{rows, columns}, {all.row_stride, all.column_stride}}, all.data, kDType<T>};
  }
};

// Writes a @ b to a dense `out`, unless that is null.
template <class T>
[[gnu::noinline]] void multiply(T* out, const Matrix<T>& a, const Matrix<T>& b) {
  if (out) matmul(Matrix<T>{out, a.rows, b.columns}.tensor(), a.tensor(), b.tensor());
}

// Some sequences of a batch.
struct Rows {
  int64_t begin, end;

  int64_t count() const { return end - begin; }
  Rows below(int64_t limit) const { return {begin, std::clamp(limit, begin, end)}; }
  Rows from(int64_t limit) const { return {below(limit).end, end}; }
};

// What a product has found for the units [first, first + count) of one sequence.
template <class T>
struct Sums {
  int64_t sequence, first, count;
  const T* values;  // `count` for each gate in turn, or null if there was nothing to multiply
};

// The matrix has a column for each gate and unit, a gate's side by side. It is packed in slices of
// units, so that each thread keeps a slice in its cache, and gets all the gates of its own units.
// A sum is one chain of terms in any slice and tile, so the threads do not change its bits.
template <class T>
class StepProduct {
 public:
  // Unless it is `packed`, each step is an ordinary matmul. A step uses at most `threads`.
  StepProduct(const Matrix<T>& weights, int gates, int64_t batch, bool packed, int threads)
      : kernels_(*loops->matmul(kDType<T>)),
        weights_(weights),
        gates_(gates),
        units_(weights.columns / gates),
        threads_(threads),
        slice_units_(
            round_up(std::max(ceil_div(units_, threads_for(batch)), kernels_.panel_width / gates_),
                     kLanes<T>)),
        slices_(ceil_div(units_, slice_units_)),
        slice_columns_(round_up(gates * slice_units_, kernels_.panel_width)),
        // One more cache line spreads the rows over the sets of the cache.
        sums_stride_(packed ? slices_ * slice_columns_ + 64 / sizeof(T) : weights.columns),
        sums_(batch * sums_stride_) {
    if (!packed) return;
    panels_.emplace(slices_ * slice_columns_ * weights.rows);
    parallel_for(slices_, [&](int64_t slice) { pack(slice); });
  }

  // Multiplies these rows of the dense `a`, which may be null, and calls `finish(Sums)` on all.
  void run(const T* a, Rows rows, int64_t step, const auto& finish) const {
    if (!rows.count()) return;
    if (!a || !panels_) {
      if (a) {
        const Matrix<T> own{a + rows.begin * weights_.rows, rows.count(), weights_.rows};
        multiply(sums_at(rows.begin, 0), own, weights_);
      }
      const int64_t grain = threads_ > 1 ? ceil_div(kTaskItems, 4 * units_) : rows.count();
      return parallel_ranges(rows.count(), grain, [&](int64_t begin, int64_t end) {
        for (int64_t r = rows.begin + begin; r < rows.begin + end; ++r) {
          finish(Sums<T>{r, 0, units_, a ? sums_at(r, 0) : nullptr});
        }
      });
    }
    const int64_t parts = std::clamp<int64_t>(rows.count() / kMatmulRowStep, 1,
                                              ceil_div(threads_for(rows.count()), slices_));
    parallel_for(slices_ * parts, [&](int64_t task) {
      const int64_t slice = task / parts, part = task % parts;
      const int64_t begin = rows.begin + rows.count() * part / parts;
      const int64_t end = rows.begin + rows.count() * (part + 1) / parts;
      T* sums = sums_at(begin, slice);
      for (int64_t r = begin; r < end; r += kBlockRows) {
        const int64_t count = std::min(kBlockRows, end - r);
        multiply_slice(sums, {a + r * weights_.rows, count, weights_.rows}, slice, step % 2);
        for (int64_t i = 0; i < count; ++i) {
          finish(Sums<T>{r + i, slice * slice_units_, units_of(slice), sums + i * sums_stride_});
        }
      }
    });
  }

 private:
  static constexpr int64_t kBlockRows = 4 * kMatmulRowStep, kBlockDepth = 512;
  // The least that repays meeting another thread at every step, in vector multiplications.
  static constexpr int64_t kThreadWork = 8192;

  // Reading the weights takes about as long as multiplying them by two rows.
  int64_t threads_for(int64_t rows) const {
    const int64_t vectors = weights_.rows * weights_.columns / kLanes<T>;
    return std::clamp<int64_t>(vectors * (rows + 1) / kThreadWork, 1, threads_);
  }

  int64_t units_of(int64_t slice) const {
    return std::min(slice_units_, units_ - slice * slice_units_);
  }
  T* sums_at(int64_t row, int64_t slice) const {
    return sums_.data() + row * sums_stride_ + slice * slice_columns_;
  }
  Matrix<T> panel_at(int64_t slice, int64_t column) const {
    const int64_t width = kernels_.panel_width;
    const int64_t first = slice * slice_columns_ + column / width * width;
    return {panels_->data() + first * weights_.rows, weights_.rows, width};
  }

  [[gnu::noinline]] void pack(int64_t slice) const {
    const int64_t units = units_of(slice), width = kernels_.panel_width;
    // Contiguous rows are read a few at a time from end to end, which the prefetcher can follow.
    const int64_t rows = weights_.column_stride == 1 ? 16 : weights_.rows;
    for (int64_t l = 0; l < weights_.rows; l += rows) {
      for (int64_t column = 0, count; column < gates_ * units; column += count) {
        const int64_t gate = column / units, unit = column % units;
        count = std::min(width - column % width, units - unit);
        loops->move(sizeof(T))(panel_at(slice, column).tile(l, column % width),
                               weights_.tile(l, gate * units_ + slice * slice_units_ + unit),
                               std::min(rows, weights_.rows - l), count);
      }
    }
  }

  // Every other step goes `backwards`, and so starts on the panels that are still in the cache.
  [[gnu::noinline]] void multiply_slice(T* sums, const Matrix<T>& a, int64_t slice,
                                        bool backwards) const {
    const int64_t columns = gates_ * units_of(slice), width = kernels_.panel_width;
    const int64_t panels = ceil_div(columns, width);
    const Matrix<T> out{sums, a.rows, columns, sums_stride_};
    for (int64_t i = 0; i < panels; ++i) {
      const int64_t j = (backwards ? panels - 1 - i : i) * width;
      const Matrix<T> panel = panel_at(slice, j);
      for (int64_t l = 0; l < a.columns; l += kBlockDepth) {
        kernels_.outer({out.tile(0, j), a.tile(0, l), panel.tile(l, 0), a.rows,
                        std::min(width, columns - j), std::min(kBlockDepth, a.columns - l), l > 0});
      }
    }
  }

  const MatmulLoops& kernels_;
  Matrix<T> weights_;
  int64_t gates_, units_, threads_, slice_units_, slices_, slice_columns_, sums_stride_;
  Scratch<T> sums_;
  std::optional<Scratch<T>> panels_;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
