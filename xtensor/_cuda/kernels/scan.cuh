// Running totals along lines, and mask compaction, which is the running count of a mask.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// A sink receives the running total at each position of a line.
template <class T, class Out>
struct WriteTotals {
  static void take(const auto& scan, char* out, i64 position, auto, auto total) {
    store(out + position * scan.step[0], convert<Out>(T(total)));
  }
};

// Keeps the source's item, or without a source its position, where the mask is set.
template <class Item>
struct WriteSelected {
  static void take(const auto& scan, char* out, i64 position, i64 set, i64 count) {
    if (!set || count > scan.room) return;
    out += (count - 1) * sizeof(Item);
    if (scan.data[3]) {
      store(out, load<Item>(scan.data[3] + position * sizeof(Item)));
    } else if constexpr (sizeof(Item) == sizeof position) {
      store(out, position);
    }
  }
};

// The first pass over lines that are cut into segments: it notes only each segment's total.
struct NoteSegments {};

// A block scans one segment of a line, a tile at a time.
template <class F, class In, class Sink, class Lines>
struct ScanAlong {
  char* data[4];  // output, input, the segments' totals, the source of a compaction
  i64 tasks, segments, segment_length, length;
  i64 step[2];  // along a line: output, input
  i64 room;     // in the output of a compaction
  Lines lines;  // output, input

  using Lane = typename F::Lane;
  static constexpr int kRun = 8;  // consecutive items for each thread

  Lane fold_earlier_segments(i64 task) const {
    const i64 count = task % segments, share = (count + kThreads - 1) / kThreads;
    const Lane* totals = reinterpret_cast<const Lane*>(data[2]) + (task - count);
    Lane own = F::neutral();
    for (i64 i = threadIdx.x * share; i < smaller(count, (threadIdx.x + 1) * share); ++i) {
      own = F::combine(own, totals[i]);
    }
    return block_scan<F>(own).total;
  }

  void operator()() const {
    constexpr bool kWrites = !is_same<Sink, NoteSegments>;
    for (i64 task = blockIdx.x; task < tasks; task += gridDim.x) {
      const auto line = lines.at(task / segments);
      const i64 begin = task % segments * segment_length;
      const i64 end = smaller(length, begin + segment_length);
      Lane carry = kWrites && begin ? fold_earlier_segments(task) : F::neutral();
      for (i64 tile = begin; tile < end; tile += kThreads * kRun) {
        const i64 first = tile + threadIdx.x * kRun;
        Lane items[kRun], own = F::neutral();
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          if (first + i >= end) continue;
          const In item = load<In>(data[1] + line.offset[1] + (first + i) * step[1]);
          items[i] = convert<typename F::Item>(item);
          own = F::combine(own, items[i]);
        }
        const Prefix<Lane> prefix = block_scan<F>(own);
        if constexpr (kWrites) {
          Lane total = F::combine(carry, prefix.before);
#pragma unroll
          for (int i = 0; i < kRun; ++i) {
            if (first + i >= end) continue;
            total = F::combine(total, items[i]);
            Sink::take(*this, data[0] + line.offset[0], first + i, items[i], total);
          }
        }
        carry = F::combine(carry, prefix.total);
      }
      if (!kWrites && threadIdx.x == 0) reinterpret_cast<Lane*>(data[2])[task] = carry;
    }
  }
};

// A thread scans a whole line, for lines that are short or lie side by side.
template <class F, class In, class Out, class Lines>
struct ScanAcross {
  char* data[4];  // as for ScanAlong
  i64 count, length;
  i64 step[2];  // along a line: output, input
  Lines lines;

  void operator()() const {
    using Item = typename F::Item;
    for (i64 index = first_thread(); index < count; index += all_threads()) {
      const auto line = lines.at(index);
      char* __restrict__ out = data[0] + line.offset[0];
      const char* __restrict__ in = data[1] + line.offset[1];
      auto total = F::neutral();
#pragma unroll 4
      for (i64 i = 0; i < length; ++i) {
        total = F::combine(total, typename F::Lane(convert<Item>(load<In>(in + i * step[1]))));
        store(out + i * step[0], convert<Out>(Item(total)));
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
