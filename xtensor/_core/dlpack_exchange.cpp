// DLPack's C exchange API: the table of functions on the Array type, and a call into another's.
#include <cstdio>
#include <unordered_map>

#include "_core/binding.h"
#include "_core/dlpack.h"

namespace xt {
namespace dlpack {
namespace {

// Holds the GIL on any thread, whether or not it did before.
class GilHold {
 public:
  GilHold() {
    Parking parking;
    state_ = PyGILState_Ensure();
    parking.armed = false;
  }
  GilHold(const GilHold&) = delete;
  ~GilHold() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Runs `body` and gives the table's status: 0, or -1 with a Python exception set.
template <class Body>
int status_of(const Body& body) {
  return guarded([&] { return body(), 0; }, -1);
}

// A consumer may name a GPU that nothing has used yet, and only Python can open one.
Device* open_device(int32_t type, int32_t index) {
  if (type != host.dlpack_type) {
    static PyObject* open;
    if (!open) open = import_from("xtensor._core.device", "dlpack_device").release();
    call_with(open, make_tuple(int64_t{type}, int64_t{index}));
  }
  return dlpack_device(type, index);
}

Ref runtime_attribute(const Device* device, const char* name) {
  const Ref runtime = Ref::steal(PyObject_GetAttrString(device->object, "_runtime"));
  return Ref::steal(PyObject_GetAttrString(runtime, name));
}

ArrayRef exported(void* array) {
  if (!if_array(object(array))) {
    fail(ErrorType::type, "DLPack: expected an xtensor array, not ", type_name(object(array)));
  }
  return to_settled_array(invoke_with(primitives.export_memory, object(array)));
}

// A Python exception as text. The buffer is fixed, as the exception may be a lack of memory.
struct Failure {
  const char* kind = "RuntimeError";
  char message[1024] = "xtensor cannot allocate once the interpreter has ended";

