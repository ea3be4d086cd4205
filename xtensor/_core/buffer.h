#pragma once

#include "_core/array.h"

namespace xt {

// The Array type's bf_getbuffer.
int array_get_buffer(PyObject* self, Py_buffer* view, int flags);

// An Array on the memory of a NumPy array that has this dtype.
ArrayRef import_ndarray(PyObject* array, DType dtype);

}  // namespace xt
