// Stable sorts of lines. Items travel as they are and are compared by their keys, so that zeros
// and NaNs keep their order and their bits.
#pragma once

#include "teams.cuh"

namespace xt::cuda {
namespace {

// A block sorts as many short lines as its shared memory holds, by a bitonic network. It writes
// their items, or their `Positions`.
template <class T, Order Direction, bool Positions, class Lines>
struct SortShort {
  char* data[2];  // output, input
  i64 count, length;
  i64 bits;  // a line is padded to 2**bits items
  i64 step[2];
  Lines lines;

  using Key = Bits<sizeof(T)>;
  static constexpr int kItems = 2048;

  void operator()() const {
    __shared__ Key keys[kItems];
    __shared__ unsigned short places[kItems];
    const int shift = bits, padded = 1 << shift;
    const i64 first = i64{blockIdx.x} * (kItems >> shift);
    const int items = smaller<i64>(count - first, kItems >> shift) << shift;
    for (int i = threadIdx.x; i < items; i += kThreads) {
      const int place = places[i] = i & (padded - 1);
      const char* in = data[1] + lines.at(first + (i >> shift)).offset[1];
      keys[i] = place < length ? key_at<T>(in + place * step[1], Direction) : Key(~Key{0});
    }
    for (int merged = 1; merged < padded; merged *= 2) {
      for (int distance = merged; distance; distance /= 2) {
        __syncthreads();
        for (int pair = threadIdx.x; pair < items / 2; pair += kThreads) {
          // The first step of a merge mirrors its second half, so that every run ascends.
          const int low = 2 * pair - (pair & (distance - 1));
          const int high = low ^ (distance == merged ? 2 * merged - 1 : distance);
          const Key a = keys[low], b = keys[high];
          const unsigned short p = places[low], q = places[high];
          if (a < b || (a == b && p < q)) continue;
          keys[low] = b, keys[high] = a, places[low] = q, places[high] = p;
        }
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < items; i += kThreads) {
      if ((i & (padded - 1)) >= length) continue;
      const auto line = lines.at(first + (i >> shift));
      char* out = data[0] + line.offset[0] + (i & (padded - 1)) * step[0];
      if constexpr (Positions) {
        store(out, i64{places[i]});
      } else {
        store(out, load<Key>(data[1] + line.offset[1] + places[i] * step[1]));
      }
    }
  }
};

// Long lines take a radix sort, a byte of the key at a time, with one thread for each digit.
constexpr int kDigits = 256;
static_assert(kDigits == kThreads);

// Adds how often each digit occurs in one segment of a line to `counts`: (lines, bytes, digits).
template <class T, Order Direction, class Lines>
struct CountDigits {
  u64* counts;
  const char* items;
  i64 segments, length, step;
  Lines lines;

  static constexpr int kBytes = sizeof(T), kBatch = 8;

  void operator()() const {
    __shared__ unsigned found[kBytes][kDigits];
    const unsigned line = blockIdx.x / unsigned(segments),
                   segment = blockIdx.x % unsigned(segments);
    const char* in = items + lines.at(line).offset[0];
    for (auto& row : found) row[threadIdx.x] = 0;
    __syncthreads();
    for (i64 first = i64{segment} * (kBatch * kThreads) + threadIdx.x; first < length;
         first += segments * (kBatch * kThreads)) {
      Bits<kBytes> keys[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        keys[j] = key_at<T>(in + smaller(first + j * kThreads, length - 1) * step, Direction);
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (first + j * kThreads >= length) break;
#pragma unroll
        for (int byte = 0; byte < kBytes; ++byte) {
          atomicAdd(&found[byte][keys[j] >> 8 * byte & 255], 1u);
        }
      }
    }
    __syncthreads();
    for (int byte = 0; byte < kBytes; ++byte) {
      const u64 count = found[byte][threadIdx.x];
      if (count) atomicAdd(&counts[(i64{line} * kBytes + byte) * kDigits + threadIdx.x], count);
    }
  }
};

// One pass, in one sweep (Adinets and Merrill). A block orders a tile by one byte, and learns from
// the tiles before it where each digit's items go. With a `Position` type, those go along.
template <class T, Order Direction, class Position, int Run, class Lines>
struct SortByDigit {
  // Items and positions, out and then in. Without positions to read, they count up; without items
  // to write, this is the last pass and positions are written as int64.
  char* data[4];
  const u64* counts;
  volatile u64* notes;  // (tiles, digits), zero before the first pass
  unsigned* counter;
  i64 byte, tiles, length;
  i64 step[4];
  Lines lines;

  using Key = Bits<sizeof(T)>;
  static constexpr bool kCarries = !is_same<Position, bool>;
  static constexpr int kTile = Run * kThreads, kWarps = kThreads / kWarp;
  // A note is a count under a tag, which is higher in each pass so that the notes need no clearing.
  static constexpr int kTagShift = 56;
  u64 own_tag() const { return u64(2 * byte + 1) << kTagShift; }
  u64 running_tag() const { return u64(2 * byte + 2) << kTagShift; }

