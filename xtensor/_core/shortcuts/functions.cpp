// The usual calls of the hottest functions. `_namespace/common/shortcuts.py` attaches them.
#include <array>
#include <bit>
#include <cmath>

#include "_core/copy.h"
#include "_core/elementwise.h"
#include "_core/matmul.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/hooks.h"
#include "_core/operand.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

// Functions treat arrays without axes or elements in ways of their own.
Array* if_ordinary(PyObject* value) {
  Array* x = if_plain(value);
  return x && x->tensor.ndim() && x->tensor.size() ? x : nullptr;
}

bool is_integers(PyObject* value) { return PyLong_CheckExact(value) || PyTuple_CheckExact(value); }

// Whether a function would pass this option on as it is. The names of options are interned.
bool is_plain_option(PyObject* name, PyObject* value) {
  static PyObject *const shape = PyUnicode_InternFromString("shape"),
                         *const axis = PyUnicode_InternFromString("axis"),
                         *const dtype = PyUnicode_InternFromString("dtype");
  if (name == axis) return is_integers(value) || value == Py_None;
  if (name == shape) return is_integers(value);
  if (name == dtype) return plain_dtype(value).has_value();
  return PyBool_Check(value);
}

// The slots are the primitive's operands and options.
Ref call_primitive(Primitive* primitive, const Slots& slots, const Slots& defaults) {
  const Args options = items_of(primitive->options);
  const size_t count = items_of(primitive->operands).size();
  if (!std::all_of(slots, slots + count, if_ordinary)) return {};
  for (size_t k = 0; k < options.size(); ++k) {
    PyObject* value = slots[count + k];
    if (value != defaults[count + k] && !is_plain_option(options[k], value)) return {};
  }
  // Variances of integers and of complex numbers take further steps.
  if (primitive->family == Family::reduce && is_centred(Reduction(primitive->row)) &&
      kind(if_array(slots[0])->tensor.dtype) != Kind::real) {
    return {};
  }
  return invoke(primitive, Args(slots, count + options.size()));
}

// (x, axis, stable), where the result's layout is not in question.
Ref sort(Primitive*, const Slots& slots, const Slots&) {
  static Primitive *const primitive = primitive_named("sort"), *const all = primitive_named("all");
  constexpr int64_t kShortLine = 128, kMost = 1 << 15;
  Array* x = if_ordinary(slots[0]);
  if (!x || !x->tensor.is_contiguous() || kind(x->tensor.dtype) == Kind::complex) return {};
  if (!PyLong_CheckExact(slots[1]) || (slots[2] != Py_None && !PyBool_Check(slots[2]))) return {};
  const DType dtype = x->tensor.dtype;
  const int64_t length = x->tensor.shape[normalize_axis(to_integer(slots[1]), x->tensor.ndim())];
  if (length <= kShortLine || itemsize(dtype) < 4 || x->tensor.size() > kMost ||
      !if_readable(slots[0])) {
    return x->backend().has_sort(x->tensor) ? invoke_with(primitive, slots[0], slots[1], Py_False)
                                            : Ref();
  }
  // As in `sort_in_library`, where the signs of zeros take more steps.
  if (is_floating(dtype) && !check(PyObject_IsTrue(invoke_with(all, slots[0], Py_None, Py_False))))
    return {};
  ArrayRef result = row_major_copy(x, dtype);
  Ref::steal(PyObject_CallMethod(numpy_view(result, true), "sort", "O", slots[1]));
  return result;
}

