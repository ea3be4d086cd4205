// From a subscript to the primitives that serve it. Python takes the rarer advanced keys apart.
#include "_core/subscript.h"

#include "_core/fuse/flush.h"
#include "_core/fuse/selection.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/scalars.h"
#include "_core/operand.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

// Bools and arrays have __index__ too, but select by other rules. A scalar is no array here.
bool is_position(PyObject* item) {
  if (PyLong_CheckExact(item)) return true;
  if (const Array* x = if_array(item))
    return x->scalar && is_integer(x->tensor.dtype) && !root_of(x)->slots;
  return (PyIndex_Check(item) && !PyBool_Check(item) && !PySequence_Check(item) &&
          !PyMapping_Check(item)) ||
         (PyObject_TypeCheck(item, numpy.generic) && PyIndex_Check(item));
}

enum class KeyKind { element, basic, advanced };

KeyKind classify(const Array* x, PyObject* key) {
  const Args items = key_items(key);
  bool all_positions = std::ssize(items) == x->tensor.ndim();
  for (PyObject* item : items) {
    if (PySlice_Check(item) || item == Py_None || item == Py_Ellipsis) {
      all_positions = false;
    } else if (!is_position(item)) {
      return KeyKind::advanced;
    }
  }
  return all_positions ? KeyKind::element : KeyKind::basic;
}

// Whether Python must first convert the value of an assignment, as it does a list by x's dtype.
bool needs_conversion(const Array* x, PyObject* value) {
  const auto drops_imaginary = [&](DType dtype) {
    return kind(dtype) == Kind::complex && kind(x->tensor.dtype) != Kind::complex;
  };
  if (is_python_number(value)) return false;
  if (const Array* given = if_array(value)) return drops_imaginary(given->tensor.dtype);
  if (const std::optional<DType> dtype = numpy_scalar_dtype(value)) {
    if (kind(*dtype) == Kind::complex || kind(x->tensor.dtype) != Kind::unsigned_integer)
      return drops_imaginary(*dtype);
    // NumPy wraps its own scalars into an unsigned dtype.
    const double number = check(PyFloat_AsDouble(value));
    return !(number >= 0 && number < std::ldexp(1, 8 * itemsize(x->tensor.dtype)));
  }
  const std::optional<DType> dtype = plain_ndarray_dtype(value);
  return !dtype || drops_imaginary(*dtype);
}

bool may_be_lazy_mask(PyObject* key, std::initializer_list<PyObject*> operands) {
  if (!fuse::settings.in_use || !if_array(key)) return false;
  if (!may_concern_a_layer(operands)) return true;
  const auto is_plain = [](PyObject* x) { return if_array(x) || is_number(x); };
  return std::ranges::all_of(operands, is_plain) &&
         !LayeredCall(operands, operands.size()).concerns_a_layer();
}

// The value as an Array, if it is a list of numbers that need no check for x's dtype.
Ref if_plain_list(const Array* x, PyObject* value) {
  if (!is_sequence(value) || x->device() != &host || !may_take_shortcuts()) return {};
  ArrayRef items = quick_array(value);
  const bool fits =
      items && (items->tensor.dtype == x->tensor.dtype || is_floating(x->tensor.dtype));
  return fits ? Ref(std::move(items)) : Ref();
}

Ref as_assigned(Array* x, PyObject* value) {
  if (Ref items = if_plain_list(x, value)) return items;
  static PyObject* const method = PyUnicode_InternFromString("_as_assigned");
  return Ref::steal(PyObject_CallMethodOneArg(object(x), method, value));
}

}  // namespace

Tensor apply_basic_key(const Tensor& x, PyObject* key) {
  const Args items = key_items(key);
  int64_t consumed = 0, ellipses = 0;
  for (PyObject* item : items) {
    ellipses += item == Py_Ellipsis;
    consumed += item != Py_Ellipsis && item != Py_None;
  }
  if (ellipses > 1) fail(ErrorType::index, "a key can have only one ellipsis");
  if (consumed > x.ndim()) {
    fail(ErrorType::index, "too many indices: ", consumed, " for an array of shape ", x.shape);
  }
  Tensor result;
  result.data = x.data, result.dtype = x.dtype;
  int axis = 0;
  const auto keep_axes = [&](int count) {
    for (; count > 0; --count, ++axis) result.add_axis(x.shape[axis], x.strides[axis]);
  };
  for (PyObject* item : items) {
    if (item == Py_None) {
      result.add_axis(1, 0);
    } else if (item == Py_Ellipsis) {
      keep_axes(x.ndim() - consumed);
    } else if (PySlice_Check(item)) {
      Py_ssize_t start, stop, step;
      check(PySlice_Unpack(item, &start, &stop, &step));
      const int64_t length = PySlice_AdjustIndices(x.shape[axis], &start, &stop, step);
      if (length) result.data += start * x.strides[axis];
      result.add_axis(length, x.strides[axis] * (length > 1 ? step : 1));
      ++axis;
    } else {
      const int64_t position = check(PyNumber_AsSsize_t(item, PyExc_IndexError));
      if (position < -x.shape[axis] || position >= x.shape[axis]) {
        fail_index(position, axis, x.shape[axis]);
      }
      result.data += (position < 0 ? position + x.shape[axis] : position) * x.strides[axis];
      ++axis;
    }
  }
  keep_axes(x.ndim() - axis);
  if (result.ndim() > kMaxDims) {
    fail(ErrorType::index, "an array has at most ", kMaxDims, " dimensions, not ", result.ndim());
  }
  return result;
}

Ref get_item(Array* x, PyObject* key) {
  if (Ref scalar = load_element(x, key)) return scalar;
  if (Ref taken = take_few(x, key)) return taken;
  const KeyKind kind = classify(x, key);
  if (kind != KeyKind::advanced) {
    return invoke_with(kind == KeyKind::element ? primitives.element : primitives.index, object(x),
                       key);
  }
  if (may_be_lazy_mask(key, {object(x), key})) {
    if (Ref chosen = fuse::select(x, if_array(key))) return chosen;
  }
  if (if_array(key) && is_integer(if_array(key)->tensor.dtype) && x->tensor.ndim()) {
    return invoke_with(primitives.gather, object(x), key, to_python(int64_t{0}).get(), Py_False);
  }
  Ref gathered = gather_by_key(x, key);
  return gathered ? std::move(gathered) : call_with(callbacks.getitem, object(x), key);
}

void set_item(Array* x, PyObject* key, PyObject* value) {
  const Ref converted = needs_conversion(x, value) ? as_assigned(x, value) : Ref();
  if (converted) value = converted;
  if (store_element(x, key, value) || store_few(x, key, value)) return;
  if (may_be_lazy_mask(key, {object(x), key, value}) &&
      fuse::assign_through_mask(x, if_array(key), value))
    return;
  if (classify(x, key) != KeyKind::advanced) {
    const Ref part = invoke_with(primitives.index, object(x), key);
    if (!store_line(part, value)) invoke_with(primitives.assign, part.get(), value);
  } else if (!scatter_by_key(x, key, value)) {
    call_with(callbacks.setitem, object(x), key, value);
  }
}

}  // namespace xt
