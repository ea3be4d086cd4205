// Combining values with the places that they are sent to, in an order that threads do not change.
#include "_cpu/index.h"
#include "_ops/apply.h"
#include "_ops/element.h"

namespace xt::cpu {
namespace {

constexpr int64_t kRun = 512;
// A row this long repays a vector loop, and the other threads' passing over it.
constexpr int64_t kWideRow = 16;

struct Run {
  char* data;
  int64_t step;
};

// Positions along a row, and the axis that they address.
struct Positions {
  Run run;
  IndexedAxis axis;

  int64_t offset(int64_t i) const { return axis.displacement(run.data + i * run.step); }
};

using CombineLoop = void (*)(Run places, Run values, Positions positions, int64_t count);

template <class T, class Function>
[[gnu::always_inline]] inline void combine_each(Run places, Run values, Positions positions,
                                                int64_t count) {
  constexpr int64_t kAhead = 24;
  const bool is_far = positions.axis.extent > (1 << 20) / int64_t{sizeof(T)};
  for (int64_t i = 0; i < count; ++i) {
    if (is_far && i + kAhead < count)
      positions.axis.prefetch(places.data + (i + kAhead) * places.step,
                              positions.run.data + (i + kAhead) * positions.run.step);
    T& held = *reinterpret_cast<T*>(places.data + i * places.step + positions.offset(i));
    T value;
    std::memcpy(&value, values.data + i * values.step, sizeof value);
    held = Function::apply(held, value, value);
  }
}

// Constant steps shorten the usual loop, so that more of its loads are under way at a time.
template <class T, class Function>
void combine(Run places, Run values, Positions positions, int64_t count) {
  const auto [run, axis] = positions;
  if (places.step || run.step != 8 || axis.stride != sizeof(T) || axis.dtype != DType::int64)
    return combine_each<T, Function>(places, values, positions, count);
  combine_each<T, Function>({places.data, 0}, values,
                            {{run.data, 8}, {axis.extent, sizeof(T), axis.axis, DType::int64}},
                            count);
}

CombineLoop combine_loop(Op op, DType dtype) {
  return ops::visit(dtype, [op]<class E>(E) -> CombineLoop {
    using T = typename E::type;
    using namespace ops::table;
    if constexpr (sizeof(T) >= 4) {
      return op == Op::add        ? combine<T, add_>
             : op == Op::multiply ? combine<T, multiply_>
             : op == Op::maximum  ? combine<T, maximum_>
                                  : combine<T, minimum_>;
    }
    return nullptr;
  });
}

// Sends a row by any number of arrays of positions.
void combine_row(CombineLoop loop, Run places, Run values, std::span<const Positions> arrays,
                 int64_t count) {
  if (arrays.size() == 1) return loop(places, values, arrays[0], count);
  int64_t offsets[kRun];
  const Positions summed{{reinterpret_cast<char*>(offsets), sizeof *offsets},
                         {INT64_MAX, 1, 0, DType::int64}};
  for (int64_t first = 0; first < count; first += kRun) {
    const int64_t length = std::min(kRun, count - first);
    std::fill_n(offsets, length, 0);
    for (const Positions& positions : arrays) {
      for (int64_t i = 0; i < length; ++i) offsets[i] += positions.offset(first + i);
    }
    loop({places.data + first * places.step, places.step},
         {values.data + first * values.step, values.step}, summed, length);
  }
}

// Spreads addresses evenly over the shares, whatever their spacing.
int64_t share_of(const char* address, int64_t shares) {
  return (reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15 >> 32) * shares >> 32;
}

}  // namespace

// Two rows can meet only if they start at one place, once displaced by the positions that are
// constant along them. Every thread looks at all rows and takes those that start in its share, so
// each place gets its values in order.
void CpuBackend::accumulate(Reduction reduction, const Tensor& x, std::span<const Index> indices,
                            const Tensor& values, bool) {
  constexpr Op kByReduction[] = {Op::add, Op::multiply, Op::maximum, Op::minimum};
  const Op op = kByReduction[static_cast<int>(reduction)];
  const Walk walk = indexed_walk(values, x, indices);
  const bool long_rows = walk.extent(0) >= kWideRow;
  const bool dense =
      long_rows && walk.stride(0, 0) == itemsize(x.dtype) && walk.stride(0, 1) == itemsize(x.dtype);
  const MapLoop dense_loop = loops->map(op, x.dtype);
  const CombineLoop loop = combine_loop(op, x.dtype);
  const int64_t useful = long_rows ? std::min(walk.size(1), walk.size() / (2 * kGrain)) : 1;
  const int64_t shares = std::clamp<int64_t>(useful, 1, thread_count());
  const Tiling planes(walk, walk.extent(1), walk.extent(0));

  parallel_for(shares, [&](int64_t share) {
    planes.visit(0, planes.count(), [&](Pointers at, int64_t rows, int64_t columns) {
      for (; rows > 0; --rows, walk.advance(at, 1, 1)) {
        Positions varying[kMaxDims];
        size_t count = 0;
        char* start = at[1];
        for (size_t k = 0; k < indices.size(); ++k) {
          varying[count] = {{at[2 + k], walk.stride(0, 2 + k)}, IndexedAxis::of(indices[k])};
          if (varying[count].run.step) {
            ++count;
          } else {
            start += varying[count].offset(0);
          }
        }
        if (share_of(start, shares) != share) continue;
        if (dense && count == 0) {
          const char* const operands[] = {start, at[0]};
          dense_loop(start, operands, columns);
        } else {
          combine_row(loop, {start, walk.stride(0, 1)}, {at[0], walk.stride(0, 0)},
                      {varying, count}, columns);
        }
      }
    });
  });
}

}  // namespace xt::cpu
