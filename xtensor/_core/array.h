// The Array object: a Tensor on a shared Storage.
#pragma once

#include "_core/device.h"

namespace xt {

// Counted under the GIL.
struct Storage {
  int64_t references;
  Block block;
  Device* device;
  PyObject* owner;     // keeps imported memory alive; null if the back end allocated it
  PyObject* watchers;  // weak references to callables that are told before each write, or null
  bool shared;         // imported, or exported for an unknown time, so others can write unseen
  int64_t exports;     // how many live arrays are `exported`
  int64_t version;     // which write its watchers last heard of; no two writes have one number
};

struct Array {
  PyObject ob_base;
  Tensor tensor;
  Storage* storage;
  Array* base;      // the root of a view, and never another view
  PyObject* slots;  // of a root: a tuple of layers, each followed by its value, or null
  bool exported;    // others hold it for as long as they use its memory
  PyObject* weak_references;
  bool readonly;
  bool scalar;  // a 0-d result, which stands for a NumPy scalar: it hashes, and `+=` rebinds it

  Device* device() const { return storage->device; }
  Backend& backend() const { return *storage->device->backend; }
};

using ArrayRef = Owned<Array>;

extern PyTypeObject* array_type;

// The Array that `value` is, or null.
inline Array* if_array(PyObject* value) {
  return PyObject_TypeCheck(value, array_type) ? reinterpret_cast<Array*>(value) : nullptr;
}

// `value` itself, or what `asarray` makes of it.
ArrayRef to_array(PyObject* value);

// Uninitialised and dense, with axes nested as in `order` or else row-major. Without axes it is
// a scalar.
ArrayRef new_array(const Dims& shape, DType dtype, Device* device, const Layout* order = nullptr);

// Other elements of x's storage. A view follows its root's slots; an alias is a root of its own.
ArrayRef new_view(Array* x, const Tensor& tensor);
ArrayRef new_alias(Array* x, PyTypeObject* type = array_type);

// Memory that `owner` keeps alive. Elements that overlap each other make it read-only.
ArrayRef import_array(const Tensor& tensor, Device* device, PyObject* owner, bool readonly);

void require_same_device(const Array* a, const Array* b);
void require_writable(const Array* x);
// Comes after all checks, and before the first byte changes.
void announce_write(Array* x);

inline const Array* root_of(const Array* x) { return x->base ? x->base : x; }

// For the Python type.
void array_dealloc(PyObject* self);
int array_traverse(PyObject* self, visitproc visit, void* arg);
int array_clear(PyObject* self);

}  // namespace xt
