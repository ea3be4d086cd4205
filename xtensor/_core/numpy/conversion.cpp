#include "_core/numpy/conversion.h"

#include "_core/binding.h"
#include "_core/buffer.h"
#include "_core/numpy/scalars.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

PyObject *dtype_name, *number_name;

Ref attribute(PyObject* owner, PyObject* name) { return Ref::steal(PyObject_GetAttr(owner, name)); }

// The numbers of nested sequences, in row-major order. Reading them runs no Python.
struct Numbers {
  struct Number {
    DType dtype;
    union {
      int64_t whole;
      double real;
    };
  };

  Dims shape;
  SmallVector<Number, 16> all;
  DType dtype = DType::boolean;

  bool add(DType own, const void* item) {
    Number number{own};
    if (own == DType::boolean) {
      number.whole = *static_cast<const char*>(item) != 0;
    } else if (own == DType::int64 || own == DType::float64) {
      std::memcpy(&number.whole, item, sizeof number.whole);
    } else {
      return false;
    }
    all.push_back(number);
    dtype = promote(dtype, own);
    return true;
  }

  bool add_number(PyObject* value) {
    if (PyFloat_CheckExact(value)) return add(DType::float64, value + 1);
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflow;
      const int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow);
      const char truth = whole;
      return PyBool_Check(value) ? add(DType::boolean, &truth)
                                 : !overflow && add(DType::int64, &whole);
    }
    if (const std::optional<DType> own = numpy_scalar_dtype(value)) return add(*own, value + 1);
    const Array* x = if_array(value);
    return x && is_plain_scalar(x) && !x->storage->writer && add(x->tensor.dtype, x->tensor.data);
  }

  bool add_elements(const Tensor& x, int axis) {
    if (!x.is_contiguous() ||
        !std::equal(x.shape.begin(), x.shape.end(), &shape[axis], shape.end()))
      return false;
    for (int64_t i = 0, count = x.size(); i < count; ++i) {
      if (!add(x.dtype, x.data + i * itemsize(x.dtype))) return false;
    }
    return true;
  }

  bool add_all(PyObject* value, int axis) {
    if (axis == shape.size()) return add_number(value);
    if (const Array* x = may_take_shortcuts() ? if_readable(value) : nullptr)
      return add_elements(x->tensor, axis);
    if (!is_sequence(value) || std::ssize(items_in(value)) != shape[axis]) return false;
    return std::ranges::all_of(items_in(value), [&](PyObject* x) { return add_all(x, axis + 1); });
  }
};

ArrayRef from_sequences(PyObject* value) {
  constexpr int64_t kMostItems = 1 << 24;  // of more, Python first asks whether they fit in memory
  Numbers numbers;
  int64_t count = 1;
  PyObject* first = value;
  for (; is_sequence(first); first = items_in(first)[0]) {
    count *= items_in(first).size();
    if (count == 0 || count > kMostItems || numbers.shape.size() == kMaxDims) return {};
    numbers.shape.push_back(items_in(first).size());
  }
  // Larger arrays are better joined by `concat`.
  if (const Array* x = may_take_shortcuts() ? if_readable(first) : nullptr; x && x->tensor.ndim()) {
    constexpr int64_t kMostInRow = 256;
    const Dims& row = x->tensor.shape;
    if (x->tensor.size() > kMostInRow || count * kMostInRow > kMostItems) return {};
    if (numbers.shape.size() + row.size() > kMaxDims || x->tensor.size() == 0) return {};
    numbers.shape.append(row.begin(), row.end());
  }
  if (!numbers.add_all(value, 0)) return {};
  ArrayRef x = new_array(numbers.shape, numbers.dtype, &host);
  for (int i = 0; const Numbers::Number& number : numbers.all) {
    if (numbers.dtype == DType::boolean) {
      x->tensor.data[i++] = number.whole;
    } else if (numbers.dtype == DType::int64) {
      reinterpret_cast<int64_t*>(x->tensor.data)[i++] = number.whole;
    } else {
      reinterpret_cast<double*>(x->tensor.data)[i++] =
          number.dtype == DType::float64 ? number.real : number.whole;
    }
  }
  return x;
}

Ref plain_array(PyObject* value, PyObject* device) {
  if (Array* x = if_array(value)) {
    return is_storage_only(x->tensor.dtype) ? none() : Ref::borrow(value);
  }
  ArrayRef x = to_device(device) == &host ? quick_array(value) : ArrayRef();
  return x && !is_storage_only(x->tensor.dtype) ? Ref(std::move(x)) : none();
}

}  // namespace

bool holds_numbers(PyObject* value) {
  if (Py_IS_TYPE(value, numpy.ndarray) ? known_dtype(fields_of(value).dtype)
                                       : numpy_scalar_dtype(value))
    return true;
  // NumPy's type numbers. Those of ml_dtypes are among the user-defined ones.
  constexpr int kLongDouble = 13, kComplexDouble = 15, kHalf = 23, kUserDefined = 256, kEnd = 2048;
  const int64_t number = to_integer(attribute(attribute(value, dtype_name), number_name));
  return (number <= kComplexDouble && number >= 0 && number != kLongDouble) || number == kHalf ||
         (number >= kUserDefined && number < kEnd);
}

std::optional<DType> plain_ndarray_dtype(PyObject* value) {
  if (!Py_IS_TYPE(value, numpy.ndarray)) return std::nullopt;
  const Ref dtype = Ref::borrow(fields_of(value).dtype);
  if (const std::optional<DType> known = known_dtype(dtype)) return known;
  // An equal dtype may be another object, as after a pickle.
  if (!holds_numbers(value)) return std::nullopt;
  const Ref name = Ref::steal(PyObject_Str(dtype));  // with any other byte order or fields
  if (Ref::steal(PyObject_GetAttrString(dtype, "metadata")) != Py_None) return std::nullopt;
  for (const DTypeInfo& row : kDTypes) {
    if (PyUnicode_CompareWithASCIIString(name, row.name) == 0) return row.dtype;
  }
  return std::nullopt;
}

ArrayRef quick_array(PyObject* value) {
  if (is_sequence(value)) return from_sequences(value);
  const std::optional<DType> dtype = plain_ndarray_dtype(value);
  return dtype ? import_ndarray(value, *dtype) : ArrayRef();
}

void bind_numpy_conversion(PyObject* module) {
  dtype_name = Ref::steal(PyUnicode_InternFromString("dtype")).release();
  number_name = Ref::steal(PyUnicode_InternFromString("num")).release();
  define_function<plain_array>(module, "plain_array");
}

}  // namespace xt
