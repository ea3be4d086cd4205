// NumPy's scalars: reading their dtype, and making them for the code that `python -m xtensor` runs.
#pragma once

#include "_core/array.h"
#include "_core/numpy/hooks.h"
#include "_core/values.h"

namespace xt {

// Of one of NumPy's own numeric scalar types, and of an instance of one.
std::optional<DType> dtype_of_scalar_type(const PyTypeObject* type);
inline std::optional<DType> numpy_scalar_dtype(PyObject* value) {
  return dtype_of_scalar_type(Py_TYPE(value));
}

// The global that marks a module as rewritten by the runner. Null until one may exist.
inline PyObject* runner_mark = nullptr;

inline bool is_marked(PyObject* globals) {
  static PyObject* last;  // that was found to be, as a loop over elements asks for each one
  if (globals == last) return globals;
  if (!globals || !PyDict_GetItem(globals, runner_mark)) return false;
  Py_XSETREF(last, Py_NewRef(globals));
  return true;
}
// Whether the code of this module is given NumPy's scalars. Under the runner all is but xtensor's.
bool wants_numpy_scalars(PyObject* globals);
inline bool running_code_follows_numpy() {
  return runner_mark && wants_numpy_scalars(PyEval_GetGlobals());
}
// The globals of the code that called the running Python function, or null.
Ref globals_of_caller();

// Null for the types of ml_dtypes.
Ref numpy_scalar(const char* item, DType dtype);

// Whether a NumPy scalar can take this array's place: one without layers, on the CPU.
inline bool is_plain_scalar(const Array* x) {
  return x->scalar && x->device() == &host && !root_of(x)->slots;
}

// `value`, with NumPy's scalars for the plain ones, if it is one or a tuple of them.
Ref with_numpy_scalars(Ref value);

// The result of an operator, as the running code should see it.
inline Ref for_running_code(Ref result) {
  if (!runner_mark) return result;
  const Array* x = if_array(result);
  if (!(x ? x->scalar : PyTuple_Check(result.get())) || !running_code_follows_numpy())
    return result;
  return with_numpy_scalars(std::move(result));
}

}  // namespace xt
