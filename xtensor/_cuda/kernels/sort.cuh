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

// The lanes whose `value` has this `bit` as this lane's has. The whole warp must call this.
inline unsigned lanes_that_agree(unsigned value, unsigned bit) {
#ifdef __CUDACC_RTC__  // which makes twice as many instructions of the C++
  unsigned lanes;
  asm volatile(
      "{ .reg .pred set; .reg .b32 kept; and.b32 kept, %1, %2; setp.ne.u32 set, kept, 0;"
      "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(value), "r"(bit));
  return lanes;
#else
  const unsigned set = __ballot_sync(~0u, value & bit);
  return value & bit ? set : ~set;
#endif
}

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
// It is `Dense` if every line is contiguous.
template <class T, Order Direction, class Position, int Run, int Back, bool Dense, class Lines>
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
    for (int bit = 0; bit < 8; ++bit) peers &= lanes_that_agree(digit, 1u << bit);
    const unsigned lane = threadIdx.x % kWarp, last = 31 - __clz(peers);
    const unsigned before = __popc(peers & ((1u << lane) - 1));
    return shuffle(lane == last ? atomicAdd(seen + digit, before + 1) : 0, last) + before;
  }

  template <class Item>
  char* at(int k, const auto& start, i64 position) const {
    return data[k] + start.offset[k] + position * (Dense ? i64{sizeof(Item)} : step[k]);
  }

  // This thread's items of a tile, a warp apart. Past the end, the last is read again.
  template <class Item>
  void read(Item (&items)[Run], int k, const auto& start, i64 first, int own, int count) const {
    if (count == kTile) {
#pragma unroll
      for (int j = 0; j < Run; ++j)
        items[j] = load<Item>(at<Item>(k, start, first + own + j * kWarp));
    } else {
#pragma unroll
      for (int j = 0; j < Run; ++j) {
        items[j] = load<Item>(at<Item>(k, start, first + smaller(own + j * kWarp, count - 1)));
      }
    }
  }

  // Where the items with this thread's digit go, for the tile that has `note`. It reads the notes
  // of `Back` tiles at once, as each read is a trip to the cache.
  u64 look_back(const volatile u64* note, int tile) const {
    for (u64 before = 0;; note -= Back * kDigits, tile -= Back) {
      u64 found[Back];
#pragma unroll
      for (int j = 0; j < Back; ++j) found[j] = j < tile ? note[-(j + 1) * kDigits] : 0;
#pragma unroll
      for (int j = 0; j < Back; ++j) {
        while (found[j] < own_tag()) found[j] = note[-(j + 1) * kDigits];
        before += found[j] & ((u64{1} << kTagShift) - 1);
        if (found[j] >= running_tag()) return before;
      }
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
    read(items, 2, start, first, own, count);
    unsigned ranks[Run];  // with the digit in the low byte
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      // What lies past the end comes last, in a tile whose counts no other reads.
      const unsigned digit = digit_of(items[j]) | (j * kWarp < count - own ? 0 : 255);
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
      for (int j = 0; j < Run; ++j) positions[j] = first + own + j * kWarp;
      if (data[3]) read(positions, 3, start, first, own, count);
    }
    const u64* whole = counts + (i64{line} * sizeof(Key) + byte) * kDigits;
    const u64 before =
        tile ? look_back(note, tile) : block_scan<Sum<u64>>(whole[threadIdx.x]).before;
    *note = running_tag() | (before + total);
    shifts[threadIdx.x] = i64(before) - lower;
    __syncthreads();

    unsigned digits[Run];
#pragma unroll
    for (int j = 0; j < Run; ++j) {
      const int i = j * kThreads + threadIdx.x;
      const Key item = ordered.items[i];
      digits[j] = digit_of(item);
      if (i < count && (data[0] || !kCarries))
        store(at<Key>(0, start, shifts[digits[j]] + i), item);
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
        const i64 place = shifts[digits[j]] + i;
        data[0] ? store(at<Position>(1, start, place), ordered.positions[i])
                : store(at<i64>(1, start, place), i64(ordered.positions[i]));
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