// The primitive that a ufunc's `reduce` or `accumulate` is, or null.
Primitive* fold_of(PyObject* ufunc, bool scans) {
  static const std::tuple<Op, Primitive*, Primitive*> kFolds[] = {
      {Op::add, primitive_named("sum"), primitive_named("cumulative_sum")},
      {Op::multiply, primitive_named("prod"), primitive_named("cumulative_prod")},
      {Op::maximum, primitive_named("max"), primitive_named("cumulative_max")},
      {Op::minimum, primitive_named("min"), primitive_named("cumulative_min")},
      {Op::logical_and, primitive_named("all"), nullptr},
      {Op::logical_or, primitive_named("any"), nullptr}};
  const Primitive* own =
      PyObject_TypeCheck(ufunc, ufunc_type) ? facts_of(ufunc).primitive : nullptr;
  for (const auto& [op, reduction, scan] : kFolds) {
    if (own && Op(own->row) == op) return scans ? scan : reduction;
  }
  return nullptr;
}

// (ufunc, x, axis, keepdims)
Ref reduce(Primitive*, const Slots& slots, const Slots&) {
  Primitive* primitive = fold_of(slots[0], false);
  return primitive ? call_primitive(primitive, {slots[1], slots[2], slots[3], Py_None},
                                    {nullptr, nullptr, nullptr, Py_None})
                   : Ref();
}

// (ufunc, x, axis)
Ref accumulate(Primitive*, const Slots& slots, const Slots&) {
  Primitive* primitive = fold_of(slots[0], true);
  if (!primitive || !if_ordinary(slots[1]) || !PyLong_CheckExact(slots[2])) return {};
  Bound args{slots[1], slots[2]};
  args.append(primitive->defaults + 1, primitive->defaults + primitive->option_count());
  return invoke(primitive, Args(args.begin(), args.size()));
}

// (x, low, high), of floats between two of Python's numbers.
Ref clip(Primitive*, const Slots& slots, const Slots&) {
  const Array* x = if_ordinary(slots[0]);
  const bool fits = x && kind(x->tensor.dtype) == Kind::real && is_float_or_int(slots[1]) &&
                    is_float_or_int(slots[2]);
  return fits ? invoke_op(Op::clip, Args(slots, 3)) : Ref();
}

// Whether a slot for a dtype asks for none, or for the one that `x` has.
bool keeps_dtype(const Array* x, PyObject* dtype) {
  return dtype == Py_None || plain_dtype(dtype) == x->tensor.dtype;
}

// (object, dtype): an Array as it is, one on the memory of NumPy's, or one of a list of numbers.
Ref as_array(Primitive*, const Slots& slots, const Slots&) {
  if (const Array* x = if_array(slots[0]))
    return x->scalar || !keeps_dtype(x, slots[1]) ? Ref() : Ref::borrow(slots[0]);
  const bool is_ndarray = Py_IS_TYPE(slots[0], numpy.ndarray);
  const bool is_plain = is_ndarray ? to_device(Py_None) == &host : makes_doubles_on_host();
  ArrayRef x = is_plain ? quick_array(slots[0]) : ArrayRef();
  if (!x || is_storage_only(x->tensor.dtype)) return {};
  if (keeps_dtype(x, slots[1])) return x;
  return !is_ndarray && plain_dtype(slots[1]) == DType::float64 ? Ref(copy_as(x, DType::float64))
                                                                : Ref();
}

// (x): in row-major order.
Ref copy(Primitive*, const Slots& slots, const Slots&) {
  Array* x = if_ordinary(slots[0]);
  return x ? Ref(lazy_copy(x, x->tensor.dtype, nullptr)) : Ref();
}

// (object, dtype): like `as_array`, but always new.
Ref new_from(Primitive* primitive, const Slots& slots, const Slots& defaults) {
  if (is_sequence(slots[0])) return as_array(primitive, slots, defaults);
  const Array* x = if_plain(slots[0]);
  return x && x->tensor.is_contiguous() && keeps_dtype(x, slots[1])
             ? copy(primitive, slots, defaults)
             : Ref();
}

// (x)
Ref ravel(Primitive*, const Slots& slots, const Slots&) {
  Array* x = if_ordinary(slots[0]);
  if (!x || !x->tensor.is_contiguous()) return {};
  ArrayRef view = new_view(x, x->tensor);
  Tensor& line = view->tensor;
  line.shape[0] = line.size(), line.strides[0] = itemsize(line.dtype);
  line.shape.resize(1), line.strides.resize(1);
  return view;
}

