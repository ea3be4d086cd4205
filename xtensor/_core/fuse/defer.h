// Putting off a map or a reduction that has been checked.
#pragma once

#include "_core/fuse/flush.h"
#include "_core/fuse/pending.h"

namespace xt::fuse {

// Elements of an array, or with none an immediate. `tensor` may be from before a flush.
struct Source {
  Array* array;
  const Tensor* tensor;
};
using Sources = std::span<const Source>;

// Whether a map of this shape should wait. `out` is null if its result is new, and then of `dtype`.
bool should_defer(Device* device, const Dims& shape, DType dtype, const Array* out, Sources inputs);
// A reduction gains only if the work for its input has been put off.
bool should_defer_reduction(const Array* x);

// These are as the back end's methods, but an input may overlap `out` in any way.
void defer_map(Op op, DType dtype, Source out, Sources inputs);
void defer_reduce(Reduction op, DType dtype, Array* out, Array* x, Axes axes, double divisor);

inline void defer_copy(Source to, Source from) {
  defer_map(Op::copy, to.tensor->dtype, to, {&from, 1});
}

}  // namespace xt::fuse
