// The primitives that work along axes: reductions, scans, ordering and search.
#include "_core/copy.h"
#include "_core/primitive.h"

namespace xt {
namespace {

// The dtype that a sum or product is taken in. Back ends accumulate in wider types, so `x` is
// cast beforehand where that would hide a rounding.
DType arithmetic_dtype(ArrayRef& x, PyObject* requested) {
  const DType own = x->tensor.dtype;
  require_computable(own);
  if (requested == Py_None) {
    return is_floating(own)                      ? own
           : kind(own) == Kind::unsigned_integer ? DType::uint64
                                                 : DType::int64;
  }
  const DType dtype = to_dtype(requested);
  require_computable(dtype);
  require_castable(own, dtype);
  if (dtype == DType::boolean || is_half(dtype)) x = cast_if_needed(x, dtype);
  return dtype;
}

Dims with_ones(Dims shape, Axes axes) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (contains(axes, axis)) shape[axis] = 1;
  }
  return shape;
}

void erase_axes(Tensor& x, Axes axes) {
  for (int axis = x.ndim(); axis--;) {
    if (contains(axes, axis)) x.erase_axis(axis);
  }
}

// op(x, axis, keepdims), and for a sum or product its dtype.
Ref reduce(Primitive* self, Args args) {
  const Reduction op = Reduction(self->code);
  const bool arithmetic = op == Reduction::sum || op == Reduction::prod;
  require_arguments(args, arithmetic ? 4 : 3);
  ArrayRef x = to_array(args[0]);
  if (is_positional(op) && args[1] != Py_None) to_integer(args[1]);
  const Axes axes = to_axes(args[1], x->tensor.ndim());
  const bool keepdims = from_python<bool>(args[2]);
  const bool logical = op == Reduction::any || op == Reduction::all;
  if (!logical) require_computable(x->tensor.dtype);
  const DType dtype = arithmetic ? arithmetic_dtype(x, args[3])
                      : logical  ? DType::boolean
                                 : x->tensor.dtype;

  for (int axis = 0; axis < x->tensor.ndim() && !has_identity(op); ++axis) {
    if (contains(axes, axis) && x->tensor.shape[axis] == 0) {
      fail(ErrorType::value, "axis ", axis, " of shape ", x->tensor.shape, " is empty");
    }
  }
  ArrayRef result = new_array(with_ones(x->tensor.shape, axes),
                              is_positional(op) ? DType::int64 : dtype, x->device());
  if (const int64_t size = x->tensor.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().reduce(op, dtype, result->tensor, x->tensor, axes, 1);
  } else {
    fill(x->device(), result->tensor,
         op == Reduction::prod || op == Reduction::all ? Py_True : Py_False);
  }
  if (!keepdims) erase_axes(result->tensor, axes);
  result->scalar = result->tensor.ndim() == 0;
  return result;
}

// The real and imaginary parts along a new last axis, for which the axes of extent 1 make room.
void split_parts(Tensor& out, Tensor& x, Axes& axes) {
  for (int axis = x.ndim(); axis--;) {
    if (x.shape[axis] != 1) continue;
    const Axes before = (Axes{1} << axis) - 1;
    axes = (axes & before) | (axes >> 1 & ~before);
    x.erase_axis(axis), out.erase_axis(axis);
  }
  for (Tensor* tensor : {&out, &x}) {
    tensor->dtype = real_part(tensor->dtype);
    tensor->add_axis(2, itemsize(tensor->dtype));
  }
}

// mean or mean_square(x, axis, keepdims); norm(x, axis, keepdims, dtype); var or std(x, axis,
// keepdims, correction)
Ref moment(Primitive* self, Args args) {
  const Reduction op = Reduction(self->code);
  require_arguments(args, op == Reduction::norm || is_centred(op) ? 4 : 3);
  const ArrayRef x = to_array(args[0]);
  const Axes axes = to_axes(args[1], x->tensor.ndim());
  const bool keepdims = from_python<bool>(args[2]);
  require_computable(x->tensor.dtype);
  const DType own = is_floating(x->tensor.dtype) ? x->tensor.dtype : DType::float64;
  const DType dtype = op == Reduction::norm && args[3] != Py_None ? to_dtype(args[3]) : own;
  require_computable(dtype);
  if (op != Reduction::mean && (kind(own) != Kind::real || kind(dtype) != Kind::real)) {
    fail(ErrorType::type, "not defined from ", own, " to ", dtype);
  }
  double count = 1;
  for (int axis = 0; axis < x->tensor.ndim(); ++axis) {
    if (contains(axes, axis)) count *= x->tensor.shape[axis];
  }
  const double freedom = count - (is_centred(op) ? check(PyFloat_AsDouble(args[3])) : 0);
  const double divisor = op == Reduction::norm ? 1 : freedom > 0 ? freedom : NAN;

  ArrayRef result = new_array(with_ones(x->tensor.shape, axes), dtype, x->device());
  Tensor out = result->tensor, in = x->tensor;
  if (const int64_t size = in.size()) {
    Axes folded = axes;
    if (kind(own) == Kind::complex) split_parts(out, in, folded);
    const KernelScope scope(x->device(), size);
    x->backend().reduce(op, real_part(own), out, in, folded, divisor);
  } else {
    const double nothing = 0 / divisor;
    fill(x->device(), out,
         Ref::steal(kind(own) == Kind::complex ? PyComplex_FromDoubles(nothing, nothing)
                                               : PyFloat_FromDouble(nothing)));
  }
  if (!keepdims) erase_axes(result->tensor, axes);
  result->scalar = result->tensor.ndim() == 0;
  return result;
}

