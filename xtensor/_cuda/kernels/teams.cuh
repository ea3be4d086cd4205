// Merging the totals of threads, and of blocks. Totals are merged in a fixed order.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// Merges the totals of the `team` threads that lie `spacing` apart, and each of them gets the
// result. Both are powers of two, and the whole block must call this.
template <class State>
State merge_team(State total, int team, int spacing) {
  constexpr int kWords = (sizeof(State) + 3) / 4;
  __shared__ unsigned handed[kThreads][kWords | 1];  // an odd length spreads over the banks
  for (int distance = spacing; distance < team * spacing; distance *= 2) {
    if (distance < kWarp) {
      total.add(shuffle(total, (threadIdx.x ^ distance) % kWarp));
      continue;
    }
    unsigned words[kWords] = {};
    __builtin_memcpy(words, &total, sizeof total);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kWords; ++i) handed[threadIdx.x][i] = words[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = handed[threadIdx.x ^ distance][i];
    State other;
    __builtin_memcpy(static_cast<void*>(&other), words, sizeof other);
    total.add(other);
  }
  return total;
}

// A total that one block leaves for another of the same launch. It is read past the caches of the
// multiprocessors, which do not follow each other's writes.
template <class State>
struct Shared {
  static constexpr int kWords = (sizeof(State) + 7) / 8;
  static_assert(sizeof(State) <= 64, "gpu.py leaves no more room");
  volatile u64 words[kWords];

  void write(const State& total) {
    u64 own[kWords] = {};
    __builtin_memcpy(own, &total, sizeof total);
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = own[i];
  }
  State read() const {
    u64 own[kWords];
#pragma unroll
    for (int i = 0; i < kWords; ++i) own[i] = words[i];
    State total;
    __builtin_memcpy(static_cast<void*>(&total), own, sizeof total);
    return total;
  }
};

// How many blocks have come to this counter before, the last of `blocks` leaving it at zero again.
// What each wrote before it came can be read by the later ones. The whole block must call this.
inline unsigned arrive(unsigned* counter, unsigned blocks) {
  __shared__ unsigned earlier;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    earlier = atomicInc(counter, blocks - 1);
    __threadfence();
  }
  __syncthreads();
  return earlier;
}

// Numbers the blocks in the order in which they start. A block may wait for any of a lower number,
// as that one is running or done. The whole block must call this, once.
inline unsigned draw_ticket(unsigned* counter) {
  __shared__ unsigned ticket;
  if (threadIdx.x == 0) ticket = atomicInc(counter, gridDim.x - 1);
  __syncthreads();
  return ticket;
}

}  // namespace
}  // namespace xt::cuda
