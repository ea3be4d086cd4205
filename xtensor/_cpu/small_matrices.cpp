#include "_cpu/small_matrices.h"

#include <atomic>

#include "_cpu/walk.h"

namespace xt::cpu {
namespace {

constexpr int kMostLanes = 8;
// The vectors of each buffer that a round fills, unless one bundle takes more.
constexpr int kRoundVectors = 128;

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

// An operand or a result, and where its matrices lie in a buffer.
struct Staged {
  const Tensor& x;
  int pitch;     // in vectors, from one bundle to the next
  int64_t step;  // from one matrix to the next in memory
  bool is_input;

  // `count` matrices, which are those from number `first` on in the buffer.
  void move(double* bundles, int lanes, char* at, int first, int count) const {
    const int64_t rows = x.shape[x.ndim() - 2], columns = x.shape.back(), item = itemsize(x.dtype);
    const bool is_dense = step == rows * columns * item &&
                          (rows == 1 || x.strides[x.ndim() - 2] == columns * item) &&
                          (columns == 1 || x.strides.back() == item);
    const MatrixMove shuffle = is_dense && count >= lanes
                                   ? loops->matrix_move(x.dtype, rows * columns, is_input)
                                   : nullptr;
    const auto singly = x.dtype == DType::float64
                            ? (is_input ? move_matrix<double, true> : move_matrix<double, false>)
                            : (is_input ? move_matrix<float, true> : move_matrix<float, false>);
    int lane = first % lanes;
    bundles += (first - lane) * pitch;
    for (int some; count; count -= some, at += some * step) {
      if (shuffle && lane == 0 && count >= lanes) {
        some = count / lanes * lanes;
        shuffle(bundles, pitch, at, some / lanes);
        bundles += some * pitch;
      } else {
        some = 1;
        singly(bundles + lane, lanes, at, x);
        if (++lane == lanes) lane = 0, bundles += lanes * pitch;
      }
    }
  }
};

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
  const int pitches[] = {n * n, std::max(n * m, 1)};
  const int per_round = std::max(kRoundVectors / std::max(pitches[0], pitches[1]), 1) * lanes;

  const auto run = [&](int64_t begin, int64_t end) {
    alignas(64) double buffers[2][kLargestSmallMatrix * kLargestSmallMatrix * kMostLanes];
    int doubts[kRoundVectors];
    std::fill(doubtful + begin, doubtful + end, false);
    for (int64_t first = begin; first < end; first += per_round) {
      const int count = std::min<int64_t>(per_round, end - first), bundles = ceil_div(count, lanes);
      // In runs of evenly spaced matrices.
      const auto move = [&](size_t from, size_t to) {
        for (int done = 0, some; done < count; done += some) {
          Pointers at = walk.origin();
          walk.seek(at, 0, first + done);
          some = std::min<int64_t>(count - done, walk.extent(0) - (first + done) % walk.extent(0));
          for (size_t k = from; k < to; ++k) {
            const bool is_input = k < in.size();
            const int buffer = is_input ? k : k > in.size() || !ends_in_a;
            const Staged x{is_input ? in[k] : results[k - in.size()], pitches[buffer],
                           walk.stride(0, k), is_input};
            x.move(buffers[buffer], lanes, at[k], done, some);
          }
        }
      };
      for (int k = 0; k < 2 && count % lanes; ++k)
        std::fill_n(buffers[k] + (bundles - 1) * pitches[k] * lanes, pitches[k] * lanes, 0);
      move(0, in.size());
      loops->factorise(kind, buffers[0], buffers[1], n, m, doubts, bundles);
      move(in.size(), operands.size());
      for (int k = 0; k < bundles; ++k) {
        for (int i = k * lanes, bits = doubts[k]; bits && i < count; ++i, bits >>= 1) {
          if (bits & 1) doubtful[first + i] = any = true;
        }
      }
    }
  };
  const int64_t grain = ceil_div(task_size(walk.size() * work, kGrain / 2), work * lanes) * lanes;
  parallel_ranges(walk.size(), grain, run);
  return any;
}

}  // namespace xt::cpu
