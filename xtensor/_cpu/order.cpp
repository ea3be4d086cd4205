// Sorts, top-k and binary search, on unsigned keys that order as the items do.
#include <array>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "_cpu/allocator.h"
#include "_cpu/backend.h"
#include "_cpu/stage.h"
#include "_cpu/walk.h"
#include "_ops/element.h"
#include "_ops/order.h"

namespace xt::cpu {
namespace {

using ops::Order;

// Complex items never come here.
template <class T>
uint64_t key_at(const char* at, Order order = Order::ascending) {
  ops::Bits<sizeof(T)> bits;
  std::memcpy(&bits, at, sizeof bits);
  return ops::order_key<T>(bits, order);
}

struct Record {
  uint64_t key;
  int64_t position;

  bool operator<(const Record& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

void insertion_sort(Record* records, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    const Record record = records[i];
    int64_t at = i;
    for (; at > 0 && record.key < records[at - 1].key; --at) records[at] = records[at - 1];
    records[at] = record;
  }
}

// A stable radix sort from the top digit down. Each level spreads its buckets over the range of
// keys that it really holds, so floats that crowd into a few exponents cost little more.
void radix_sort(Record* records, Record* spare, int64_t count) {
  constexpr int64_t kFew = 24;
  if (count <= kFew) return insertion_sort(records, count);
  uint64_t low = records[0].key, high = low;
  for (int64_t i = 1; i < count; ++i) {
    low = std::min(low, records[i].key);
    high = std::max(high, records[i].key);
  }
  if (low == high) return;
  const int digit = std::min<int>(std::bit_width(uint64_t(count)), 11);
  const int shift = std::max<int>(std::bit_width(high - low), digit) - digit;
  const int64_t buckets = ((high - low) >> shift) + 1;
  const Scratch<int64_t> ends(buckets);
  std::fill_n(ends.data(), buckets, 0);
  for (int64_t i = 0; i < count; ++i) ++ends[(records[i].key - low) >> shift];
  for (int64_t b = 0, start = 0; b < buckets; ++b) start += std::exchange(ends[b], start);
  for (int64_t i = 0; i < count; ++i) spare[ends[(records[i].key - low) >> shift]++] = records[i];

  parallel_ranges(buckets, count < kGrain ? buckets : 4, [&](int64_t first, int64_t last) {
    const int64_t begin = first ? ends[first - 1] : 0;
    for (int64_t b = first, start = begin; b < last; start = ends[b++]) {
      if (ends[b] - start > kFew) radix_sort(spare + start, records + start, ends[b] - start);
    }
    // One pass finishes all the small buckets.
    std::copy(spare + begin, spare + ends[last - 1], records + begin);
    insertion_sort(records + begin, ends[last - 1] - begin);
  });
}

// One line of an input, and the line of positions or items to fill.
struct Line {
  char* out;
  const char* in;
  int64_t out_step, in_step, wanted, length;
  DType dtype;

