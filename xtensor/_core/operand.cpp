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
  define_function<as_dtype>(module, "as_dtype");
}

}  // namespace xt
