// Running totals along lines, and mask compaction, which is the running count of a mask.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// A sink is given the running total at each position of a line, and what it fetched for that.
template <class Out>
struct WriteTotals {
  static int fetch(const auto&, i64, auto) { return 0; }
  static void take(const auto& scan, char* out, i64 position, auto, auto total, int) {
    store(out + position * scan.step[0], convert<Out>(total));
  }
};

// Keeps the source's item, or without a source its position, where the mask is set.
template <class Item>
struct WriteSelected {
  static Item fetch(const auto& scan, i64 position, bool set) {
    if constexpr (sizeof(Item) == sizeof position) {
      if (!scan.source) return position;
    }
    return set ? load<Item>(scan.source + position * sizeof(Item)) : Item{};
  }
  static void take(const auto& scan, char* out, i64, bool set, i64 count, Item item) {
    if (set && count <= scan.room) store(out + (count - 1) * sizeof(Item), item);
  }
};

// The first pass over lines that are cut into segments: it notes only each segment's total.
struct NoteSegments {};

// A block scans one segment of a line, a tile at a time. Neighbouring threads read and write
// neighbouring items, and trade them through shared memory so that each has a run to add up.
//
// The next run starts from a total that was rounded in another order. So that sums of positive
// floats never fall, a run without negative items is capped at that total, and at the next
// segment's.
template <class F, class In, class Sink, class Lines>
struct ScanAlong {
  using Item = typename F::Item;
  using Lane = typename F::Lane;

  char* data[2];       // output, input
  Lane* totals;        // of the segments
  const char* source;  // of a compaction
  i64 segments, segment_length, length;
  i64 step[2];  // along a line
  i64 room;     // in the output of a compaction
  Lines lines;

  static constexpr bool kWrites = !is_same<Sink, NoteSegments>;
  static constexpr bool kCapped = kWrites && Float<Item> && is_same<F, Safe<Sum<Item>>>;
  static constexpr int kRun = sizeof(Item) <= 4 ? 16 : 64 / sizeof(Item), kTile = kRun * kThreads;
  // A gap after every 128 bytes puts the threads' runs in different banks.
  static constexpr int padded(int i) { return i + i / (128 / sizeof(Item)); }

  // The tree is the same for any `count`, so a positive segment never lowers the result.
  Lane fold_segments(const Lane* line, i64 count) const {
    const i64 share = (segments + kThreads - 1) / kThreads;
    Lane own = F::neutral();
    for (i64 i = threadIdx.x * share; i < smaller(count, (threadIdx.x + 1) * share); ++i) {
      own = F::combine(own, line[i]);
    }
    return block_scan<F>(own).total;
  }

  // Past the end, the last item is read again, and then not used.
  void read(Pack<In, 1> (&items)[kRun], const char* in, i64 first, i64 end) const {
    const int last = smaller<i64>(end - first, kTile) - 1;
    in += first * step[1];
#pragma unroll
    for (int j = 0; j < kRun; ++j) {
      items[j] = load_pack<In, 1>(in + smaller<int>(j * kThreads + threadIdx.x, last) * step[1]);
    }
  }

  void operator()() const {
    __shared__ Item tile[padded(kTile)];
    const unsigned segment = blockIdx.x % unsigned(segments);
    const auto line = lines.at(blockIdx.x / unsigned(segments));
    const i64 begin = segment * segment_length, end = smaller(length, begin + segment_length);
    Pack<In, 1> ahead[kRun];
    read(ahead, data[1] + line.offset[1], begin, end);
    const i64 first_segment = blockIdx.x - segment;
    const Lane base =
        kWrites && segment ? fold_segments(totals + first_segment, segment) : F::neutral();
    __shared__ Lane whole, next_base;  // this segment's total, and where the next one starts
    const bool followed = kCapped && segment + 1 < segments;
    if (followed) {
      const Lane next = fold_segments(totals + first_segment, segment + 1);
      if (threadIdx.x == 0) whole = totals[blockIdx.x], next_base = next;
    }
    Lane carry = F::neutral();
    for (i64 first = begin; first < end; first += kTile) {
      const int count = smaller<i64>(end - first, kTile), run = threadIdx.x * kRun;
      Item given[kRun];
#pragma unroll
      for (int j = 0; j < kRun; ++j) {
        given[j] = tile[padded(j * kThreads + threadIdx.x)] = convert<Item>(In(ahead[j].items[0]));
      }
      if (first + kTile < end) read(ahead, data[1] + line.offset[1], first + kTile, end);
      __syncthreads();
      Lane own = F::neutral();
      [[maybe_unused]] bool rises = true;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (run + i >= count) continue;
        own = F::combine(own, Lane(tile[padded(run + i)]));
        if constexpr (kCapped) rises &= tile[padded(run + i)] >= 0;
      }
      const Prefix<Lane> prefix = block_scan<F>(own);
      if constexpr (kWrites) {
        Lane total = F::combine(base, F::combine(carry, prefix.before));
        [[maybe_unused]] Item cap{};
        if constexpr (kCapped) {
          const Lane reached = carry + prefix.after;
          const double most = double(base + reached);
          const bool last =
              followed && double(reached) <= double(whole) && double(next_base) < most;
          cap = !rises ? kInf : last ? double(next_base) : most;
        }
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          total = F::combine(total, Lane(tile[padded(run + i)]));
          Item item = Item(total);
          if constexpr (kCapped) item = cap < item ? cap : item;
          tile[padded(run + i)] = item;
        }
        decltype(Sink::fetch(*this, 0, given[0])) fetched[kRun];
#pragma unroll
        for (int j = 0; j < kRun; ++j) {
          const int i = j * kThreads + threadIdx.x;
          if (i < count) fetched[j] = Sink::fetch(*this, first + i, given[j]);
        }
        __syncthreads();
#pragma unroll
        for (int j = 0; j < kRun; ++j) {
          const int i = j * kThreads + threadIdx.x;
          if (i >= count) continue;
          Sink::take(*this, data[0] + line.offset[0], first + i, given[j], tile[padded(i)],
                     fetched[j]);
        }
      }
      carry = F::combine(carry, prefix.total);
    }
    if (!kWrites && threadIdx.x == 0) totals[blockIdx.x] = carry;
  }
};

// A whole line is scanned by one warp, or if the lines are very short or lie side by side by one
// thread.
template <class F, class In, class Out, bool ByWarp, class Lines>
struct ScanLines {
  char* data[2];  // output, input
  i64 count, length;
  i64 step[2];  // along a line
  Lines lines;

  using Item = typename F::Item;
  using Lane = typename F::Lane;
  static constexpr int kTeam = ByWarp ? kWarp : 1, kBatch = 4;

  void operator()() const {
    if (first_thread() / kTeam >= count) return;
    const auto line = lines.at(first_thread() / kTeam);
    Lane carry = F::neutral();
    for (i64 first = 0; first < length; first += kBatch * kTeam) {
      const i64 own = first + threadIdx.x % kTeam;
      In items[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        const i64 i = smaller(own + j * kTeam, length - 1);
        items[j] = load<In>(data[1] + line.offset[1] + i * step[1]);
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (first + j * kTeam >= length) break;
        const Lane item = Lane(convert<Item>(items[j]));
        const Lane total = F::combine(carry, ByWarp ? warp_scan<F>(item) : item);
        carry = ByWarp ? shuffle(total, kWarp - 1) : total;
        if (const i64 i = own + j * kTeam; i < length) {
          store(data[0] + line.offset[0] + i * step[0], convert<Out>(Item(total)));
        }
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
