#pragma once

#include "_core/python.h"

namespace xt {

// The Array type's bf_getbuffer.
int array_get_buffer(PyObject* self, Py_buffer* view, int flags);

}  // namespace xt
