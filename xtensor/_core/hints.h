// The means by which Python words errors for other libraries' spellings, at no cost to a call or
// an attribute that succeeds.
#pragma once

#include "_core/python.h"

namespace xt {

// Lets Python reword the error that a call of `function` has set. Returns null.
PyObject* explain_error(PyObject* function, Args args, PyObject* keywords);

void bind_hints(PyObject* module);

}  // namespace xt