// (x)
Ref flatten(Primitive* primitive, const Slots& slots, const Slots& defaults) {
  const Ref line = ravel(primitive, slots, defaults);
  return line ? copy(primitive, {line}, defaults) : Ref();
}

// (x, dtype), where no imaginary part is lost.
Ref cast(Primitive*, const Slots& slots, const Slots&) {
  static Primitive* const astype = primitive_named("astype");
  const Array* x = if_ordinary(slots[0]);
  const std::optional<DType> dtype = plain_dtype(slots[1]);
  if (!x || !dtype || kind(x->tensor.dtype) == Kind::complex || !x->tensor.is_contiguous())
    return {};
  return is_storage_only(*dtype) ? Ref() : invoke_with(astype, slots[0], to_python(*dtype).get());
}

// (x)
Ref transpose(Primitive*, const Slots& slots, const Slots&) {
  Array* x = if_ordinary(slots[0]);
  if (!x) return {};
  ArrayRef view = new_view(x, x->tensor);
  std::ranges::reverse(view->tensor.shape), std::ranges::reverse(view->tensor.strides);
  return view;
}

// (x)
Ref to_bytes(Primitive*, const Slots& slots, const Slots&) {
  const Array* x = if_readable(slots[0]);
  if (!x || !x->tensor.is_contiguous()) return {};
  const int64_t nbytes = x->tensor.size() * itemsize(x->tensor.dtype);
  return Ref::steal(PyBytes_FromStringAndSize(x->tensor.data, nbytes));
}

// (x, value), where a value of None leaves the elements as they come.
Ref filled_like(Primitive*, const Slots& slots, const Slots&) {
  static Primitive* const full = primitive_named("full");
  const Array* x = if_ordinary(slots[0]);
  if (!x || !x->tensor.is_contiguous()) return {};
  if (slots[1] == Py_None) return new_array(x->tensor.shape, x->tensor.dtype, x->device());
  return invoke_with(full, to_python(x->tensor.shape).get(), slots[1],
                     to_python(x->tensor.dtype).get(), x->device()->object);
}

// (shape, value), with the dtype that NumPy gives one of Python's numbers.
Ref full(Primitive*, const Slots& slots, const Slots&) {
  static Primitive* const primitive = primitive_named("full");
  if (!is_integers(slots[0])) return {};
  if (!is_float_or_int(slots[1]) && !PyBool_Check(slots[1])) return {};
  const Ref dtype = to_python(*plain_dtype(object(Py_TYPE(slots[1]))));
  return invoke_with(primitive, slots[0], slots[1], dtype.get(), Py_None);
}

// (start or stop, stop, step), for whole numbers, and for others that no step rounds.
Ref arange(Primitive*, const Slots& slots, const Slots&) {
  constexpr double kMost = 1 << 15, kLargest = 1 << 30, kUnits = 1 << 10;
  double bounds[3] = {0, 0, 1};
  bool is_real = false;
  for (int k = 0; k < 3; ++k) {
    if (k == 1 && slots[k] == Py_None) continue;
    if (!is_float_or_int(slots[k])) return {};
    const double value = check(PyFloat_AsDouble(slots[k]));
    if (!(std::abs(value) < kLargest) || std::trunc(value * kUnits) != value * kUnits) return {};
    if (value == 0 && std::signbit(value)) return {};
    bounds[k == 0 && slots[1] == Py_None ? 1 : k] = value;
    is_real |= PyFloat_CheckExact(slots[k]);
  }
  const auto [start, stop, step] = bounds;
  const double count = std::ceil((stop - start) / step);
  if (!(count > 0 && count <= kMost) || !makes_doubles_on_host()) return {};
  ArrayRef x = new_array({int64_t(count)}, is_real ? DType::float64 : DType::int64, &host);
  const auto fill = [&]<class T>(T first, T gap) {
    T* values = reinterpret_cast<T*>(x->tensor.data);
    for (int i = 0, n = count; i < n; ++i) values[i] = first + i * gap;
  };
  is_real ? fill(start, step) : fill(int64_t(start), int64_t(step));
  return x;
}

