// DLPack capsules, versioned and legacy, in both directions.
#include <memory>

#include "_core/primitive.h"

namespace xt {
namespace {

// The structures of the DLPack 1.x ABI.
struct DLTensor {
  void* data;
  int32_t device_type, device_index;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in elements; null means row-major
  uint64_t byte_offset;
};

struct Legacy {
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
  DLTensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  DLTensor tensor;
};

constexpr uint64_t kReadOnly = 1, kCopied = 2;
constexpr const char* kOwnerName = "xtensor.dlpack_owner";

uint8_t type_code(DType dtype) {
  constexpr uint8_t kByKind[] = {6, 1, 0, 2, 5};
  if (is_float8(dtype))
    return 10 + static_cast<int>(dtype) - static_cast<int>(DType::float8_e4m3fn);
  return dtype == DType::bfloat16 ? 4 : kByKind[static_cast<int>(kind(dtype))];
}

// The destructor of a capsule that still answers for its tensor, which it does under this name.
template <class Managed, bool Imported>
void delete_capsule(PyObject* capsule) {
  const char* name = Imported ? kOwnerName : Managed::kFresh;
  if (!PyCapsule_IsValid(capsule, name)) return;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
  // The deleter may run Python code, while an exception is passing through.
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (managed->deleter) managed->deleter(managed);
  PyErr_Restore(type, value, traceback);
}

template <class Managed>
struct Export {
  Managed managed{};
  Dims shape, strides;
  PyObject* array;
};

template <class Managed>
Ref make_capsule(Array* x, uint64_t flags) {
  const Tensor& from = x->tensor;
  const int64_t size = itemsize(from.dtype);
  auto exported = std::make_unique<Export<Managed>>();
  exported->shape = from.shape;
  for (int axis = 0; axis < from.ndim(); ++axis) {
    if (from.strides[axis] % size != 0 && from.shape[axis] > 1 && from.size() > 0) {
      fail(ErrorType::buffer, "DLPack cannot describe the byte strides ", from.strides, " of ",
           from.dtype, " data; pass copy=True");
    }
    exported->strides.push_back(from.strides[axis] / size);
  }
  Managed& managed = exported->managed;
  managed.tensor = {from.data,   x->device()->dlpack_type, x->device()->index,
                    from.ndim(), type_code(from.dtype),    uint8_t(8 * size),
                    1,           exported->shape.begin(),  exported->strides.begin()};
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.major = 1;
    managed.minor = is_float8(from.dtype);  // their codes came with version 1.1
    managed.flags = flags;
  }
  managed.context = exported.get();
  managed.deleter = [](Managed* self) {
    const std::unique_ptr<Export<Managed>> owned(static_cast<Export<Managed>*>(self->context));
    release_from_anywhere(owned->array);
  };
  Ref capsule =
      Ref::steal(PyCapsule_New(&managed, Managed::kFresh, delete_capsule<Managed, false>));
  exported.release()->array = Py_NewRef(object(x));
  return capsule;
}

// `x` has been through the `export` primitive.
Ref to_capsule(ArrayRef x, bool versioned, bool copied) {
  if (versioned) return make_capsule<Versioned>(x, x->readonly * kReadOnly | copied * kCopied);
  if (x->readonly) {
    fail(ErrorType::buffer, "the array is read-only, which a DLPack capsule older than version ",
         "1.0 cannot say; pass max_version=(1, 0), or export a copy");
  }
  return make_capsule<Legacy>(x, 0);
}

DType dtype_of(const DLTensor& from) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const DType dtype = DType(i);
    if (from.code == type_code(dtype) && from.bits == 8 * itemsize(dtype) && from.lanes == 1) {
      return dtype;
    }
  }
  fail(ErrorType::buffer, "no dtype has the DLPack code ", from.code, " with ", from.bits,
       " bits and ", from.lanes, " lanes");
}

Tensor checked_tensor(const DLTensor& from) {
  if (from.ndim < 0 || from.ndim > kMaxDims || (from.ndim && !from.shape)) {
    fail(ErrorType::buffer, "the capsule has no valid shape for ", from.ndim, " dimensions");
  }
  const uintptr_t address = reinterpret_cast<uintptr_t>(from.data) + from.byte_offset;
  Tensor tensor{
      {Dims(from.shape, from.shape + from.ndim)}, reinterpret_cast<char*>(address), dtype_of(from)};
  const int64_t nbytes = checked_nbytes(tensor.shape, tensor.dtype);
  if (nbytes && (!from.data || address < from.byte_offset)) {
    fail(ErrorType::buffer, "the capsule has no valid address for its ", nbytes, " bytes");
  }
  set_dense_strides(tensor);
  for (int axis = 0; nbytes && from.strides && axis < from.ndim; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    // Unsigned, because CuPy divides a negative byte stride as if it were, and this undoes that.
    const int64_t given = from.strides[axis], size = itemsize(tensor.dtype);
    const int64_t stride = uint64_t(given) * size;
    if (stride / size != given && uint64_t(stride) / size != uint64_t(given)) {
      fail(ErrorType::buffer, "the capsule's stride ", given, " overflows");
    }
    tensor.strides[axis] = stride;
  }
  const Span span = byte_span(tensor);
  if (uint64_t(-span.begin) > address || address + span.end < address) {
    fail(ErrorType::buffer, "the capsule's strides ", tensor.strides, " lead out of memory");
  }
  return tensor;
}

// A capsule that is refused stays unused, so that its own destructor frees the tensor.
template <class Managed>
Ref consume(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kFresh));
  uint64_t flags = kReadOnly;  // a legacy capsule cannot say that writing is allowed
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) {
      fail(ErrorType::buffer, "DLPack version ", managed->major, " is not supported, only 1");
    }
    flags = managed->flags;
  }
  Device* device = dlpack_device(managed->tensor.device_type, managed->tensor.device_index);
  const Tensor tensor = checked_tensor(managed->tensor);
  const Ref owner = Ref::steal(PyCapsule_New(managed, kOwnerName, delete_capsule<Managed, true>));
  PyCapsule_SetName(capsule, Managed::kUsed);
  const Ref x = import_array(tensor, device, owner, flags & kReadOnly);
  return make_tuple(x, (flags & kCopied) != 0);
}

// Gives the array, and whether the producer made a copy for it.
Ref from_capsule(PyObject* capsule) try {
  if (PyCapsule_IsValid(capsule, Versioned::kFresh)) return consume<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule, Legacy::kFresh)) return consume<Legacy>(capsule);
  fail(ErrorType::buffer, "expected an unused DLPack capsule, not ", capsule);
} catch (const Error& error) {
  fail(ErrorType::buffer, "from_dlpack: ", error.message);
}

}  // namespace

void bind_dlpack(PyObject* module) {
  define_function<to_capsule>(module, "to_capsule");
  define_function<from_capsule>(module, "from_capsule");
}

}  // namespace xt
