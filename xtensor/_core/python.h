// Owned references, errors and the GIL: the little that C++ needs to live with CPython.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "_core/error.h"

// Lets `fail` take an object and show its repr. Global, so that lookup by argument finds it.
void describe(std::string& text, PyObject* part);

namespace xt {

using Args = std::span<PyObject* const>;

// Thrown when a Python exception is already set.
struct PythonError {};

template <class T>
PyObject* object(T* pointer) {
  return reinterpret_cast<PyObject*>(pointer);
}

template <class T = PyObject>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : pointer_(std::exchange(other.pointer_, nullptr)) {}
  template <class U>
    requires std::is_same_v<T, PyObject>
  Owned(Owned<U>&& other) noexcept : pointer_(other.release()) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Owned() { Py_XDECREF(object(pointer_)); }

  // Takes over the result of a C API call, where null means failure.
  static Owned steal(PyObject* result) {
    if (!result) throw PythonError();
    Owned owned;
    owned.pointer_ = reinterpret_cast<T*>(result);
    return owned;
  }
  static Owned borrow(T* pointer) { return steal(Py_NewRef(object(pointer))); }

  operator T*() const { return pointer_; }
  T* operator->() const { return pointer_; }
  T* get() const { return pointer_; }
  PyObject* release() { return object(std::exchange(pointer_, nullptr)); }

 private:
  T* pointer_ = nullptr;
};

using Ref = Owned<>;

inline Ref none() { return Ref::borrow(Py_None); }

// Throws on the -1 with which the C API reports failure.
template <class T>
T check(T result) {
  if (result == T(-1) && PyErr_Occurred()) throw PythonError();
  return result;
}

inline Args items_of(PyObject* tuple) {
  return {reinterpret_cast<PyTupleObject*>(tuple)->ob_item, size_t(PyTuple_GET_SIZE(tuple))};
}

inline const char* type_name(PyObject* value) { return Py_TYPE(value)->tp_name; }

// The text lives as long as the string.
inline const char* to_text(PyObject* string) {
  const char* text = PyUnicode_AsUTF8(string);
  if (!text) throw PythonError();
  return text;
}

Ref import_from(const char* module, const char* name);

// Sets the Python exception for `error`, with the name of the operation in front if there is one.
void raise(const Error& error, PyObject* operation = nullptr);

// Runs `body` for a caller in C, to which it reports failure by `failed` and a set exception.
template <class Body, class T = PyObject*>
T guarded(const Body& body, T failed = nullptr) {
  try {
    if constexpr (std::is_pointer_v<T>) {
      return Ref(body()).release();
    } else {
      return body();
    }
  } catch (const PythonError&) {
  } catch (const Error& error) {
    raise(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return failed;
}

// A daemon thread that wants the GIL after the interpreter has ended is unwound by pthread_exit,
// which aborts or runs destructors without the GIL. These park such a thread instead.
struct Parking {
  bool armed = true;  // until the C calls have returned, which only that unwinding can prevent
  ~Parking() {
    while (armed) pause();
  }
};
// The last arguments are passed under the names in the tuple `keywords`, if there is one.
Ref call(PyObject* function, Args args, PyObject* keywords = nullptr);
void restore_thread(PyThreadState* state);
// Drops a reference from any thread, or leaks it once the interpreter is ending.
void release_from_anywhere(PyObject* value);

template <class... Objects>
Ref call_with(PyObject* function, const Objects&... objects) {
  PyObject* const args[] = {objects..., nullptr};
  return call(function, Args(args, sizeof...(objects)));
}

class GilRelease {
 public:
  explicit GilRelease(bool wanted) : state_(wanted ? PyEval_SaveThread() : nullptr) {}
  GilRelease(const GilRelease&) = delete;
  ~GilRelease() {
    if (state_) restore_thread(state_);
  }

 private:
  PyThreadState* state_;
};

// What the Python layer does for the core. It hands these over once, at import.
struct Callbacks {
  PyObject* asarray;   // (object) -> Array
  PyObject* device;    // (object) -> Device
  PyObject* getitem;   // (x, key) -> Array, for advanced keys
  PyObject* setitem;   // (x, key, value), for advanced keys and for lists as values
  PyObject* matmul;    // (a, b) -> Array, for dtypes without a kernel, and for large casts
  PyObject* sort;      // (x, axis, descending) -> Array, on a device without a kernel
  PyObject* defaults;  // a ContextVar that holds the list [dtype, device]
  PyObject* float64;   // the public name, which is a stand-in for the NumPy dtype
};
extern Callbacks callbacks;

}  // namespace xt
