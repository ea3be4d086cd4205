// Matrix products that cuBLAS cannot do: integers, bools, and sizes past 32 bits.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// A block computes 16 by 16 results, from tiles of both operands in shared memory.
template <class T, class Batches>
struct Matmul {
  char* data[3];  // output (row-major), a, b
  i64 tasks, m, n, k;
  i64 a_step[2], b_step[2];  // between rows, and between columns
  Batches batches;

  static constexpr int kTile = 16;
  // Unsigned, so that integers wrap. For bools the sum counts the true products.
  using Lane = Either<Integer<T>, Either<sizeof(T) == 8 || is_same<T, bool>, u64, unsigned>,
                      Either<is_complex<T>, Complex<double>, double>>;

  void operator()() const {
    __shared__ Lane a[kTile][kTile], b[kTile][kTile];
    const int y = threadIdx.x / kTile, x = threadIdx.x % kTile;
    const i64 across = (n + kTile - 1) / kTile, down = (m + kTile - 1) / kTile;
    for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
      const auto batch = batches.at(task / across / down);
      const i64 row = task / across % down * kTile + y, column = task % across * kTile + x;
      const char* a_row = data[1] + batch.offset[1] + row * a_step[0];
      const char* b_column = data[2] + batch.offset[2] + column * b_step[1];
      Lane sum = 0;
      for (i64 depth = 0; depth < k; depth += kTile) {
        const bool has_a = row < m && depth + x < k, has_b = column < n && depth + y < k;
        a[y][x] = has_a ? convert<Lane>(load<T>(a_row + (depth + x) * a_step[1])) : Lane(0);
        b[y][x] = has_b ? convert<Lane>(load<T>(b_column + (depth + y) * b_step[0])) : Lane(0);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < kTile; ++i) sum = sum + a[y][i] * b[i][x];
        __syncthreads();
      }
      if (row < m && column < n) {
        store(data[0] + batch.offset[0] + (row * n + column) * sizeof(T), convert<T>(sum));
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
