// What the fused kernels share: their arguments, loops over vectors, and sums across tasks.
//
// Work is cut by shape alone, so no result depends on the number of threads.
#pragma once

#include <optional>

#include "_cpu/allocator.h"
#include "_cpu/fused/entries.h"
#include "_cpu/loops/vector_math.h"
#include "_cpu/pool.h"

namespace xt::cpu::XT_ISA {
namespace {

// About so many items of light work are worth a task.
constexpr int64_t kTaskItems = 16384;

template <class T>
constexpr DType kDType = std::is_same_v<T, float>     ? DType::float32
                         : std::is_same_v<T, double>  ? DType::float64
                         : std::is_same_v<T, int32_t> ? DType::int32
                                                      : DType::int64;

// The items of a dense array that a kernel writes, or null if it is left out.
template <class T>
T* output(const FusedCall& call, std::string_view name, int64_t size, int group = 0) {
  return reinterpret_cast<T*>(dense_data(call.array(name, group), kDType<T>, size));
}

template <class T>
const T* input(const FusedCall& call, std::string_view name, int64_t size, int group = 0) {
  return output<T>(call, name, size, group);
}

// Calls `f(i)` for each of `count` jobs of about `items` items.
void parallel_each(int64_t count, int64_t items, const auto& f) {
  parallel_ranges(count, ceil_div(kTaskItems, items), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) f(i);
  });
}

template <class T>
Vector<T> lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return Vector<T>{T(I)...};
  }(std::make_integer_sequence<int, kLanes<T>>());
}

// A vector's place in a run of items: `at(run)` reads there, and `at.put(run, v)` writes.
template <class T, bool Whole>
struct Place {
  using V = Vector<T>;
  int64_t first;
  int count;

  V operator()(const T* run) const {
    if constexpr (Whole) return load<V>(run + first);
    return load_first<V>(reinterpret_cast<const char*>(run + first), count);
  }
  // With `absent` in every lane if there is no such run.
  V operator()(const T* run, T absent) const { return run ? (*this)(run) : splat<V>(absent); }
  void put(T* run, V v) const {
    if constexpr (Whole) return store(run + first, v);
    store_first(reinterpret_cast<char*>(run + first), v, count);
  }
  // `v`, with `other` in the lanes past the run's end.
  V within(V v, T other) const {
    if constexpr (Whole) return v;
    return lane_numbers<T>() < T(count) ? v : splat<V>(other);
  }
};

template <class T>
[[gnu::always_inline, gnu::flatten]] inline void each_vector(int64_t begin, int64_t end, auto f) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) f(Place<T, true>{begin, kLanes<T>});
  if (begin < end) f(Place<T, false>{begin, int(end - begin)});
}

// `each_vector` over a whole array, on all threads.
template <class T>
void parallel_vectors(int64_t size, auto f) {
  parallel_ranges(size, kTaskItems,
                  [&](int64_t begin, int64_t end) { each_vector<T>(begin, end, f); });
}

constexpr auto kLarger = [](auto a, auto b) { return b > a ? b : a; };  // passes over a NaN `b`

// Blocks of so many items are summed in `T` and then added in double, which keeps long runs
// accurate.
template <class T>
constexpr int64_t kSumBlock = 64 * kLanes<T>;

// The sum of `term(at)` along a run.
template <class T>
[[gnu::always_inline]] inline double sum_along(int64_t count, auto term) {
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kSumBlock<T>) {
    Vector<T> sum{};
    each_vector<T>(begin, std::min(count, begin + kSumBlock<T>),
                   [&](auto at) { sum += at.within(term(at), 0); });
    total += across_lanes(sum, kPlus);
  }
  return total;
}

// A result that several tasks add to. Each part has zeroed memory of its own, the first the result.
template <class T>
class Parts {
 public:
  Parts(T* result, int64_t size, int64_t parts) : result_(result), size_(size), parts_(parts) {
    if (!result) return;
    if (parts > 1) others_.emplace((parts - 1) * size);
    parallel_ranges(size, ceil_div(4 * kTaskItems, parts), [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < parts; ++i) std::fill((*this)[i] + begin, (*this)[i] + end, T(0));
    });
  }

  T* operator[](int64_t part) const {
    return part && result_ ? others_->data() + (part - 1) * size_ : result_;
  }

  void add_up() const {
    if (!others_) return;
    parallel_ranges(size_, ceil_div(4 * kTaskItems, parts_), [&](int64_t begin, int64_t end) {
      for (int64_t i = 1; i < parts_; ++i) {
        T *to = result_, *from = (*this)[i];
        each_vector<T>(begin, end, [=](auto at) { at.put(to, at(to) + at(from)); });
      }
    });
  }

 private:
  T* result_;
  int64_t size_, parts_;
  std::optional<Scratch<T>> others_;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
