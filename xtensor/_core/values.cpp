#include "_core/values.h"

#include "_core/numpy/scalars.h"
#include "_ops/element.h"

namespace xt {

NumPy numpy;

namespace {

PyObject* dtype_objects[kDTypeCount];

PyTypeObject* numpy_type(const char* name) {
  return reinterpret_cast<PyTypeObject*>(import_from("numpy", name).release());
}

Ref attribute(PyObject* owner, const char* name) {
  return Ref::steal(PyObject_GetAttrString(owner, name));
}

bool is_from_ml_dtypes(DType dtype) { return dtype == DType::bfloat16 || is_storage_only(dtype); }

bool is_complex_scalar(PyObject* scalar) {
  if (is_float_or_int(scalar)) return false;
  if (const auto dtype = numpy_scalar_dtype(scalar)) return kind(*dtype) == Kind::complex;
  return PyComplex_Check(scalar) || (PyObject_TypeCheck(scalar, numpy.generic) &&
                                     kind(to_dtype(attribute(scalar, "dtype"))) == Kind::complex);
}

}  // namespace

void load_numpy() {
  numpy = {numpy_type("generic"), numpy_type("dtype"), numpy_type("ndarray"), numpy_type("matrix")};
  for (int i = 0; i < kDTypeCount; ++i) {
    if (is_from_ml_dtypes(DType(i))) continue;
    dtype_objects[i] = call_with(object(numpy.dtype), to_python(kDTypes[i].name)).release();
  }
}

int64_t to_integer(PyObject* value) {
  if (!PyLong_CheckExact(value) && (!PyIndex_Check(value) || PyBool_Check(value))) {
    fail(ErrorType::type, "expected an integer, not ", type_name(value));
  }
  int overflow;
  const int64_t result = check(PyLong_AsLongLongAndOverflow(value, &overflow));
  if (overflow) fail(ErrorType::value, "an integer argument does not fit in 64 bits");
  return result;
}

Dims to_dims(PyObject* value) {
  Dims dims;  // the one value that is returned, so that it is not copied
  const bool is_tuple = PyTuple_CheckExact(value);
  int64_t count = -1;
  if (is_tuple) {
    count = PyTuple_GET_SIZE(value);
  } else if (!PyLong_CheckExact(value) && PySequence_Check(value)) {
    count = PySequence_Size(value);
    if (count < 0) PyErr_Clear();  // a 0-d array
  }
  if (count > kMaxDims) {
    fail(ErrorType::value, "an array has at most ", kMaxDims, " dimensions, not ", count);
  }
  if (count < 0) dims.push_back(to_integer(value));
  for (int i = 0; i < count; ++i) {
    dims.push_back(is_tuple ? to_integer(PyTuple_GET_ITEM(value, i))
                            : to_integer(Ref::steal(PySequence_GetItem(value, i))));
  }
  return dims;
}

int normalize_axis(int64_t axis, int ndim) {
  if (axis < -ndim || axis >= ndim) {
    fail(ErrorType::axis, "axis ", axis, " is out of bounds for an array of dimension ", ndim);
  }
  return axis < 0 ? axis + ndim : axis;
}

Axes to_axes(PyObject* value, int ndim) {
  if (value == Py_None) return ndim ? ~Axes{0} >> (64 - ndim) : 0;
  if (PyLong_CheckExact(value)) return Axes{1} << normalize_axis(to_integer(value), ndim);
  Axes axes = 0;
  for (int64_t given : to_dims(value)) {
    const int axis = normalize_axis(given, ndim);
    if (contains(axes, axis)) fail(ErrorType::value, "axis ", axis, " is repeated in ", value);
    axes |= Axes{1} << axis;
  }
  return axes;
}

std::optional<DType> known_dtype(PyObject* value) {
  for (int i = kDTypeCount; i--;) {
    if (value == dtype_objects[i]) return DType(i);
  }
  return std::nullopt;
}

std::optional<DType> plain_dtype(PyObject* value) {
  if (value == callbacks.float64 || value == object(&PyFloat_Type)) return DType::float64;
  if (!PyType_Check(value)) return known_dtype(value);
  if (value == object(&PyLong_Type)) return DType::int64;
  if (value == object(&PyBool_Type)) return DType::boolean;
  if (value == object(&PyComplex_Type)) return DType::complex128;
  return dtype_of_scalar_type(reinterpret_cast<PyTypeObject*>(value));
}

DType to_dtype(PyObject* value) {
  if (const std::optional<DType> known = plain_dtype(value)) return *known;
  if (value == Py_None) fail(ErrorType::type, "expected a dtype, not None");
  for (int i = 0; i < kDTypeCount && PyUnicode_Check(value); ++i) {
    if (PyUnicode_CompareWithASCIIString(value, kDTypes[i].name) == 0) return DType(i);
  }
  const Ref dtype = call_with(object(numpy.dtype), value);
  if (const std::optional<DType> known = known_dtype(dtype)) return *known;
  const Ref name = attribute(dtype, "name");
  for (int i = 0; i < kDTypeCount; ++i) {
    if (PyUnicode_CompareWithASCIIString(name, kDTypes[i].name) != 0) continue;
    to_python(DType(i));  // so that a type of ml_dtypes is found at once from now on
    return DType(i);
  }
  fail(ErrorType::type, dtype.get(), " is not supported: arrays hold bools and numbers of up to ",
       "double precision");
}

Ref to_python(const Dims& dims) {
  Ref tuple = Ref::steal(PyTuple_New(dims.size()));
  for (int i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(tuple.get(), i, to_python(dims[i]).release());
  return tuple;
}

Ref to_python(DType dtype) {
  PyObject*& known = dtype_objects[static_cast<int>(dtype)];
  // ml_dtypes is slow to import, so it waits until one of its types is asked for.
  if (!known)
    known = call_with(object(numpy.dtype), import_from("ml_dtypes", info(dtype).name)).release();
  return Ref::borrow(known);
}

int compare_to_range(PyObject* integer, DType dtype) {
  int overflow;
  const int64_t value = check(PyLong_AsLongLongAndOverflow(integer, &overflow));
  if (overflow > 0 && dtype == DType::uint64) {
    if (PyLong_AsUnsignedLongLong(integer) != ~0ull || !PyErr_Occurred()) return 0;
    PyErr_Clear();
  }
  if (overflow) return overflow;
  const bool is_signed = kind(dtype) == Kind::signed_integer;
  const int64_t most = INT64_MAX >> std::max(0, 63 + is_signed - 8 * itemsize(dtype));
  return value > most ? 1 : value < (is_signed ? -most - 1 : 0) ? -1 : 0;
}

Item to_item(PyObject* scalar, DType dtype) {
  return ops::visit_stored(dtype, [=]<class E>(E) {
    using T = typename E::type;
    T value;
    if constexpr (E::dtype == DType::boolean) {
      value = check(PyObject_IsTrue(scalar));
    } else if constexpr (ops::is_complex<T>) {
      const Py_complex parts = PyComplex_AsCComplex(scalar);
      value = ops::Z(check(parts.real), parts.imag);
    } else if (is_complex_scalar(scalar)) {
      fail(ErrorType::type, "cannot convert the complex number ", scalar, " to ", dtype);
    } else if constexpr (ops::Integer<T>) {
      const Ref whole = Ref::steal(PyNumber_Long(scalar));
      if (compare_to_range(whole, dtype)) {
        fail(ErrorType::overflow, "Python integer ", whole.get(), " is out of bounds for ", dtype);
      }
      value = static_cast<T>(PyLong_AsUnsignedLongLongMask(whole));
    } else {
      value = ops::convert<T>(check(PyFloat_AsDouble(scalar)));
    }
    Item item{};
    std::memcpy(item.bytes, &value, sizeof value);
    return item;
  });
}

Ref from_item(const Item& item, DType dtype) {
  return Ref::steal(ops::visit_stored(dtype, [&]<class E>(E) {
    using T = typename E::type;
    if constexpr (E::dtype == DType::boolean) {
      return PyBool_FromLong(item.bytes[0]);
    } else if constexpr (ops::is_complex<T>) {
      const T value = ops::bit_cast<T>(item);
      return PyComplex_FromDoubles(value.re, value.im);
    } else if constexpr (E::dtype == DType::uint64) {
      return PyLong_FromUnsignedLongLong(ops::bit_cast<T>(item));
    } else if constexpr (ops::Integer<T>) {
      return PyLong_FromLongLong(ops::bit_cast<T>(item));
    } else {
      return PyFloat_FromDouble(ops::convert<double>(ops::bit_cast<T>(item)));
    }
  }));
}

}  // namespace xt
