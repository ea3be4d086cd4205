// Arrays as DLPack tensors and back. Capsules and the C exchange API are both built on this.
#pragma once

#include "_core/array.h"
#include "_core/dlpack_abi.h"

namespace xt::dlpack {

// What a DLTensor's shape and strides point to.
struct Extents {
  Dims shape, strides;
  bool operator==(const Extents&) const = default;
};

// A BufferError if x's strides are no whole numbers of elements.
Extents extents_of(const Array* x);
// Valid as long as both x's memory and `extents` are.
DLTensor describe_array(const Array* x, Extents& extents);

// Keeps `x`, which has been through the `export` primitive, until its deleter is called.
template <class Managed>
Managed* to_managed(Array* x, bool copied = false);

// These believe no field, and raise a BufferError for one that is impossible.
DType dtype_of(const DLTensor& from);
Dims shape_of(const DLTensor& from);
void require_known_version(const Versioned& managed);

// The array takes over `managed`. After a failure it is still the caller's.
template <class Managed>
ArrayRef from_managed(Managed* managed);

// Calls the deleter, which may run Python code while an exception is passing through.
template <class Managed>
void dispose(Managed* managed) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (managed->deleter) managed->deleter(managed);
  PyErr_Restore(type, value, traceback);
}

}  // namespace xt::dlpack
