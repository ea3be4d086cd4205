// Subscripts of an Array.
#pragma once

#include "_core/array.h"

namespace xt {

Ref get_item(Array* x, PyObject* key);
void set_item(Array* x, PyObject* key, PyObject* value);

}  // namespace xt
