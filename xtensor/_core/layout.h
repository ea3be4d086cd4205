// Where an array's elements lie. Nothing here owns or reads memory.
#pragma once

#include <optional>

#include "_core/dims.h"
#include "_core/dtype.h"

namespace xt {

constexpr int kMaxDims = 64;
// Leaves room for kernels to round a count up.
constexpr int64_t kMaxBytes = int64_t{1} << 62;

// A set of axes, one bit each.
using Axes = uint64_t;
inline bool contains(Axes axes, int axis) { return axes >> axis & 1; }

struct Layout {
  Dims shape;
  Dims strides;  // in bytes, signed

  int ndim() const { return shape.size(); }
  int64_t size() const {
    int64_t size = 1;
    for (int64_t extent : shape) size *= extent;
    return size;
  }
  void add_axis(int64_t extent, int64_t stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }
  void insert_axis(int axis, int64_t extent, int64_t stride) {
    shape.insert(axis, extent);
    strides.insert(axis, stride);
  }
  void erase_axis(int axis) {
    shape.erase(axis);
    strides.erase(axis);
  }
  // The stride along `axis` once this layout is broadcast to `rank` dimensions.
  int64_t broadcast_stride(int axis, int rank) const {
    const int own = axis - (rank - ndim());
    return own < 0 || shape[own] == 1 ? 0 : strides[own];
  }
};

// Typed elements in some device's memory: all that a back end sees of an array.
// `data` addresses element (0, ..., 0) and need not be aligned.
struct Tensor : Layout {
  char* data = nullptr;
  DType dtype = DType::boolean;
  bool immediate = false;  // a scalar operand: `data` is host memory, whatever the device

  // Row-major with no gaps.
  bool is_contiguous() const {
    int64_t expected = itemsize(dtype);
    for (int axis = ndim(); axis--; expected *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    }
    return true;
  }
  // Contiguous, and aligned to its items.
  bool is_dense() const {
    return is_contiguous() && reinterpret_cast<uintptr_t>(data) % itemsize(dtype) == 0;
  }
};

// Bytes from `data`, as a half-open range.
struct Span {
  int64_t begin, end;
};

// Bytes that a dense array takes. Throws for too many axes, a negative extent or an overflow.
int64_t checked_nbytes(const Dims& shape, DType dtype);

// The bytes that the elements touch. Throws on overflow.
Span byte_span(const Tensor& x);

// Gives `x` row-major strides for its shape and dtype.
inline void set_dense_strides(Tensor& x) {
  // Only the length is needed. A copy of the shape would wait for the stores that have just made
  // it.
  x.strides.resize(x.ndim());
  int64_t stride = itemsize(x.dtype);
  for (int axis = x.ndim(); axis--; stride *= std::max<int64_t>(x.shape[axis], 1)) {
    x.strides[axis] = stride;
  }
}

// Gives `x` dense strides with the axes nested as they are in `model`, which has the same shape.
void set_dense_strides_like(Tensor& x, const Layout& model);

// Widens `shape` to its broadcast with `other`. False if they do not fit.
bool broadcast_into(Dims& shape, const Dims& other);
bool broadcasts_to(const Dims& shape, const Dims& target);
Tensor broadcast(const Tensor& x, const Dims& shape);

// The strides that show `x` in row-major order under a shape of the same size, if there are any.
std::optional<Dims> reshaped_strides(const Tensor& x, const Dims& shape);

inline Tensor with_axis_last(Tensor x, int axis) {
  x.add_axis(x.shape[axis], x.strides[axis]);
  x.erase_axis(axis);
  return x;
}

// Whether the address ranges meet. Ranges and not storages, as two imports can alias one buffer.
bool may_overlap(const Tensor& a, const Tensor& b);

// Whether two elements of `x` may share bytes.
bool may_overlap_itself(const Tensor& x);

// Whether `in`, once broadcast, names exactly the elements of `out` in the same order.
bool same_elements(const Tensor& out, const Tensor& in);

}  // namespace xt
