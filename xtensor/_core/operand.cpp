#include "_core/operand.h"

#include "_core/copy.h"
#include "_core/primitive.h"

namespace xt {
namespace {

std::optional<DType> weak_dtype(PyObject* value) {
  if (PyFloat_CheckExact(value)) return DType::float64;
  if (PyLong_CheckExact(value)) return DType::int64;
  if (PyBool_Check(value)) return DType::boolean;
  if (PyComplex_CheckExact(value)) return DType::complex128;
  return std::nullopt;
}

Ref result_type(PyObject* values) {
  const Ref listed = Ref::steal(PySequence_Tuple(values));
  if (items_of(listed).empty()) fail(ErrorType::value, "result_type: needs an array or a dtype");
  Promotion promotion;
  for (PyObject* value : items_of(listed)) {
    if (PyType_Check(value) || PyUnicode_Check(value) || PyObject_TypeCheck(value, numpy.dtype) ||
        value == callbacks.float64 || value == Py_None) {
      promotion.add(to_dtype(value), false);
    } else {
      const Operand operand(value);
      promotion.add(operand.dtype(), operand.is_weak());
    }
  }
  return to_python(promotion.result());
}

Ref as_dtype(DType dtype) { return to_python(dtype); }

}  // namespace

void Operand::set(PyObject* value) {
  if (Py_IS_TYPE(value, array_type)) {
    array_ = ArrayRef::borrow(reinterpret_cast<Array*>(value));
  } else if (const std::optional<DType> weak = weak_dtype(value)) {
    scalar_ = value;
    dtype_ = *weak;
    weak_ = true;
  } else if (PyObject_TypeCheck(value, numpy.generic)) {
    scalar_ = value;
    dtype_ = to_dtype(Ref::steal(PyObject_GetAttrString(value, "dtype")));
  } else {
    array_ = to_array(value);
  }
  if (array_) dtype_ = array_->tensor.dtype;
}

void Operand::separate_from(const Tensor& out) {
  if (!array_ || same_elements(out, array_->tensor) || !may_overlap(out, array_->tensor)) return;
  array_ = copy_as(array_, dtype_);
}

bool is_operand(PyObject* value) {
  return if_array(value) || PyFloat_Check(value) || PyLong_Check(value) || PyComplex_Check(value) ||
         PyList_Check(value) || PyTuple_Check(value) || PyRange_Check(value) ||
         PyObject_TypeCheck(value, numpy.generic) || PyObject_HasAttrString(value, "__dlpack__");
}

void bind_promotion(PyObject* module) {
  define_function<result_type>(module, "result_type");
  define_function<as_dtype>(module, "as_dtype");
}

}  // namespace xt