// Joins row-major arrays along an axis. `place` says where each gets a new axis first, or gives -1.
Ref join(PyObject* arrays, int64_t axis, const auto& place) {
  static Primitive* const primitive = primitive_named("concat");
  if (!is_sequence(arrays)) return {};
  const Ref given = Ref::steal(PySequence_Tuple(arrays)), position = to_python(axis);
  const Ref parts = Ref::steal(PyTuple_New(items_of(given).size() + 1));
  Py_ssize_t count = 0;
  for (PyObject* item : items_of(given)) {
    Array* x = if_ordinary(item);
    if (!x || (x->tensor.ndim() > 1 && !x->tensor.is_contiguous()) || x->tensor.ndim() == kMaxDims)
      return {};
    const int64_t added = place(x->tensor.ndim());
    if (added > x->tensor.ndim()) return {};
    ArrayRef part = added < 0 ? ArrayRef::borrow(x) : new_view(x, x->tensor);
    if (added >= 0) part->tensor.insert_axis(added, 1, 0);
    PyTuple_SET_ITEM(parts.get(), count++, part.release());
  }
  PyTuple_SET_ITEM(parts.get(), count, Py_NewRef(position));
  return count ? invoke(primitive, items_of(parts)) : Ref();
}

// (arrays, axis)
Ref concat(Primitive*, const Slots& slots, const Slots&) {
  return PyLong_CheckExact(slots[1]) ? join(slots[0], to_integer(slots[1]), [](int) { return -1; })
                                     : Ref();
}

// (arrays, axis)
Ref stack(Primitive*, const Slots& slots, const Slots&) {
  const int64_t axis = PyLong_CheckExact(slots[1]) ? to_integer(slots[1]) : -1;
  return axis < 0 ? Ref() : join(slots[0], axis, [=](int) { return axis; });
}

// (arrays, axis), where a vector is a row for axis 0 and a column for axis 1.
Ref stack_lines(Primitive*, const Slots& slots, const Slots&) {
  const int64_t axis = to_integer(slots[1]);
  return join(slots[0], axis, [=](int ndim) { return ndim == 1 ? axis : -1; });
}

// (arrays)
Ref hstack(Primitive*, const Slots& slots, const Slots&) {
  const Array* first = is_sequence(slots[0]) && items_in(slots[0]).size()
                           ? if_ordinary(items_in(slots[0])[0])
                           : nullptr;
  return first ? join(slots[0], first->tensor.ndim() > 1, [](int) { return -1; }) : Ref();
}

// (vector, values), which are another vector or a float.
Ref append(Primitive*, const Slots& slots, const Slots&) {
  const Array* x = if_readable(slots[0]);
  if (!x) return {};
  Ref values = Ref::borrow(slots[1]);
  if (PyFloat_CheckExact(values.get())) {
    ArrayRef item = quick_array(make_tuple(slots[1]));
    if (!is_double(x) && default_float() != DType::float64) {
      if (x->tensor.dtype != DType::float32) return {};
      item = copy_as(item, DType::float32);
    }
    values = std::move(item);
  }
  return join(make_tuple(slots[0], values.get()), 0,
              [](int ndim) { return ndim == 1 ? -1 : kMaxDims; });
}

