#include "_core/operand.h"

#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/scalars.h"

namespace xt {
namespace {

std::optional<DType> weak_dtype(PyObject* value) {
  if (PyFloat_CheckExact(value)) return DType::float64;
  if (PyLong_CheckExact(value)) return DType::int64;
  if (PyBool_Check(value)) return DType::boolean;
  if (PyComplex_CheckExact(value)) return DType::complex128;
  return std::nullopt;
}

Promotion promotion_of(PyObject* values) {
  const Ref listed = Ref::steal(PySequence_Tuple(values));
  if (items_of(listed).empty()) fail(ErrorType::value, "result_type: needs an array or a dtype");
  Promotion promotion;
  for (PyObject* value : items_of(listed)) {
    if (PyType_Check(value) || PyUnicode_Check(value) || PyObject_TypeCheck(value, numpy.dtype) ||
        value == callbacks.float64 || value == Py_None) {
      promotion.add(to_dtype(value));
    } else {
      promotion.add(Operand(value));
    }
  }
  return promotion;
}

Ref result_type(PyObject* values) { return to_python(promotion_of(values).result()); }

Ref common_dtype(PyObject* values) { return to_python(promotion_of(values).common()); }

// Whether this is a mask, floats of at most single precision, a number or an option, or a sequence
// of such arrays or of integers that float32 holds.
bool is_narrow(PyObject* value, bool& has_array, bool is_item = false) {
  if (const Array* x = if_array(value)) {
    has_array = true;
    return !is_integer(x->tensor.dtype) && !is_double(x);
  }
  if (!is_item && is_sequence(value)) {
    return std::ranges::all_of(items_in(value),
                               [&](PyObject* x) { return is_narrow(x, has_array, true); });
  }
  if (!is_item) return value == Py_None || is_python_number(value);
  int overflow;
  if (!PyLong_CheckExact(value)) return false;
  const long whole = PyLong_AsLongAndOverflow(value, &overflow);
  return !overflow && whole > -(1 << 24) && whole < 1 << 24;
}

// Only a first argument may be text, since any other could name a dtype.
Ref needs_double(PyObject* args, PyObject* options) {
  if (default_float() == DType::float64) return to_python(false);
  if (!PyTuple_Check(args) || (options != Py_None && !PyDict_Check(options)))
    fail(ErrorType::type, "needs a tuple, and a dict or None");
  bool has_array = false, narrow = true;
  for (PyObject* const& x : items_of(args))
    narrow &= is_narrow(x, has_array) || (&x == items_of(args).data() && PyUnicode_Check(x));
  PyObject* option;
  for (Py_ssize_t at = 0; options != Py_None && PyDict_Next(options, &at, nullptr, &option);)
    narrow &= is_narrow(option, has_array);
  return to_python(!(narrow && has_array));
}

// Asks the type, since a wrapper that adds units or labels may forward attributes to its data.
bool is_plain_foreign_array(PyObject* value, bool in_place) {
  if (Py_IS_TYPE(value, numpy.ndarray) || PyObject_TypeCheck(value, numpy.generic))
    return holds_numbers(value);
  // As in NumPy, a matrix has its way unless the result goes into an array.
  if (PyObject_TypeCheck(value, numpy.matrix)) return in_place;
  PyObject* type = object(Py_TYPE(value));
  if (!PyObject_HasAttrString(type, "__dlpack__")) return false;
  if (!PyObject_TypeCheck(value, numpy.ndarray)) return true;
  const auto ufuncs_of = [](PyObject* kind) {
    return Ref::steal(PyObject_GetAttrString(kind, "__array_ufunc__"));
  };
  return ufuncs_of(type).get() == ufuncs_of(object(numpy.ndarray)).get();
}

Ref as_dtype(DType dtype) { return to_python(dtype); }

}  // namespace

void Operand::set(PyObject* value) {
  if (Py_IS_TYPE(value, array_type)) {
    array_ = ArrayRef::borrow(fuse::resolve(reinterpret_cast<Array*>(value)));
  } else if (const std::optional<DType> weak = weak_dtype(value)) {
    scalar_ = value;
    dtype_ = *weak;
    weak_ = true;
  } else if (PyObject_TypeCheck(value, numpy.generic)) {
    scalar_ = value;
    const std::optional<DType> known = numpy_scalar_dtype(value);
    dtype_ = known ? *known : to_dtype(Ref::steal(PyObject_GetAttrString(value, "dtype")));
  } else {
    array_ = to_array(value);
  }
  if (array_) dtype_ = array_->tensor.dtype;
}

void Operand::separate_from(const Tensor& out) {
  if (!array_ || same_elements(out, array_->tensor) || !may_overlap(out, array_->tensor)) return;
  array_ = copy_as(array_, dtype_);
}

void DefaultFloat::set(DType dtype) {
  if (default_float() == dtype) return;
  const Ref settings = make_tuple(to_python(dtype).get(), to_device(Py_None)->object);
  token_ = Ref::steal(PyContextVar_Set(callbacks.defaults, Ref::steal(PySequence_List(settings))));
}

void DefaultFloat::set_for_list(Args operands, const Array* out) {
  const auto holds_doubles = [](PyObject* x) {
    if (const Array* array = if_array(x)) return is_double(array);
    return real_part(plain_ndarray_dtype(x).value_or(DType::boolean)) == DType::float64;
  };
  if (is_double(out) || std::ranges::any_of(operands, holds_doubles)) set(DType::float64);
}

// An exception may be on its way.
void DefaultFloat::reset() {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyContextVar_Reset(callbacks.defaults, token_);
  PyErr_Restore(type, error, traceback);
}

DType Promotion::narrowed(DType common) const {
  DType own = array_floats_;
  if (own == DType::boolean) own = real_part(common) == DType::float64 ? DType::float32 : common;
  return kind(common) == Kind::complex ? promote(own, DType::complex64) : own;
}

bool is_python_number(PyObject* value) { return weak_dtype(value).has_value(); }

bool is_number(PyObject* value) {
  return weak_dtype(value) || PyObject_TypeCheck(value, numpy.generic);
}

bool is_operand(PyObject* value, bool in_place) {
  return if_array(value) || PyFloat_Check(value) || PyLong_Check(value) || PyComplex_Check(value) ||
         PyList_Check(value) || PyTuple_Check(value) || PyRange_Check(value) ||
         is_plain_foreign_array(value, in_place);
}

void bind_promotion(PyObject* module) {
  define_function<result_type>(module, "result_type");
  define_function<common_dtype>(module, "common_dtype");
  define_function<needs_double>(module, "needs_double");
  define_function<as_dtype>(module, "as_dtype");
}

}  // namespace xt
