#include "_cpu/walk.h"

#include <cstdlib>

namespace xt::cpu {

Walk::Walk(const Dims& shape, const Operands& operands, Axes chosen) {
  for (const Tensor* x : operands) origin_.push_back(x->data);
  for (int axis = shape.size(); axis--;) {
    if (shape[axis] == 1 || !contains(chosen, axis)) continue;
    shape_.push_back(shape[axis]);
    for (const Tensor* x : operands) strides_.push_back(x->broadcast_stride(axis, shape.size()));
  }
}

void Walk::swap_axes(int a, int b) {
  const int count = origin_.size();
  std::swap(shape_[a], shape_[b]);
  for (int k = 0; k < count; ++k) std::swap(strides_[a * count + k], strides_[b * count + k]);
}

void Walk::order_by(int operand) {
  // A broadcast axis says nothing about memory, and goes outermost.
  const auto rank = [&](int axis) { return uint64_t(std::abs(stride(axis, operand))) - 1; };
  for (int axis = 1; axis < ndim(); ++axis) {
    for (int at = axis; at > 0 && rank(at) < rank(at - 1); --at) swap_axes(at, at - 1);
  }
}

std::pair<int, bool> Walk::choose_rows() const {
  for (int k = 0; k < origin_.size(); ++k) {
    int finest = 0;
    for (int axis = 1; axis < ndim(); ++axis) {
      const int64_t step = std::abs(stride(axis, k));
      if (step && step < std::abs(stride(finest, k))) finest = axis;
    }
    if (finest && extent(0) * extent(finest) >= kLongRow) return {finest, true};
  }
  int longest = 1;
  for (int axis = 2; axis < ndim() && extent(0) * extent(longest) < kLongRow; ++axis) {
    if (extent(axis) > extent(longest)) longest = axis;
  }
  return {longest, false};
}

void Walk::merge() {
  const int count = origin_.size();
  for (int axis = ndim() - 1; axis > 0; --axis) {
    bool even = true;
    for (int k = 0; k < count; ++k)
      even &= stride(axis, k) == stride(axis - 1, k) * shape_[axis - 1];
    if (!even) continue;
    shape_[axis - 1] *= shape_[axis];
    shape_.erase(axis);
    for (int k = 0; k < count; ++k) strides_.erase(axis * count);
  }
}

}  // namespace xt::cpu
