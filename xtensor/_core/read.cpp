#include "_core/read.h"

#include "_core/binding.h"

namespace xt {
namespace {

Ref read_item(Array* x) {
  Item item{};
  x->backend().download(item.bytes, x->tensor.data, itemsize(x->tensor.dtype));
  return from_item(item, x->tensor.dtype);
}

Ref item(ArrayRef x) {
  if (x->tensor.size() != 1) {
    fail(ErrorType::value, "needs exactly one element, but the shape is ", x->tensor.shape);
  }
  return read_item(x);
}

Ref as_option(PyObject* value, PyObject* /*function*/) { return Ref::borrow(value); }

}  // namespace

Ref read_extreme(const Array* x, Reduction op) {
  fuse::settle(x);
  Tensor distinct = x->tensor;
  for (int axis = 0; axis < distinct.ndim(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  const ArrayRef result = new_array(Dims(distinct.ndim(), 1), distinct.dtype, x->device());
  {
    const KernelScope scope(x->device(), distinct.size());
    x->backend().reduce(op, distinct.dtype, result->tensor, distinct, ~Axes{0}, 1);
  }
  return read_item(result);
}

void bind_reads(PyObject* module) {
  using enum Family;
  primitives.item = declare<item>(module, {"item", read, {"x"}});
  // For `float(x)`, which other code calls unasked, so that a layer can tell it from `x.item()`.
  primitives.implicit_item = declare<item>(module, {"implicit_item", read, {"x"}});
  // `x` itself, which `function` is about to use as a plain value. A layer may refuse that.
  declare<as_option>(module, {"as_option", read, {"x"}, {"function"}});
}

}  // namespace xt