  unsigned digit_of(Key item) const { return order_key<T>(item, Direction) >> 8 * int(byte) & 255; }

  // How many earlier items of this warp have this digit. `seen` is the warp's count of each.
  static unsigned rank_in_warp(unsigned digit, unsigned* seen) {
    unsigned peers = ~0u;
#pragma unroll
    for (int bit = 0; bit < 8; ++bit) {
      const bool set = digit & 1u << bit;
      const unsigned those = __ballot_sync(~0u, set);
      peers &= set ? those : ~those;
    }
    const unsigned before = __popc(peers & ((1u << threadIdx.x % kWarp) - 1));
    const unsigned earlier = before ? 0 : atomicAdd(seen + digit, unsigned(__popc(peers)));
    return shuffle(earlier, __ffs(peers) - 1) + before;
  }

  // Where the items with this thread's digit go, for the tile that has `note`.
  u64 look_back(const volatile u64* note) const {
    for (u64 before = 0;;) {
      note -= kDigits;
      u64 found;
      do found = *note;
      while (found < own_tag());
      before += found & ((u64{1} << kTagShift) - 1);
      if (found >= running_tag()) return before;
    }
  }

  void operator()() const {
    __shared__ unsigned seen[kWarps][kDigits];
    __shared__ i64 shifts[kDigits];  // from a place in the ordered tile to that in the line
    __shared__ union {
      Key items[kTile];
      Position positions[kTile];
    } ordered;

    for (auto& row : seen) row[threadIdx.x] = 0;
    const unsigned ticket = draw_ticket(counter);
    const unsigned line = ticket / unsigned(tiles), tile = ticket % unsigned(tiles);
    const auto start = lines.at(line);
    const i64 first = i64{tile} * kTile;
    const int count = smaller<i64>(length - first, kTile), warp = threadIdx.x / kWarp;
    const int own = warp * (Run * kWarp) + threadIdx.x % kWarp;

    Key items[Run];
    const char* in = data[2] + start.offset[2] + first * step[2];
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      items[j] = load<Key>(in + smaller(own + j * kWarp, count - 1) * step[2]);
    }
    unsigned ranks[Run];  // with the digit in the low byte
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      // What lies past the end comes last, in a tile whose counts no other reads.
      const unsigned digit = own + j * kWarp < count ? digit_of(items[j]) : 255;
      ranks[j] = rank_in_warp(digit, seen[warp]) << 8 | digit;
    }
    __syncthreads();

    int total = 0;
#pragma unroll
    for (auto& row : seen) total += row[threadIdx.x];
    volatile u64* note = notes + i64{ticket} * kDigits + threadIdx.x;
    if (tile) *note = own_tag() | total;
    const int lower = block_scan<Sum<int>>(total).before;
    unsigned next = lower;
#pragma unroll
    for (auto& row : seen) {
      const unsigned found = row[threadIdx.x];
      row[threadIdx.x] = next;
      next += found;
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      ranks[j] = (ranks[j] >> 8) + seen[warp][ranks[j] & 255];
      ordered.items[ranks[j]] = items[j];
    }

    Position positions[Run];
    if constexpr (kCarries) {
#pragma unroll
      for (int j = 0; j < Run; ++j) {
        const i64 i = first + smaller(own + j * kWarp, count - 1);
        positions[j] = data[3] ? load<Position>(data[3] + start.offset[3] + i * step[3]) : i;
      }
    }
    const u64* whole = counts + (i64{line} * sizeof(Key) + byte) * kDigits;
    const u64 before = tile ? look_back(note) : block_scan<Sum<u64>>(whole[threadIdx.x]).before;
    *note = running_tag() | (before + total);
    shifts[threadIdx.x] = i64(before) - lower;
    __syncthreads();

    unsigned digits[Run];
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      const int i = j * kThreads + threadIdx.x;
      const Key item = ordered.items[i];
      digits[j] = digit_of(item);
      if (i < count && data[0]) {
        store(data[0] + start.offset[0] + (shifts[digits[j]] + i) * step[0], item);
      }
    }
    if constexpr (kCarries) {
      __syncthreads();
#pragma unroll
      for (int j = 0; j < Run; ++j) ordered.positions[ranks[j]] = positions[j];
      __syncthreads();
#pragma unroll
      for (int j = 0; j < Run; ++j) {
        const int i = j * kThreads + threadIdx.x;
        if (i >= count) break;
        char* out = data[1] + start.offset[1] + (shifts[digits[j]] + i) * step[1];
        data[0] ? store(out, ordered.positions[i]) : store(out, i64(ordered.positions[i]));
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
