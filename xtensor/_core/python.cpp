#include "_core/python.h"

void describe(std::string& text, PyObject* part) {
  const xt::Ref shown = xt::Ref::steal(PyObject_ASCII(part));
  text += PyUnicode_AsUTF8(shown);
}

namespace xt {

Callbacks callbacks;

namespace {

template <class Call>
[[gnu::noinline]] void run_or_park(const Call& call) {
  Parking parking;
  call();
  parking.armed = false;
}

PyObject* exception_type(ErrorType type) {
  static PyObject* axis_error;
  if (type == ErrorType::axis && !axis_error) {
    axis_error = import_from("numpy.exceptions", "AxisError").release();
  }
  PyObject* const types[] = {PyExc_ValueError,    PyExc_TypeError,   PyExc_IndexError, axis_error,
                             PyExc_OverflowError, PyExc_MemoryError, PyExc_BufferError};
  return types[static_cast<int>(type)];
}

}  // namespace

Ref import_from(const char* module, const char* name) {
  return Ref::steal(PyObject_GetAttrString(Ref::steal(PyImport_ImportModule(module)), name));
}

void raise(const Error& error, PyObject* operation) {
  try {
    PyErr_Format(exception_type(error.type), "%V%s%s", operation, "", operation ? ": " : "",
                 error.message.c_str());
  } catch (const PythonError&) {
    // That exception stands in for this one.
  }
}

Ref call(PyObject* function, Args args) {
  PyObject* result;
  run_or_park([&] { result = PyObject_Vectorcall(function, args.data(), args.size(), nullptr); });
  return Ref::steal(result);
}

void restore_thread(PyThreadState* state) {
  run_or_park([&] { PyEval_RestoreThread(state); });
}

void release_from_anywhere(PyObject* value) {
  if (!Py_IsInitialized()) return;
  run_or_park([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(value);
    PyGILState_Release(state);
  });
}

}  // namespace xt
