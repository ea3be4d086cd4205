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

PyObject* axis_error() {
  static PyObject* type;
  if (!type) type = import_from("numpy.exceptions", "AxisError").release();
  return type;
}

PyObject* exception_type(ErrorType type) {
  // clang-format off
  switch (type) {
    case ErrorType::value:    return PyExc_ValueError;
    case ErrorType::type:     return PyExc_TypeError;
    case ErrorType::index:    return PyExc_IndexError;
    case ErrorType::axis:     return axis_error();
    case ErrorType::overflow: return PyExc_OverflowError;
    case ErrorType::memory:   return PyExc_MemoryError;
    case ErrorType::buffer:   return PyExc_BufferError;
  }
  // clang-format on
  __builtin_unreachable();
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

Ref call(PyObject* function, Args args, PyObject* keywords) {
  const size_t named = keywords ? items_of(keywords).size() : 0;
  if (named == 0) keywords = nullptr;
  PyObject* result;
  run_or_park(
      [&] { result = PyObject_Vectorcall(function, args.data(), args.size() - named, keywords); });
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
