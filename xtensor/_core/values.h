// Integers, shapes, axes, dtypes and scalars between Python and C++.
#pragma once

#include "_core/layout.h"
#include "_core/python.h"

namespace xt {

// The few NumPy types that the core recognises. It is not built against NumPy's headers.
struct NumPy {
  PyTypeObject *generic, *dtype, *ndarray, *matrix;
};
extern NumPy numpy;
void load_numpy();

// The start of a NumPy array, which is part of its ABI (ndarraytypes.h). Reading it is many times
// quicker than the buffer protocol.
struct NDArray {
  PyObject ob_base;
  char* data;
  int ndim;
  Py_ssize_t *shape, *strides;
  PyObject *base, *dtype;
  unsigned flags;
};
inline const NDArray& fields_of(PyObject* array) { return *reinterpret_cast<NDArray*>(array); }

int64_t to_integer(PyObject* value);
// An integer or a sequence of them.
Dims to_dims(PyObject* value);
int normalize_axis(int64_t axis, int ndim);
// An axis, a sequence of distinct axes, or None for all.
Axes to_axes(PyObject* value, int ndim);
// Of one of the dtype objects that arrays report.
std::optional<DType> known_dtype(PyObject* value);
// The same, or of `xtensor.float64` or one of Python's or NumPy's classes of numbers.
std::optional<DType> plain_dtype(PyObject* value);
// Whatever numpy.dtype takes, but None. Byte order is dropped.
DType to_dtype(PyObject* value);

Ref to_python(const Dims& dims);
Ref to_python(DType dtype);
inline Ref to_python(int64_t value) { return Ref::steal(PyLong_FromLongLong(value)); }
inline Ref to_python(bool value) { return Ref::borrow(value ? Py_True : Py_False); }
inline Ref to_python(const char* text) { return Ref::steal(PyUnicode_FromString(text)); }
inline Ref to_python(PyObject* value) { return Ref::borrow(value); }

template <class... Items>
Ref make_tuple(const Items&... items) {
  return Ref::steal(PyTuple_Pack(sizeof...(items), to_python(items).get()...));
}

// Room for one element of any dtype.
struct alignas(16) Item {
  char bytes[16];
};

// Python's own float or int: no bool, and no subclass such as NumPy's float64.
inline bool is_float_or_int(PyObject* x) { return PyFloat_CheckExact(x) || PyLong_CheckExact(x); }

// The usual size takes no call of memcpy.
inline void copy_item(void* to, const void* from, DType dtype) {
  itemsize(dtype) == 8 ? std::memcpy(to, from, 8) : std::memcpy(to, from, itemsize(dtype));
}

// Whether a Python integer lies below (-1), within (0) or above (1) an integer dtype's range.
int compare_to_range(PyObject* integer, DType dtype);
// Refuses what would be lost silently: integers out of range, NaN as an integer, imaginary parts.
Item to_item(PyObject* scalar, DType dtype);
Ref from_item(const Item& item, DType dtype);

}  // namespace xt
