#include "_cpu/small_matrices.h"

#include <atomic>

#include "_cpu/walk.h"

namespace xt::cpu {
namespace {

constexpr int kMostLanes = 8;

// Moves one matrix between memory and its lane of a buffer.
template <class T, bool In>
void move_matrix(double* lane, int lanes, char* at, const Tensor& x) {
  const int last = x.ndim() - 1;
  const int64_t rows = x.shape[last - 1], columns = x.shape[last];
  const int64_t down = x.strides[last - 1], across = x.strides[last];
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j, lane += lanes) {
      T item = In ? 0 : *lane;
      char* place = at + i * down + j * across;
      In ? std::memcpy(&item, place, sizeof item) : std::memcpy(place, &item, sizeof item);
      if (In) *lane = item;
    }
  }
}

template <bool In>
void move_matrices(double* buffer, int lanes, char* at, int64_t step, int count, const Tensor& x) {
  for (int lane = 0; lane < count; ++lane, at += step) {
    x.dtype == DType::float64 ? move_matrix<double, In>(buffer + lane, lanes, at, x)
                              : move_matrix<float, In>(buffer + lane, lanes, at, x);
  }
}

}  // namespace

bool factorise(Factorisation kind, std::span<const Tensor> results, std::span<const Tensor> in,
               bool* doubtful) {
  using enum Factorisation;
  SmallVector<Tensor, 3> stacks(in.data(), in.data() + in.size());
  stacks.append(results.data(), results.data() + results.size());
  Operands operands;
  for (Tensor& x : stacks) {
    x.shape.resize(x.ndim() - 2), x.strides.resize(x.shape.size());
    operands.push_back(&x);
  }
  Walk walk(stacks[0].shape, operands);
  walk.merge();
  const int n = in[0].shape.back(), lanes = loops->vector_bytes / sizeof(double);
  const int m = kind == solve ? in[1].shape.back() : kind == inv || kind == eigh ? n : 0;
  const bool ends_in_a = kind != solve && kind != inv && kind != det;
  const int64_t work = n * n * (kind == eigh || kind == eigvalsh ? 4 * n : 2);
  std::atomic<bool> any = false;

  const auto run = [&](int64_t begin, int64_t end) {
    alignas(64) double buffers[2][kLargestSmallMatrix * kLargestSmallMatrix * kMostLanes];
    for (int64_t first = begin; first < end; first += lanes) {
      const int count = std::min<int64_t>(lanes, end - first);
      // Calls `move(operand, address, lane, count)` on each run of evenly spaced matrices.
      const auto for_runs = [&](size_t from, size_t to, const auto& move) {
        for (int lane = 0, some; lane < count; lane += some) {
          Pointers at = walk.origin();
          walk.seek(at, 0, first + lane);
          some = std::min<int64_t>(count - lane, walk.extent(0) - (first + lane) % walk.extent(0));
          for (size_t k = from; k < to; ++k) move(k, at[k], lane, some);
        }
      };
      if (count < lanes) {
        std::fill_n(buffers[0], n * n * lanes, 0), std::fill_n(buffers[1], n * m * lanes, 0);
      }
      for_runs(0, in.size(), [&](int k, char* at, int lane, int some) {
        move_matrices<true>(buffers[k] + lane, lanes, at, walk.stride(0, k), some, in[k]);
      });
      const int doubts = loops->factorise(kind, buffers[0], buffers[1], n, m) & ((1 << count) - 1);
      for_runs(in.size(), operands.size(), [&](int k, char* at, int lane, int some) {
        const int own = k - in.size();
        move_matrices<false>(buffers[own || !ends_in_a] + lane, lanes, at, walk.stride(0, k), some,
                             results[own]);
      });
      for (int lane = 0; lane < count; ++lane) doubtful[first + lane] = doubts >> lane & 1;
      if (doubts) any = true;
    }
  };
  const int64_t grain = ceil_div(task_size(walk.size() * work, kGrain / 2), work * lanes) * lanes;
  parallel_ranges(walk.size(), grain, run);
  return any;
}

}  // namespace xt::cpu