  void write(const Record* records) const {
    parallel_ranges(wanted, 4 * kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        std::memcpy(out + i * out_step, &records[i].position, 8);
    });
  }
};

// A counting sort of single bytes, which needs no records.
template <class T, bool Items>
void count_line(const Line& line, Order order) {
  constexpr int64_t kMostParts = 16;
  const int64_t share = std::max(4 * kGrain, ceil_div(line.length, kMostParts));
  const int64_t parts = ceil_div(line.length, share);
  const Scratch<std::array<int64_t, 256>> starts(parts);
  const auto each_part = [&](const auto& visit) {
    parallel_ranges(line.length, share, [&](int64_t begin, int64_t end) {
      visit(Line(line), starts[begin / share].data(), begin, end);
    });
  };
  each_part([order](const Line own, int64_t* counts, int64_t begin, int64_t end) {
    std::fill_n(counts, 256, 0);
    for (int64_t i = begin; i < end; ++i) ++counts[key_at<T>(own.in + i * own.in_step, order)];
  });
  char item_of[256] = {};
  for (int byte = 255; Items && byte >= 0; --byte) {
    const char item = byte;
    item_of[key_at<T>(&item, order)] = item;
  }
  for (int64_t key = 0, start = 0; key < 256; ++key) {
    const int64_t first = start;
    for (int64_t part = 0; part < parts; ++part) start += std::exchange(starts[part][key], start);
    if (Items && start > first)
      loops->move(1)({line.out + first * line.out_step, 0, line.out_step}, {&item_of[key]}, 1,
                     start - first);
  }
  if (Items) return;
  // In steps, since a load that follows a store to a place not yet known may have to wait for it.
  each_part([order](const Line own, int64_t* next, int64_t begin, int64_t end) {
    for (; begin < end; begin += 256) {
      const int count = std::min<int64_t>(256, end - begin);
      int64_t places[256];
      for (int i = 0; i < count; ++i)
        places[i] = key_at<T>(own.in + (begin + i) * own.in_step, order);
      for (int i = 0; i < count; ++i) places[i] = next[places[i]]++;
      for (int64_t i = 0, position = begin; i < count; ++i, ++position) {
        // Another thread may have changed the items since they were counted.
        char* to = own.out + std::min(places[i], own.length - 1) * own.out_step;
        __builtin_prefetch(to + 64, 1);  // the processor cannot follow so many streams
        std::memcpy(to, &position, 8);
      }
    }
  });
}

template <class T, bool Items>
void rank_line(const Line line, Order order) {
  constexpr int kMost = 128;
  uint64_t keys[kMost + 8];
  int64_t places[kMost];
  for (int i = 0; i < line.length; ++i) keys[i] = key_at<T>(line.in + i * line.in_step, order);
  std::fill_n(keys + line.length, 8, 0);
  loops->rank(places, keys, line.length);
  for (int64_t i = 0; i < line.length; ++i) {
    char* to = line.out + places[i] * line.out_step;
    Items ? std::memcpy(to, line.in + i * line.in_step, sizeof(T)) : std::memcpy(to, &i, sizeof i);
  }
}

// Writes the positions that sort a line, or its items in that order.
template <class T, bool Items>
void sort_line(const Line& line, Order order) {
  if (line.length <= 2 * loops->vector_bytes) return rank_line<T, Items>(line, order);
  if constexpr (sizeof(T) == 1) return count_line<T, Items>(line, order);
  const Scratch<Record> records(2 * line.length);
  parallel_ranges(line.length, 4 * kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      records[i] = {key_at<T>(line.in + i * line.in_step, order), i};
    }
  });
  radix_sort(records.data(), &records[line.length], line.length);
  if (!Items) return line.write(records.data());
  for (int64_t i = 0; i < line.length; ++i) {
    std::memcpy(line.out + i * line.out_step, line.in + records[i].position * line.in_step,
                sizeof(T));
  }
}

// An item that at least `wanted` of the `count` contiguous ones at `in` reach: when they are seen
// as rows, the worst of the best columns' extremes. Null where that is unknown or would not pay.
template <class T>
const char* find_threshold(const Line& line, Order order, const char* in, int64_t count,
                           Buffer& extremes) {
  const int64_t columns = std::max<int64_t>(32, std::bit_ceil<uint64_t>(3 * line.wanted));
  if (is_half(line.dtype) || line.in_step != sizeof(T) || columns > kMaxTotals ||
      count < 4 * columns) {
    return nullptr;
  }
  const Reduction op = order == Order::ascending ? Reduction::min : Reduction::max;
  const ReduceLoops& steps = *loops->reduce(op, line.dtype);
  alignas(64) char totals[kMaxTotals * sizeof(T)];
  steps.start(totals, columns);
  steps.fold_across(totals, {in, count / columns, columns, columns * line.in_step});
  steps.finish(extremes.data, totals, columns, {});

  using Key = ops::Bits<sizeof(T)>;
  Key keys[kMaxTotals], chosen[kMaxTotals];
  for (int i = 0; i < columns; ++i)
    chosen[i] = keys[i] = key_at<T>(extremes.data + i * sizeof(T), order);
  std::nth_element(chosen, chosen + line.wanted - 1, chosen + columns);
  const Key key = chosen[line.wanted - 1];
  if (key == Key(~Key{0})) return nullptr;  // NaN
  return extremes.data + (std::find(keys, keys + columns, key) - keys) * sizeof(T);
}

