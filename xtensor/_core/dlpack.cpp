#include "_core/dlpack.h"

#include <memory>

namespace xt::dlpack {
namespace {

constexpr const char* kOwnerName = "xtensor.dlpack_owner";

Tensor tensor_of(const DLTensor& from) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(from.data) + from.byte_offset;
  Tensor tensor{{shape_of(from)}, reinterpret_cast<char*>(address), dtype_of(from)};
  const int64_t nbytes = checked_nbytes(tensor.shape, tensor.dtype);
  if (nbytes && (!from.data || address < from.byte_offset)) {
    fail(ErrorType::buffer, "the tensor has no valid address for its ", nbytes, " bytes");
  }
  set_dense_strides(tensor);
  for (int axis = 0; nbytes && from.strides && axis < from.ndim; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    // Unsigned, because CuPy divides a negative byte stride as if it were, and this undoes that.
    const int64_t given = from.strides[axis], size = itemsize(tensor.dtype);
    const int64_t stride = uint64_t(given) * size;
    if (stride / size != given && uint64_t(stride) / size != uint64_t(given)) {
      fail(ErrorType::buffer, "the tensor's stride ", given, " overflows");
    }
    tensor.strides[axis] = stride;
  }
  const Span span = byte_span(tensor);
  if (uint64_t(-span.begin) > address || address + span.end < address) {
    fail(ErrorType::buffer, "the tensor's strides ", tensor.strides, " lead out of memory");
  }
  return tensor;
}

template <class Managed>
struct Export {
  Managed managed;
  Extents extents;
  PyObject* array;
};

}  // namespace

Extents extents_of(const Array* x) {
  const Tensor& from = x->tensor;
  const int64_t size = itemsize(from.dtype);
  Extents extents{from.shape};
  for (int axis = 0; axis < from.ndim(); ++axis) {
    if (from.strides[axis] % size != 0 && from.shape[axis] > 1 && from.size() > 0) {
      fail(ErrorType::buffer, "DLPack cannot describe the byte strides ", from.strides, " of ",
           from.dtype, " data; pass copy=True, or export a copy");
    }
    extents.strides.push_back(from.strides[axis] / size);
  }
  return extents;
}

DLTensor describe_array(const Array* x, Extents& extents) {
  const Tensor& from = x->tensor;
  return {.data = from.size() ? from.data : nullptr,
          .device_type = x->device()->dlpack_type,
          .device_index = x->device()->index,
          .ndim = from.ndim(),
          .code = info(from.dtype).dlpack_code,
          .bits = uint8_t(8 * itemsize(from.dtype)),
          .lanes = 1,
          .shape = extents.shape.begin(),
          .strides = extents.strides.begin()};
}

template <class Managed>
Managed* to_managed(Array* x, bool copied) {
  auto* exported = new Export<Managed>{{}, extents_of(x), object(x)};
  Py_INCREF(exported->array);
  Managed& managed = exported->managed;
  managed.tensor = describe_array(x, exported->extents);
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.major = kMajor;
    managed.minor = kMinor;
    managed.flags = x->readonly * kReadOnly | copied * kCopied;
  }
  managed.context = exported;
  managed.deleter = [](Managed* self) {
    const std::unique_ptr<Export<Managed>> owned(static_cast<Export<Managed>*>(self->context));
    release_from_anywhere(owned->array);
  };
  return &managed;
}

DType dtype_of(const DLTensor& from) {
  for (const DTypeInfo& row : kDTypes) {
    if (from.code == row.dlpack_code && from.bits == 8 * row.itemsize && from.lanes == 1) {
      return row.dtype;
    }
  }
  fail(ErrorType::buffer, "no dtype has the DLPack code ", from.code, " with ", from.bits,
       " bits and ", from.lanes, " lanes");
}

Dims shape_of(const DLTensor& from) {
  if (from.ndim < 0 || from.ndim > kMaxDims || (from.ndim && !from.shape)) {
    fail(ErrorType::buffer, "the tensor has no valid shape for ", from.ndim, " dimensions");
  }
  return Dims(from.shape, from.shape + from.ndim);
}

void require_known_version(const Versioned& managed) {
  if (managed.major == kMajor) return;
  fail(ErrorType::buffer, "DLPack version ", managed.major, " is not supported, only ", kMajor);
}

template <class Managed>
ArrayRef from_managed(Managed* managed) try {
  bool readonly = true;  // a legacy tensor cannot say that writing is allowed
  if constexpr (std::is_same_v<Managed, Versioned>) {
    require_known_version(*managed);
    readonly = managed->flags & kReadOnly;
  }
  Device* device = dlpack_device(managed->tensor.device_type, managed->tensor.device_index);
  const Ref owner = Ref::steal(PyCapsule_New(managed, kOwnerName, nullptr));
  ArrayRef x = import_array(tensor_of(managed->tensor), device, owner, readonly);
  // Only now that nothing can fail does the owner answer for the tensor.
  PyCapsule_SetDestructor(owner, [](PyObject* self) {
    dispose(static_cast<Managed*>(PyCapsule_GetPointer(self, kOwnerName)));
  });
  return x;
} catch (const Error& error) {
  // A shape that would be a ValueError from a caller is here the fault of the producer.
  fail(ErrorType::buffer, error.message);
}

template Legacy* to_managed(Array*, bool);
template Versioned* to_managed(Array*, bool);
template ArrayRef from_managed(Legacy*);
template ArrayRef from_managed(Versioned*);

}  // namespace xt::dlpack