  void take_exception() {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    // Consumers know the built-in types by name, and not CuPy's subclass of MemoryError.
    auto* builtin = reinterpret_cast<PyTypeObject*>(type);
    while (PyType_HasFeature(builtin, Py_TPFLAGS_HEAPTYPE)) builtin = builtin->tp_base;
    kind = builtin->tp_name;
    PyObject* shown = PyObject_Str(value);
    const char* text = shown ? PyUnicode_AsUTF8(shown) : nullptr;
    // Cut by Python's formatter, which does not split a character.
    PyObject* cut = text ? PyUnicode_FromFormat("%.1000s", text) : nullptr;
    text = cut ? PyUnicode_AsUTF8(cut) : nullptr;
    std::snprintf(message, sizeof message, "%s", text ? text : kind);
    PyErr_Clear();
    for (PyObject* held : {cut, shown, type, value, traceback}) Py_XDECREF(held);
  }
};

Versioned* allocate_like(const DLTensor& prototype) {
  Device* device = open_device(prototype.device_type, prototype.device_index);
  // Pinned and managed memory can be imported, but ordinary memory must not stand in for them.
  if (device->dlpack_type != prototype.device_type) {
    fail(ErrorType::buffer, "xtensor allocates no memory of the DLPack device type ",
         prototype.device_type);
  }
  const ArrayRef x = new_array(shape_of(prototype), dtype_of(prototype), device);
  return to_managed<Versioned>(exported(x.get()));
}

// Kernels call this without the GIL, so a failure goes to `set_error` and not to Python.
int allocate(DLTensor* prototype, Versioned** out, void* error_context, SetError set_error) {
  *out = nullptr;
  Failure failure;
  if (Py_IsInitialized()) {
    const GilHold gil;
    if (status_of([&] { *out = allocate_like(*prototype); }) == 0) return 0;
    failure.take_exception();
  }
  set_error(error_context, failure.kind, failure.message);
  return -1;
}

int export_tensor(void* array, Versioned** out) {
  *out = nullptr;
  return status_of([&] { *out = to_managed<Versioned>(exported(array)); });
}

bool is_aligned(const DLTensor& from) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(from.data) + from.byte_offset;
  return address % itemsize(dtype_of(from)) == 0;
}

// A tensor that is refused stays the caller's. dlpack.h leaves that open, but tvm-ffi calls the
// deleter after a failure.
int import_tensor(Versioned* managed, void** array) {
  *array = nullptr;
  return status_of([&] {
    require_known_version(*managed);
    const DLTensor& from = managed->tensor;
    const Device* device = open_device(from.device_type, from.device_index);
    if (!is_aligned(from) && runtime_attribute(device, "takes_misaligned") != Py_True) {
      fail(ErrorType::buffer, dtype_of(from), " data on ", device->name,
           " must be aligned to its item size; from_dlpack would copy it");
    }
    *array = from_managed(managed).release();
  });
}

// An Array counts strides in bytes, so it has none that a borrowed DLTensor could point to. They
// are kept here from an array's first loan until it dies.
struct Loan {
  Ref weak_reference;
  Extents extents;
};
// Never destroyed, as that would drop references after the interpreter has ended.
auto& loans = *new std::unordered_map<void*, Loan>;

Extents& extents_kept_for(void* array) {
  if (const auto found = loans.find(array); found != loans.end()) return found->second.extents;
  static PyMethodDef forget = {"forget_loan",
                               [](PyObject* key, PyObject*) {
                                 loans.erase(PyLong_AsVoidPtr(key));
                                 return Py_NewRef(Py_None);
                               },
                               METH_O};
  const Ref callback = Ref::steal(PyCFunction_New(&forget, Ref::steal(PyLong_FromVoidPtr(array))));
  Loan loan{Ref::steal(PyWeakref_NewRef(object(array), callback))};
  return loans.try_emplace(array, std::move(loan)).first->second.extents;
}

int borrow_tensor(void* array, DLTensor* out) {
  return status_of([&] {
    const ArrayRef x = exported(array);
    if (x->readonly) {
      fail(ErrorType::buffer, "the array is read-only, which a borrowed DLTensor cannot say; ",
           "take a managed tensor, or pass a copy");
    }
    if (x->storage != if_array(object(array))->storage) {
      fail(ErrorType::buffer, "a layer exports other memory, which a borrowed DLTensor ",
           "would not keep alive; take a managed tensor");
    }
    x->storage->shared = x->storage->lent = true;  // nothing tells when a loan ends
    Extents& kept = extents_kept_for(array);
    // Not written without need, as a kernel on another thread may be reading an earlier loan.
    if (const Extents extents = extents_of(x); extents != kept) kept = extents;
    *out = describe_array(x, kept);
  });
}

// DLPack's numbers 1 and 2 are also CUDA's handles for the legacy and the per-thread default
// stream. Null would mean either, depending on how the consumer was compiled.
int current_stream(int32_t device_type, int32_t device_index, void** stream) {
  *stream = nullptr;
  if (device_type == host.dlpack_type) return 0;
  const GilHold gil;
  return status_of([&] {
    const Device* device = open_device(device_type, device_index);
    const Ref number = call_with(runtime_attribute(device, "current_stream"));
    if (number != Py_None) *stream = reinterpret_cast<void*>(to_integer(number));
  });
}

constexpr ExchangeApi kTable = {kMajor,        kMinor,        nullptr,       allocate,
                                export_tensor, import_tensor, borrow_tensor, current_stream};

// Imports through the table in `capsule`, which is that of the producer's type, and orders no
// streams. None if the table has no version that xtensor knows.
Ref from_exchange_api(PyObject* capsule, PyObject* producer) {
  auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule, ExchangeApi::kCapsule));
  if (!api) throw PythonError();
  while (api && api->major != kMajor) api = api->previous;
  if (!api) return none();
  Versioned* managed;
  if (api->export_tensor(producer, &managed) != 0) throw PythonError();
  try {
    return from_managed(managed);
  } catch (...) {
    dispose(managed);
    throw;
  }
}

}  // namespace
}  // namespace dlpack

void bind_dlpack_exchange(PyObject* module) {
  using dlpack::ExchangeApi;
  void* table = const_cast<ExchangeApi*>(&dlpack::kTable);
  const Ref capsule = Ref::steal(PyCapsule_New(table, ExchangeApi::kCapsule, nullptr));
  check(PyObject_SetAttrString(object(array_type), ExchangeApi::kAttribute, capsule));
  define_function<dlpack::from_exchange_api>(module, "from_exchange_api");
}

}  // namespace xt