// Calls `visit(i)` for each item of [begin, end) that reaches the threshold, through vector loops.
template <class Visit>
void for_each_candidate(const Line& line, Order order, const char* threshold, int64_t begin,
                        int64_t end, const Visit& visit) {
  constexpr int64_t kRun = 256;
  const MapLoop compare =
      loops->map(order == Order::ascending ? Op::less_equal : Op::greater_equal, line.dtype);
  Buffer repeated;
  loops->move(line.in_step)({repeated.data, 0, line.in_step}, {const_cast<char*>(threshold), 0, 0},
                            1, kRun);
  for (; begin < end; begin += kRun) {
    alignas(64) char mask[kRun];
    const char* const operands[] = {line.in + begin * line.in_step, repeated.data};
    const int64_t count = std::min(kRun, end - begin);
    compare(mask, operands, count);
    for (const char* at = mask;
         (at = static_cast<const char*>(std::memchr(at, 1, mask + count - at))); ++at) {
      visit(begin + (at - mask));
    }
  }
}

// Appends the best `wanted` items of [begin, end) and perhaps a few more, unordered. Once enough
// are known, a candidate costs one comparison with the worst of them.
template <class T>
void select_best(const Line& line, Order order, int64_t begin, int64_t end,
                 std::vector<Record>& best) {
  const int64_t wanted = line.wanted, room = 2 * wanted + 32;
  std::optional<uint64_t> bar;
  best.reserve(std::min(room, end - begin));
  const auto consider = [&](int64_t i) {
    const uint64_t key = key_at<T>(line.in + i * line.in_step, order);
    if (bar && key >= *bar) return;
    best.push_back({key, i});
    if (std::ssize(best) < room) return;
    std::nth_element(best.begin(), best.begin() + wanted - 1, best.end());
    best.resize(wanted);
    bar = best.back().key;
  };
  // A block is read twice, so it must stay in cache.
  constexpr int64_t kBlock = (256 << 10) / sizeof(T);
  for (Buffer extremes; begin < end; begin += kBlock) {
    const int64_t stop = std::min(end, begin + kBlock);
    const char* in = line.in + begin * line.in_step;
    if (const char* threshold = find_threshold<T>(line, order, in, stop - begin, extremes)) {
      for_each_candidate(line, order, threshold, begin, stop, consider);
    } else {
      for (int64_t i = begin; i < stop; ++i) consider(i);
    }
  }
}

template <class T>
void select_line(const Line& line, Order order) {
  const int64_t share = std::max({2 * kGrain, 64 * line.wanted, line.length / 16});
  std::vector<std::vector<Record>> parts(ceil_div(line.length, share));
  parallel_ranges(line.length, share, [&](int64_t begin, int64_t end) {
    select_best<T>(line, order, begin, end, parts[begin / share]);
  });
  std::vector<Record>& best = parts[0];
  for (size_t i = 1; i < parts.size(); ++i)
    best.insert(best.end(), parts[i].begin(), parts[i].end());
  std::sort(best.begin(), best.end());
  line.write(best.data());
}

