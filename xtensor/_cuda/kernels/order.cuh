// Top-k and binary search.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// For k up to 32. A warp reads a line, and each lane holds one of the best items so far, in order.
// Few items beat the k-th, so little is done but the reading.
template <class T, Order Direction, class Lines>
struct SelectFew {
  char* data[2];  // output, input
  i64 count, length, k;
  i64 step[2];
  Lines lines;

  using Key = Bits<sizeof(T)>;
  static constexpr int kBatch = 8;  // loads in flight

  struct Entry {
    Key key;
    int position;  // -1 in a lane that holds nothing yet

    bool precedes(Key later) const { return position >= 0 && key <= later; }
  };

  void operator()() const {
    const int lane = threadIdx.x % kWarp;
    if (first_thread() / kWarp >= count) return;
    const auto line = lines.at(first_thread() / kWarp);
    Entry own{0, -1};
    Key bar = 0;
    for (int batch = 0; batch < length; batch += kBatch * kWarp) {
      Key keys[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        const i64 i = smaller<i64>(batch + j * kWarp + lane, length - 1);
        keys[j] = key_at<T>(data[1] + line.offset[1] + i * step[1], Direction);
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        const int first = batch + j * kWarp;
        unsigned pending =
            __ballot_sync(~0u, first + lane < length && (first == 0 || keys[j] < bar));
        if (!pending) continue;
        for (; pending; pending &= pending - 1) {
          const int source = __ffs(pending) - 1;
          const Entry added{shuffle(keys[j], source), first + source};
          const Entry above = shuffle(own, (lane - 1) & (kWarp - 1));
          if (!own.precedes(added.key)) own = lane && !above.precedes(added.key) ? above : added;
        }
        bar = shuffle(own.key, k - 1);
      }
    }
    if (lane < k) store(data[0] + line.offset[0] + lane * step[0], i64{own.position});
  }
};

// A block keeps the k least keys of one segment of a line, in the order in which they lie. It
// finds the k-th by counting, a byte at a time from the top.
template <class T, Order Direction, class Lines>
struct Select {
  char* data[4];  // input, its own positions if it is an earlier selection, keys, positions
  i64 tasks, segments, length, step, k;
  Lines lines;

  using Key = Bits<sizeof(T)>;

  struct Bar {
    Key key;   // the k-th least
    i64 ties;  // how many items with that key are kept
  };

  Bar find_bar(const char* in, i64 begin, i64 end) const {
    __shared__ unsigned counts[kThreads];
    __shared__ Bar shared;
    Bar bar{0, k};
    for (int shift = 8 * sizeof(Key) - 8; shift >= 0; shift -= 8) {
      counts[threadIdx.x] = 0;
      __syncthreads();
      for (i64 i = begin + threadIdx.x; i < end; i += kThreads) {
        const Key key = key_at<T>(in + i * step, Direction);
        if ((key ^ bar.key) >> shift < 256) atomicAdd(&counts[key >> shift & 255], 1u);
      }
      __syncthreads();
      const i64 own = counts[threadIdx.x], before = block_scan<Sum<i64>>(own).before;
      if (before < bar.ties && bar.ties <= before + own) {
        shared = {Key(bar.key | Key(threadIdx.x) << shift), bar.ties - before};
      }
      __syncthreads();
      bar = shared;
    }
    return bar;
  }

  void operator()() const {
    for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
      const i64 line = task / segments, segment = task % segments;
      const i64 begin = segment * length / segments, end = (segment + 1) * length / segments;
      const char* in = data[0] + lines.at(line).offset[0];
      const i64* earlier = reinterpret_cast<const i64*>(data[1]);
      const Bar bar = find_bar(in, begin, end);
      // Keys below the bar are counted in the low half of a word, and ties in the high half.
      i64 seen = 0;
      for (i64 tile = begin; tile < end; tile += kThreads) {
        const i64 i = tile + threadIdx.x;
        const Key key = i < end ? key_at<T>(in + i * step, Direction) : 0;
        const bool below = i < end && key < bar.key, tied = i < end && key == bar.key;
        const Prefix<i64> prefix = block_scan<Sum<i64>>(below | i64{tied} << 32);
        const i64 before = seen + prefix.before, ties = before >> 32;
        seen += prefix.total;
        const i64 slot = unsigned(before) + smaller(ties, bar.ties);
        if ((below || (tied && ties < bar.ties)) && slot < k) {
          reinterpret_cast<Key*>(data[2])[task * k + slot] = key;
          reinterpret_cast<i64*>(data[3])[task * k + slot] =
              earlier ? earlier[line * length + i] : i;
        }
      }
    }
  }
};

// Puts the k selected positions of each line in order: a thread counts the keys before its own.
template <class Key, class Lines>
struct Rank {
  char* data[3];  // output, keys, positions
  i64 count, k, step;
  Lines lines;

  void operator()() const {
    for (i64 index = first_thread(); index < count; index += all_threads()) {
      const i64 line = index / k, own = index - line * k;
      const Key* keys = reinterpret_cast<const Key*>(data[1]) + line * k;
      const Key key = keys[own];
      int rank = 0;
      for (int i = 0; i < k; ++i) rank += keys[i] < key || (keys[i] == key && i < own);
      store(data[0] + lines.at(line).offset[0] + rank * step, load<i64>(data[2] + 8 * index));
    }
  }
};

template <class T>
struct Search {
  char* data[3];  // output, sorted items, values
  i64 count, length, step, right;

  void operator()() const {
    for (i64 index = first_thread(); index < count; index += all_threads()) {
      const auto key = key_at<T>(data[2] + index * sizeof(T), Order::ascending);
      i64 found = 0;
      for (i64 left = length + 1; left > 1; left -= left / 2) {
        const auto probe = key_at<T>(data[1] + (found + left / 2 - 1) * step, Order::ascending);
        if (probe < key || (right && probe == key)) found += left / 2;
      }
      store(data[0] + 8 * index, found);
    }
  }
};

}  // namespace
}  // namespace xt::cuda
