#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/layer.h"

namespace xt {
namespace {

// Elements. A larger operand is cast a block at a time, and it takes more to keep a GPU busy.
int64_t largest_cast(const Device* device) { return device == &host ? 1 << 21 : 1 << 25; }

// The stack of matrices in `x` broadcast to `batch`.
Tensor stacked(const Tensor& x, Dims batch) {
  batch.append(x.shape.end() - 2, x.shape.end());
  return batch == x.shape ? x : broadcast(x, batch);
}

Ref matmul(ArrayRef x1, ArrayRef x2) {
  require_same_device(x1, x2);
  require_computable(x2->tensor.dtype);
  const auto mismatch = [&](const auto&... reason) {
    fail(ErrorType::value, "shapes ", x1->tensor.shape, " and ", x2->tensor.shape,
         " do not match: ", reason...);
  };
  if (x1->tensor.ndim() == 0 || x2->tensor.ndim() == 0) mismatch("a 0-d array is no matrix");
  const Dims &left = x1->tensor.shape, &right = x2->tensor.shape;
  const int64_t depth = left.back(), right_depth = right[std::max(0, right.size() - 2)];
  if (depth != right_depth) mismatch(depth, " != ", right_depth);
  const auto stack = [](const Dims& shape) {
    return Dims(shape.begin(), shape.end() - std::min(2, shape.size()));
  };
  Dims batch = stack(left);
  if (!broadcast_into(batch, stack(right))) mismatch("the stacks cannot be broadcast together");

  const DType dtype = promote(x1->tensor.dtype, x2->tensor.dtype);
  // With an empty operand no kernel runs, where a library would still visit every matrix.
  const bool native =
      x1->backend().has_matmul(dtype) || x1->tensor.size() == 0 || x2->tensor.size() == 0;
  const DType working = !native && is_half(dtype) ? DType::float32 : dtype;
  const auto hand_back = [&] {
    PyObject* const operands[] = {object(x1.get()), object(x2.get())};
    return call_implementation(callbacks.matmul, operands);
  };
  const auto is_large_cast = [&](const Tensor& x, const Tensor& other) {
    return x.dtype != working && x.size() > largest_cast(x1->device()) && other.size();
  };
  if (is_large_cast(x1->tensor, x2->tensor) || is_large_cast(x2->tensor, x1->tensor)) {
    return hand_back();
  }
  x1 = cast_if_needed(x1, working);
  x2 = cast_if_needed(x2, working);
  if (working != dtype) return copy_as(to_array(matmul(std::move(x1), std::move(x2))), dtype);
  if (!native) return hand_back();

  Tensor a = x1->tensor, b = x2->tensor;
  if (a.ndim() == 1) a.insert_axis(0, 1, 0);
  if (b.ndim() == 1) b.add_axis(1, 0);
  Dims shape = batch;
  shape.push_back(a.shape[a.ndim() - 2]);
  shape.push_back(b.shape.back());
  ArrayRef result = new_array(shape, dtype, x1->device());
  Tensor& out = result->tensor;
  if (depth == 0) {
    fill(x1->device(), out, Py_False);
  } else if (const int64_t size = out.size()) {
    // The work in vectors of products. The depth is capped only so that this cannot overflow.
    const KernelScope scope(x1->device(), size * std::min<int64_t>(depth, 1 << 20) / 16);
    x1->backend().matmul(out, stacked(a, batch), stacked(b, batch));
  }
  if (x2->tensor.ndim() == 1) out.erase_axis(batch.size() + 1);
  if (x1->tensor.ndim() == 1) out.erase_axis(batch.size());
  result->scalar = out.ndim() == 0;
  return result;
}

}  // namespace

void bind_matmul(PyObject* module) {
  primitives.matmul =
      declare<matmul>(module, {"matmul", Family::product, {"a", "b"}, {}, kComputable});
}

}  // namespace xt