template <class T>
void search_range(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right,
                  int64_t begin, int64_t end) {
  const int64_t length = sorted.shape[0], step = sorted.strides[0];
  // Several searches advance together, so that their cache misses overlap.
  constexpr int64_t kBatch = 16, kNear = 32;
  for (int64_t last = 0; begin < end; begin += kBatch) {
    const int64_t count = std::min(kBatch, end - begin);
    uint64_t keys[kBatch];
    int64_t found[kBatch] = {};
    for (int i = 0; i < count; ++i)
      keys[i] = key_at<T>(values.data + (begin + i) * values.strides[0]);
    const auto is_before = [&](int64_t position, uint64_t key) {
      const uint64_t probe = key_at<T>(sorted.data + position * step);
      return (probe < key) | (right & (probe == key));
    };
    // Values that come in order lie just after the last that was found.
    int64_t left = length + 1;
    if (last + kNear <= length && last > 0 && std::is_sorted(keys, keys + count) &&
        is_before(last - 1, keys[0]) && !is_before(last + kNear - 1, keys[count - 1])) {
      std::fill_n(found, count, last);
      left = kNear;
    }
    if constexpr (std::is_floating_point_v<T>) {
      // Without NaN among the values, plain comparisons give the same order.
      T items[kBatch] = {};
      std::memcpy(items, values.data + begin * sizeof(T), count * sizeof(T));
      const bool are_numbers = std::ranges::all_of(items, [](T x) { return x == x; });
      const auto narrow = [&](auto precedes) {
        for (; left > 1; left -= left / 2) {
          const char* const from = sorted.data + (left / 2 - 1) * step;
          for (int i = 0; i < count; ++i) {
            T probe;
            std::memcpy(&probe, from + found[i] * step, sizeof probe);
            found[i] += -int64_t{precedes(probe, items[i])} & left / 2;
          }
        }
      };
      if (are_numbers) right ? narrow(std::less_equal()) : narrow(std::less());
    }
    for (; left > 1; left -= left / 2) {
      for (int i = 0; i < count; ++i)
        found[i] += is_before(found[i] + left / 2 - 1, keys[i]) * (left / 2);
    }
    last = found[count - 1];
    std::memcpy(out.data + begin * 8, found, count * 8);
  }
}

// Calls `visitor` with a value of the dtype's C++ type.
template <class Visitor>
auto visit_real(DType dtype, const Visitor& visitor) {
  return ops::visit(dtype, [&]<class E>(E) {
    return visitor(std::conditional_t<kind(E::dtype) == Kind::complex, double, typename E::type>{});
  });
}

void for_each_line(const Tensor& out, const Tensor& x, void (*task)(const Line&, Order),
                   Order order) {
  const int last = x.ndim() - 1;
  const Walk lines(x.shape, {&out, &x}, ~(Axes{1} << last));
  parallel_ranges(lines.size(), kGrain / 4 / x.shape[last] + 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      Pointers at = lines.origin();
      lines.seek(at, 0, index);
      task({at[0], at[1], out.strides[last], x.strides[last], out.shape[last], x.shape[last],
            x.dtype},
           order);
    }
  });
}

}  // namespace

void CpuBackend::argsort(const Tensor& out, const Tensor& x, bool descending) {
  for_each_line(out, x, visit_real(x.dtype, []<class T>(T) { return &sort_line<T, false>; }),
                descending ? Order::descending : Order::ascending);
}

// NumPy's vectorised sort is quicker for the others, even with the way to it through Python.
bool CpuBackend::has_sort(const Tensor& x) { return itemsize(x.dtype) == 1 || x.size() <= 1024; }

void CpuBackend::sort(const Tensor& out, const Tensor& x, bool descending) {
  for_each_line(out, x, visit_real(x.dtype, []<class T>(T) { return &sort_line<T, true>; }),
                descending ? Order::descending : Order::ascending);
}

void CpuBackend::top_k(const Tensor& out, const Tensor& x, bool largest) {
  for_each_line(out, x, visit_real(x.dtype, []<class T>(T) { return &select_line<T>; }),
                largest ? Order::largest_first : Order::ascending);
}

void CpuBackend::search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) {
  const auto task = visit_real(values.dtype, []<class T>(T) { return &search_range<T>; });
  parallel_ranges(values.size(), kGrain / 8, [&](int64_t begin, int64_t end) {
    task(out, sorted, values, right, begin, end);
  });
}

}  // namespace xt::cpu