Ref nested_list(const Tensor& x, const char* data, int axis) {
  if (axis == x.ndim()) {
    Item item;
    copy_item(item.bytes, data, x.dtype);
    if (x.dtype != DType::float64) return from_item(item, x.dtype);
    return Ref::steal(PyFloat_FromDouble(std::bit_cast<std::array<double, 2>>(item)[0]));
  }
  Ref list = Ref::steal(PyList_New(x.shape[axis]));
  for (int64_t i = 0; i < x.shape[axis]; ++i)
    PyList_SET_ITEM(list.get(), i, nested_list(x, data + i * x.strides[axis], axis + 1).release());
  return list;
}

// (x)
Ref to_list(Primitive*, const Slots& slots, const Slots&) {
  Array* x = if_readable(slots[0]);
  if (!x || x->tensor.size() == 0 || x->tensor.size() > 4096) return {};
  const ArrayRef kept = new_alias(x);
  return nested_list(kept->tensor, kept->tensor.data, 0);
}

// (x), a vector.
Ref nonzero(Primitive*, const Slots& slots, const Slots&) {
  static Primitive* const flatnonzero = primitive_named("flatnonzero");
  const Array* x = if_ordinary(slots[0]);
  return x && x->tensor.ndim() == 1 ? make_tuple(invoke_with(flatnonzero, slots[0]).get()) : Ref();
}

// (a, b)
Ref dot(Primitive*, const Slots& slots, const Slots&) {
  const Array *a = if_ordinary(slots[0]), *b = if_ordinary(slots[1]);
  return a && b && b->tensor.ndim() <= 2 ? invoke_with(primitives.matmul, slots[0], slots[1])
                                         : Ref();
}

// (a, b), of vectors, with the first conjugated.
Ref vector_dot(Primitive*, const Slots& slots, const Slots&) {
  Array *a = if_ordinary(slots[0]), *b = if_ordinary(slots[1]);
  if (!a || !b || a->tensor.ndim() != 1 || a->tensor.shape != b->tensor.shape) return {};
  if (kind(a->tensor.dtype) != Kind::complex)
    return invoke_with(primitives.matmul, slots[0], slots[1]);
  return conjugated_dot(a, b);
}

// (x)
Ref count_nonzero(Primitive*, const Slots& slots, const Slots&) {
  static Primitive* const sum = primitive_named("sum");
  const Array* x = if_ordinary(slots[0]);
  if (!x) return {};
  PyObject* const operands[] = {slots[0], Py_False};
  const bool is_mask = x->tensor.dtype == DType::boolean;
  const Ref mask = is_mask ? Ref::borrow(slots[0]) : invoke_op(Op::not_equal, operands);
  return invoke_with(sum, mask.get(), Py_None, Py_False, Py_None);
}

}  // namespace

Shortcut find_shortcut(std::string_view name) {
  constexpr std::pair<std::string_view, Shortcut> kAll[] = {{"", call_primitive},
                                                            {"accumulate", accumulate},
                                                            {"append", append},
                                                            {"full", full},
                                                            {"hstack", hstack},
                                                            {"reduce", reduce},
                                                            {"arange", arange},
                                                            {"as_array", as_array},
                                                            {"cast", cast},
                                                            {"clip", clip},
                                                            {"concat", concat},
                                                            {"copy", copy},
                                                            {"count_nonzero", count_nonzero},
                                                            {"dot", dot},
                                                            {"filled_like", filled_like},
                                                            {"flatten", flatten},
                                                            {"new_from", new_from},
                                                            {"nonzero", nonzero},
                                                            {"normal", draw_normal},
                                                            {"ravel", ravel},
                                                            {"sort", sort},
                                                            {"stack", stack},
                                                            {"stack_lines", stack_lines},
                                                            {"to_bytes", to_bytes},
                                                            {"to_list", to_list},
                                                            {"transpose", transpose},
                                                            {"uniform", draw_uniform},
                                                            {"vector_dot", vector_dot}};
  for (const auto& [own, shortcut] : kAll) {
    if (own == name) return shortcut;
  }
  fail(ErrorType::value, "there is no shortcut named '", name, "'");
}

}  // namespace xt