Tensor with_axis_last(Tensor x, int axis) {
  x.add_axis(x.shape[axis], x.strides[axis]);
  x.erase_axis(axis);
  return x;
}

template <Reduction op>
Ref scan(ArrayRef x, int64_t given_axis, PyObject* requested, bool include_initial) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  const DType dtype = arithmetic_dtype(x, requested);
  Dims shape = x->tensor.shape;
  shape[axis] += include_initial;
  ArrayRef result = new_array(shape, dtype, x->device());
  Tensor out = with_axis_last(result->tensor, axis);
  if (include_initial) {
    out.shape.back() = 1;
    fill(x->device(), out, op == Reduction::prod ? Py_True : Py_False);
    out.shape.back() = x->tensor.shape[axis];
    out.data += out.strides.back();
  }
  if (const int64_t size = out.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().scan(op, out, with_axis_last(x->tensor, axis));
  }
  return result;
}

template <Reduction op>
Ref scan_extremes(ArrayRef x, int64_t given_axis) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  require_computable(x->tensor.dtype);
  ArrayRef result = new_array(x->tensor.shape, x->tensor.dtype, x->device());
  if (const int64_t size = x->tensor.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().scan(op, with_axis_last(result->tensor, axis), with_axis_last(x->tensor, axis));
  }
  return result;
}

void require_ordered(DType dtype) {
  require_computable(dtype);
  if (kind(dtype) == Kind::complex) fail(ErrorType::type, "not defined for ", dtype);
}

// The first `count` positions along an axis, in the order that a back end's kernel gives.
Ref positions(Array* x, int axis, int64_t count,
              void (Backend::*kernel)(const Tensor&, const Tensor&, bool), bool flag) {
  require_ordered(x->tensor.dtype);
  Dims shape = x->tensor.shape;
  shape[axis] = count;
  ArrayRef result = new_array(shape, DType::int64, x->device());
  if (result->tensor.size()) {
    const KernelScope scope(x->device(), x->tensor.size());
    (x->backend().*kernel)(with_axis_last(result->tensor, axis), with_axis_last(x->tensor, axis),
                           flag);
  }
  return result;
}

Ref argsort(ArrayRef x, int64_t given_axis, bool descending) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  return positions(x, axis, x->tensor.shape[axis], &Backend::argsort, descending);
}

Ref top_k(ArrayRef x, int64_t k, int64_t given_axis, bool largest) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  if (k < 0 || k > x->tensor.shape[axis]) {
    fail(ErrorType::value, "k is ", k, ", but axis ", axis, " has size ", x->tensor.shape[axis]);
  }
  return positions(x, axis, k, &Backend::top_k, largest);
}

Ref searchsorted(ArrayRef sorted, ArrayRef values, bool right) {
  require_same_device(sorted, values);
  if (sorted->tensor.ndim() != 1) {
    fail(ErrorType::value, "the sorted array must be 1-d, but has shape ", sorted->tensor.shape);
  }
  require_ordered(sorted->tensor.dtype);
  require_ordered(values->tensor.dtype);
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

void bind_reductions(PyObject* module) {
  for (int code = 0; code < kReductionCount; ++code) {
    add_primitive(module, kReductionNames[code], is_moment(Reduction(code)) ? moment : reduce,
                  code);
  }
  define_primitive<scan<Reduction::sum>>(module, "cumulative_sum");
  define_primitive<scan<Reduction::prod>>(module, "cumulative_prod");
  define_primitive<scan_extremes<Reduction::max>>(module, "cumulative_max");
  define_primitive<scan_extremes<Reduction::min>>(module, "cumulative_min");
  define_primitive<argsort>(module, "argsort");
  define_primitive<top_k>(module, "top_k");
  define_primitive<searchsorted>(module, "searchsorted");
}

}  // namespace xt
