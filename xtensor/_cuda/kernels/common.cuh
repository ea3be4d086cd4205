// What all kernels share.
//
// A kernel is a struct of 64-bit words that travels by value. Python lists the words, and asserts
// each member's offset when it compiles the kernel.
// Every block has kThreads threads, and every function is a device function.
#pragma once

#ifdef __CUDACC_RTC__
#define __builtin_memcpy memcpy
#define XT_OFFSET(Struct, member) __INTADDR__(&((Struct*)0)->member)  // NVRTC 12 has no offsetof
#else
#define XT_OFFSET __builtin_offsetof
#endif

#include "_ops/apply.h"
#include "_ops/order.h"
#include "_ops/reduction_folds.h"
#include "_ops/windows.h"

namespace xt::cuda {
namespace {

using namespace ops;
using i64 = long long;
using u64 = unsigned long long;

constexpr int kThreads = 256;
constexpr int kWarp = 32;

inline i64 first_thread() { return i64{blockIdx.x} * kThreads + threadIdx.x; }
inline i64 all_threads() { return i64{gridDim.x} * kThreads; }

// Half types are computed in float.
template <class T>
using Working = Either<Half<T>, float, T>;

// Items that are read or written together, up to 16 bytes in one access. Imported bools may hold
// any byte.
template <class T, int Count>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Pack {
  Either<is_same<T, bool>, unsigned char, T> items[Count];
};

template <class T, int Count>
Pack<T, Count> load_pack(const char* from) {
  return *reinterpret_cast<const Pack<T, Count>*>(from);
}
template <class T>
T load(const char* from) {
  return T(load_pack<T, 1>(from).items[0]);
}
template <class T>
void store(char* to, T value) {
  *reinterpret_cast<Pack<T, 1>*>(to) = {{value}};
}

template <class T>
Bits<sizeof(T)> key_at(const char* address, Order order) {
  return order_key<T>(load<Bits<sizeof(T)>>(address), order);
}

// Divides numbers under 2**31 by a multiplication and a shift.
struct Divisor {
  i64 magic, shift;

  unsigned quotient(unsigned n) const { return (__umulhi(n, magic) + n) >> shift; }
};

// An index space that N strided operands share, axis 0 innermost. Unless it is `Large`, it has
// under 2**31 positions.
template <int N, int Rank, bool Large>
struct Walk {
  i64 extent[Rank];
  Divisor by_extent[Rank];
  i64 stride[Rank][N];

  struct Place {
    i64 offset[N];
    i64 column, row;  // the coordinates on axes 0 and 1
  };

  Place at(i64 position) const {
    Place place{};
    Either<Large, u64, unsigned> rest = position;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      auto coordinate = rest;
      if (axis + 1 < Rank) {
        rest = Large ? rest / u64(extent[axis]) : by_extent[axis].quotient(rest);
        coordinate -= rest * decltype(rest)(extent[axis]);
      }
      if (axis == 0) place.column = coordinate;
      if (axis == 1) place.row = coordinate;
#pragma unroll
      for (int k = 0; k < N; ++k) place.offset[k] += i64(coordinate) * stride[axis][k];
    }
    return place;
  }
};

// The `value` that lane `source` of this warp holds. The whole warp must call this.
template <class T>
T shuffle(T value, int source) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_sync(~0u, word, source);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

template <class Lane>
struct Prefix {
  Lane before;  // the fold of the threads before this one
  Lane after;   // the next thread's `before`
  Lane total;   // the fold of the whole block
};

// The fold of the lanes up to and including this one. The whole warp must call this.
//
// Each round adds the total of a group's first half to all of its second (Sklansky's scan), so that
// the sums of positive floats ascend however they round.
template <class F>
typename F::Lane warp_scan(typename F::Lane value) {
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const auto earlier = shuffle(value, ((lane & -distance) - 1) & (kWarp - 1));
    if (lane & distance) value = F::combine(earlier, value);
  }
  return value;
}

// The whole block must call this.
template <class F>
Prefix<typename F::Lane> block_scan(typename F::Lane value) {
  using Lane = typename F::Lane;
  __shared__ Lane warps[kThreads / kWarp];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  value = warp_scan<F>(value);
  const Lane previous = shuffle(value, (lane - 1) & (kWarp - 1));
  __syncthreads();  // an earlier call may still be reading
  if (lane == kWarp - 1) warps[warp] = value;
  __syncthreads();
  Prefix<Lane> result{F::neutral(), F::neutral(), F::neutral()};
#pragma unroll
  for (int i = 0; i < kThreads / kWarp; ++i) {
    if (i == warp) result.before = lane ? F::combine(result.total, previous) : result.total;
    if (i == warp) result.after = F::combine(result.total, value);
    result.total = F::combine(result.total, warps[i]);
  }
  return result;
}

}  // namespace
}  // namespace xt::cuda
