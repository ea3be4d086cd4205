// The primitives of the table of reductions: one for each row, and the scans.
#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/fuse/defer.h"

namespace xt {
namespace {

// The dtype that a sum or product is taken in. Back ends accumulate in wider types, so `x` is
// cast beforehand where that would hide a rounding.
DType total_dtype(ArrayRef& x, PyObject* requested) {
  const DType own = x->tensor.dtype;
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

void fill_with_empty_result(Reduction op, Device* device, const Tensor& out) {
  const IfEmpty value = info(op).if_empty;
  if (value != IfEmpty::nan) return fill(device, out, value == IfEmpty::one ? Py_True : Py_False);
  const bool is_complex = kind(out.dtype) == Kind::complex;
  fill(device, out,
       Ref::steal(is_complex ? PyComplex_FromDoubles(NAN, NAN) : PyFloat_FromDouble(NAN)));
}

Dims with_ones(const Dims& shape, Axes axes) {
  Dims kept;
  for (int axis = 0; axis < shape.size(); ++axis)
    kept.push_back(contains(axes, axis) ? 1 : shape[axis]);
  return kept;
}

void erase_axes(Tensor& x, Axes axes) {
  for (int axis = x.ndim(); axis--;) {
    if (contains(axes, axis)) x.erase_axis(axis);
  }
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

// The options of a reduction. Those that its row lacks are None.
struct ReduceOptions {
  PyObject *axis, *keepdims, *dtype, *correction;

  // `given` has them in the order that `bind_reductions` declares.
  explicit ReduceOptions(Args given)
      : axis(given[0]),
        keepdims(given[1]),
        dtype(given.size() > 2 ? given[2] : Py_None),
        correction(given.size() > 3 ? given[3] : Py_None) {}
};

void require_single_axis(PyObject* axis) {
  if (axis != Py_None) to_integer(axis);
}

// One reduction of a given operand. As with a Map, the constructor resolves and checks all.
class Reduce {
 public:
  Reduce(Primitive* primitive, Args args)
      : op_(Reduction(primitive->row)), x_(first_operand(primitive, args)) {
    const ReduceOptions options(args.subspan(1));
    if (is_positional(op_)) require_single_axis(options.axis);
    axes_ = to_axes(options.axis, x_->tensor.ndim());
    keepdims_ = from_python<bool>(options.keepdims);
    choose_dtypes(options.dtype);

    const Dims& shape = x_->tensor.shape;
    double count = 1;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (!contains(axes_, axis)) continue;
      if (shape[axis] == 0 && info(op_).if_empty == IfEmpty::error) {
        fail(ErrorType::value, "axis ", axis, " of shape ", shape, " is empty");
      }
      count *= shape[axis];
    }
    if (is_centred(op_)) count -= check(PyFloat_AsDouble(options.correction));
    if (is_centred(op_) || info(op_).method == Method::moment) divisor_ = count > 0 ? count : NAN;
  }

  ArrayRef run() const {
    const Tensor& x = x_->tensor;
    const Dims shape = with_ones(x.shape, axes_);
    const bool takes_parts = is_moment(op_) && kind(dtype_) == Kind::complex;
    const bool defers = x_->storage->writer && !takes_parts && fuse::should_defer_reduction(x_);
    if (!defers) fuse::settle(x_);
    ArrayRef result = defers ? new_unplaced_array(shape, result_dtype_, x_->device())
                             : new_array(shape, result_dtype_, x_->device());
    if (defers) {
      fuse::defer_reduce(op_, dtype_, result, x_, axes_, divisor_);
    } else if (x.size() == 0) {
      const bool is_zero = is_centred(op_) && !std::isnan(divisor_);  // by a negative correction
      is_zero ? fill(x_->device(), result->tensor, Py_False)
              : fill_with_empty_result(op_, x_->device(), result->tensor);
    } else if (takes_parts) {
      Tensor out = result->tensor, parts = x;
      Axes axes = axes_;
      split_parts(out, parts, axes);
      launch(real_part(dtype_), out, parts, axes);
    } else {
      launch(dtype_, result->tensor, x, axes_);
    }
    if (!keepdims_) erase_axes(result->tensor, axes_);
    result->scalar = result->tensor.ndim() == 0;
    return result;
  }

 private:
  void choose_dtypes(PyObject* requested) {
    const DType own = x_->tensor.dtype;
    const Typing typing = info(op_).typing;
    dtype_ = typing == Typing::total                           ? total_dtype(x_, requested)
             : typing == Typing::truth                         ? DType::boolean
             : typing == Typing::floating && !is_floating(own) ? DType::float64
                                                               : own;
    result_dtype_ = is_positional(op_) ? DType::int64 : dtype_;
    if (typing != Typing::floating) return;
    if (requested == Py_None) {
      if (!is_floating(own)) result_dtype_ = default_float();
      return;
    }
    result_dtype_ = to_dtype(requested);
    require_computable(result_dtype_);
    if (kind(result_dtype_) != kind(dtype_)) {
      fail(ErrorType::type, "not defined from ", dtype_, " to ", result_dtype_);
    }
  }

  void launch(DType dtype, const Tensor& out, const Tensor& x, Axes axes) const {
    const KernelScope scope(x_->device(), x.size());
    x_->backend().reduce(op_, dtype, out, x, axes, divisor_);
  }

  Reduction op_;
  ArrayRef x_;
  Axes axes_;
  bool keepdims_;
  DType dtype_, result_dtype_;  // of the items as they are taken, and of the result
  double divisor_ = 1;
};

Ref reduce(Primitive* self, Args args) { return Reduce(self, args).run(); }

// `args` is x and axis, and for a total dtype and include_initial.
Ref scan(Primitive* self, Args args) {
  const Reduction op = Reduction(self->row);
  ArrayRef x = first_settled_operand(self, args);
  const int axis = normalize_axis(to_integer(args[1]), x->tensor.ndim());
  const bool is_total = info(op).typing == Typing::total;
  const DType dtype = is_total ? total_dtype(x, args[2]) : x->tensor.dtype;
  const bool include_initial = is_total && from_python<bool>(args[3]);
  Dims shape = x->tensor.shape;
  shape[axis] += include_initial;
  ArrayRef result = new_array(shape, dtype, x->device());
  Tensor out = with_axis_last(result->tensor, axis);
  if (include_initial) {
    out.shape.back() = 1;
    fill_with_empty_result(op, x->device(), out);
    out.shape.back() = x->tensor.shape[axis];
    out.data += out.strides.back();
  }
  if (const int64_t size = out.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().scan(op, out, with_axis_last(x->tensor, axis));
  }
  return result;
}

}  // namespace

void bind_reductions(PyObject* module) {
  const Ref reductions = Ref::steal(PyModule_New("xtensor._native.reductions"));
  const Ref zero = to_python(int64_t{0});
  const Option dtype("dtype", Py_None);
  for (int code = 0; code < kReductionCount; ++code) {
    const ReductionInfo& row = kReductions[code];
    std::vector<Option> options{{"axis", Py_None}, {"keepdims", Py_False}};
    if (row.typing == Typing::total || row.typing == Typing::floating) options.push_back(dtype);
    if (row.method == Method::central_moment) options.emplace_back("correction", zero);
    declare(reductions, {row.name, Family::reduce, {"x"}, options, row.takes}, reduce, code);
    if (!row.scans) continue;
    options = {"axis"};
    if (row.typing == Typing::total) options = {"axis", dtype, {"include_initial", Py_False}};
    const std::string name = std::string("cumulative_") + row.name;
    declare(reductions, {name, Family::scan, {"x"}, options, row.takes}, scan, code);
  }
  check(PyModule_AddObjectRef(module, "reductions", reductions));
}

}  // namespace xt
