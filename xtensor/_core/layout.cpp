#include "_core/layout.h"

#include <cstdlib>

#include "_core/error.h"

namespace xt {
namespace {

// Axes from the smallest stride to the largest, the later axis first among equals.
Dims axes_by_stride(const Layout& x) {
  Dims order;
  for (int axis = x.ndim(); axis--;) {
    int at = order.size();
    while (at > 0 && std::abs(x.strides[order[at - 1]]) > std::abs(x.strides[axis])) --at;
    order.insert(at, axis);
  }
  return order;
}

}  // namespace

int64_t checked_nbytes(const Dims& shape, DType dtype) {
  if (shape.size() > kMaxDims) {
    fail(ErrorType::value, "an array has at most ", kMaxDims, " dimensions, not ", shape.size());
  }
  // Extents of 0 are passed over, so that an empty array's strides cannot overflow either.
  int64_t nbytes = itemsize(dtype);
  bool empty = false;
  for (int64_t extent : shape) {
    if (extent < 0) fail(ErrorType::value, "shape ", shape, " has a negative extent");
    empty |= extent == 0;
    if (extent && (__builtin_mul_overflow(nbytes, extent, &nbytes) || nbytes > kMaxBytes)) {
      fail(ErrorType::value, "an array of shape ", shape, " and dtype ", dtype, " is too big");
    }
  }
  return empty ? 0 : nbytes;
}

Span byte_span(const Tensor& x) {
  if (x.size() == 0) return {0, 0};
  Span span{0, itemsize(x.dtype)};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    int64_t reach, length;
    int64_t& edge = x.strides[axis] < 0 ? span.begin : span.end;
    if (__builtin_mul_overflow(x.shape[axis] - 1, x.strides[axis], &reach) ||
        __builtin_add_overflow(edge, reach, &edge) ||
        __builtin_sub_overflow(span.end, span.begin, &length)) {
      fail(ErrorType::value, "strides ", x.strides, " overflow with shape ", x.shape);
    }
  }
  return span;
}

void set_dense_strides_like(Tensor& x, const Layout& model) {
  x.strides = x.shape;
  int64_t stride = itemsize(x.dtype);
  for (int64_t axis : axes_by_stride(model)) {
    x.strides[axis] = stride;
    stride *= std::max<int64_t>(x.shape[axis], 1);
  }
}

bool broadcast_into(Dims& shape, const Dims& other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  int64_t* extent = shape.end() - other.size();
  for (int axis = 0; axis < other.size(); ++axis, ++extent) {
    if (*extent == 1) *extent = other[axis];
    if (other[axis] != 1 && other[axis] != *extent) return false;
  }
  return true;
}

bool broadcasts_to(const Dims& shape, const Dims& target) {
  Dims widened = target;
  return broadcast_into(widened, shape) && widened == target;
}

Tensor broadcast(const Tensor& x, const Dims& shape) {
  Tensor result = x;
  result.shape = result.strides = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    result.strides[axis] = x.broadcast_stride(axis, shape.size());
  }
  return result;
}

std::optional<Dims> reshaped_strides(const Tensor& x, const Dims& shape) {
  Tensor result{{shape}, nullptr, x.dtype};
  set_dense_strides(result);
  if (x.is_contiguous()) return result.strides;
  // From the inside out, each new axis is cut from a run of evenly spaced elements.
  int64_t run = 1, stride = 0;
  for (int axis = shape.size(), old = x.ndim(); axis--;) {
    if (shape[axis] == 1) continue;
    while (run % shape[axis] != 0) {
      if (x.shape[--old] == 1) continue;
      if (run == 1) stride = x.strides[old];
      if (x.strides[old] != run * stride) return std::nullopt;
      run *= x.shape[old];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result.strides;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const Span first = byte_span(a), second = byte_span(b);
  const int64_t gap = reinterpret_cast<intptr_t>(b.data) - reinterpret_cast<intptr_t>(a.data);
  return first.begin < gap + second.end && gap + second.begin < first.end;
}

bool may_overlap_itself(const Tensor& x) {
  if (x.is_contiguous()) return false;
  int64_t covered = itemsize(x.dtype);
  for (int64_t axis : axes_by_stride(x)) {
    if (x.shape[axis] == 1) continue;
    if (std::abs(x.strides[axis]) < covered) return true;
    covered += (x.shape[axis] - 1) * std::abs(x.strides[axis]);
  }
  return false;
}

bool same_elements(const Tensor& out, const Tensor& in) {
  if (out.data != in.data || itemsize(out.dtype) != itemsize(in.dtype)) return false;
  for (int axis = 0, rank = out.ndim(); axis < rank; ++axis) {
    if (out.broadcast_stride(axis, rank) != in.broadcast_stride(axis, rank)) return false;
  }
  return true;
}

}  // namespace xt
