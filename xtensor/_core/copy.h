// Copies, casts and fills, for the primitives that need one on the way. No layer sees these.
#pragma once

#include "_core/array.h"

namespace xt {

// Refuses complex to real, which would drop the imaginary part.
void require_castable(DType from, DType to);

// `from` broadcasts to `to`, and does not overlap it. Both are settled.
void copy_elements(Device* device, const Tensor& to, const Tensor& from);
void fill(Device* device, const Tensor& to, PyObject* scalar);

// Dense copies: with the axes nested as those of `x` are, or in row-major order.
ArrayRef copy_as(Array* x, DType dtype);
ArrayRef row_major_copy(Array* x, DType dtype);
// One that `fuse` may put off, with its axes nested as in `order` or else row-major.
ArrayRef lazy_copy(Array* x, DType dtype, const Layout* order);
// These give `x` itself if that will do.
ArrayRef contiguous_as(Array* x, DType dtype);
ArrayRef cast_if_needed(Array* x, DType dtype);
ArrayRef copy_if_overlapping(Array* x, const Tensor& written);

// `value` without the leading axes of extent 1 that an assignment to `shape` ignores.
Tensor fit_for_assignment(Tensor value, const Dims& shape);

// The layout whose order of axes a result of x's shape should follow, or null for row-major.
const Layout* memory_order(const Tensor& x);

}  // namespace xt
