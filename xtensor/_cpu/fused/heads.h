// What the attention kernels share: finding one head's matrix among operands of any strides.
#pragma once

#include "_core/error.h"
#include "_core/layout.h"
#include "_cpu/loops.h"

namespace xt::cpu::XT_ISA {
namespace {

// One matrix of a batch, from a given row on.
Tile matrix(const Tensor& x, int64_t head, int64_t row) {
  const int last = x.ndim() - 1;
  char* data = x.data + row * x.strides[last - 1];
  for (int axis = last - 1; axis--; head /= x.shape[axis]) {
    data += head % x.shape[axis] * x.strides[axis];
  }
  return {data, x.strides[last - 1], x.strides[last]};
}

Tile from_row(const Tile& t, int64_t row) {
  return {t.data + row * t.row_stride, t.row_stride, t.column_stride};
}

// Throws unless `x` has a matrix of this shape and dtype for each head of `q`.
void require_matrices(const Tensor& q, const Tensor& x, int64_t rows, int64_t columns,
                      DType dtype) {
  Dims shape(q.shape.begin(), q.shape.end() - 2);
  shape.push_back(rows), shape.push_back(columns);
  if (x.shape == shape && x.dtype == dtype) return;
  fail(ErrorType::value, "attention: expected ", dtype, " ", shape, ", not ", x.dtype, " ",
       x.shape);
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
