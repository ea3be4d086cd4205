// What xtensor.numpy does for the core. It hands these over at import; until then they are null.
#pragma once

#include "_core/python.h"

namespace xt {

struct NumPyHooks {
  // (op's name, a, b, in place) -> the result of an operator in NumPy, or NotImplemented.
  PyObject* operate;
  // By a module's name, whether it is a library that must be given NumPy's arrays.
  PyObject* libraries;
  PyObject* owner_of;  // (callable) -> the name of the module that it comes from
  PyObject* ndarray;   // the class that stands for NumPy's
  bool runner_is_on;
  // Whether some thread's `errstate` asks for floating-point errors, which only NumPy finds.
  bool checks_errors;
};
inline NumPyHooks numpy_hooks;

// The result of a native function, for the code of this module. Under the runner, a program gets
// NumPy's scalars, and a library its arrays too.
Ref as_seen_from(PyObject* globals, Ref result);

// The base of xtensor.numpy's ufuncs.
inline PyTypeObject* ufunc_type;

}  // namespace xt
