// The primitives that sort and search.
#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/layer.h"

namespace xt {
namespace {

// The first `count` results of a back end's kernel for each line along an axis.
Ref ordered(Array* x, int axis, int64_t count, DType dtype,
            void (Backend::*kernel)(const Tensor&, const Tensor&, bool), bool flag) {
  Dims shape = x->tensor.shape;
  shape[axis] = count;
  ArrayRef result = new_array(shape, dtype, x->device());
  if (result->tensor.size()) {
    const KernelScope scope(x->device(), x->tensor.size());
    (x->backend().*kernel)(with_axis_last(result->tensor, axis), with_axis_last(x->tensor, axis),
                           flag);
  }
  return result;
}

Ref sort(ArrayRef x, int64_t given_axis, bool descending) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  if (x->backend().has_sort(x->tensor)) {
    return ordered(x, axis, x->tensor.shape[axis], x->tensor.dtype, &Backend::sort, descending);
  }
  const Ref position = to_python(int64_t{axis});
  PyObject* const args[] = {object(x.get()), position, descending ? Py_True : Py_False};
  return call_implementation(callbacks.sort, args);
}

Ref argsort(ArrayRef x, int64_t given_axis, bool descending) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  return ordered(x, axis, x->tensor.shape[axis], DType::int64, &Backend::argsort, descending);
}

Ref top_k(ArrayRef x, int64_t k, int64_t given_axis, bool largest) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  if (k < 0 || k > x->tensor.shape[axis]) {
    fail(ErrorType::value, "k is ", k, ", but axis ", axis, " has size ", x->tensor.shape[axis]);
  }
  return ordered(x, axis, k, DType::int64, &Backend::top_k, largest);
}

Ref searchsorted(ArrayRef sorted, ArrayRef values, bool right) {
  require_same_device(sorted, values);
  if (sorted->tensor.ndim() != 1) {
    fail(ErrorType::value, "the sorted array must be 1-d, but has shape ", sorted->tensor.shape);
  }
  require_dtype(kReal, values->tensor.dtype);
  const DType dtype = promote(sorted->tensor.dtype, values->tensor.dtype);
  sorted = cast_if_needed(sorted, dtype);
  values = contiguous_as(values, dtype);
  ArrayRef result = new_array(values->tensor.shape, DType::int64, values->device());
  if (const int64_t size = result->tensor.size()) {
    const KernelScope scope(values->device(), size);
    values->backend().search({{{size}, {8}}, result->tensor.data, DType::int64}, sorted->tensor,
                             {{{size}, {itemsize(dtype)}}, values->tensor.data, dtype}, right);
  }
  return result;
}

}  // namespace

void bind_ordering(PyObject* module) {
  using enum Family;
  const Option descending("descending", Py_False);
  declare<sort>(module, {"sort", move, {"x"}, {"axis", descending}, kReal});
  declare<argsort>(module, {"argsort", search, {"x"}, {"axis", descending}, kReal});
  declare<top_k>(module, {"top_k", search, {"x"}, {"k", "axis", "largest"}, kReal});
  declare<searchsorted>(module, {"searchsorted", search, {"ordered", "values"}, {"right"}, kReal});
}

}  // namespace xt
