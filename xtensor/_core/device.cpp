#include "_core/device.h"

#include <vector>

#include "_core/binding.h"

namespace xt {

Device host{nullptr, nullptr, "cpu", 1, 0};

namespace {

std::vector<Device*> devices{&host};

Device* find_device(PyObject* value) {
  for (Device* device : devices) {
    if (device->object == value) return device;
  }
  return nullptr;
}

Ref default_setting(int position) {
  PyObject* settings;
  check(PyContextVar_Get(callbacks.defaults, nullptr, &settings));
  const Ref held = Ref::steal(settings);
  return Ref::borrow(PyList_GET_ITEM(settings, position));
}

// The CPU has no `backend` here, as its own is native.
Ref register_device(PyObject* device, int64_t dlpack_type, int64_t index, PyObject* backend) {
  if (backend == Py_None) {
    host.object = Py_NewRef(device);
  } else {
    const Ref name = Ref::steal(PyObject_Str(device));
    devices.push_back(new Device{make_python_backend(backend), Py_NewRef(device),
                                 PyUnicode_AsUTF8(name), int32_t(dlpack_type), int32_t(index)});
  }
  return none();
}

Ref default_device() { return default_setting(1); }

}  // namespace

Device* to_device(PyObject* value) {
  if (value == Py_None) return to_device(default_device());
  if (Device* device = find_device(value)) return device;
  if (Device* device = find_device(call_with(callbacks.device, value))) return device;
  fail(ErrorType::value, value, " is not a device");
}

Device* dlpack_device(int32_t type, int32_t index) {
  constexpr int32_t kCuda = 2, kPinnedHost = 3, kCudaManaged = 13;
  if (type == kCudaManaged) type = kCuda;
  if (type == host.dlpack_type || type == kPinnedHost) return &host;
  for (Device* device : devices) {
    if (device->dlpack_type == type && device->index == index) return device;
  }
  fail(ErrorType::buffer, "no device of xtensor has the DLPack type ", type, " and index ", index);
}

DType default_float() { return to_dtype(default_setting(0)); }

void bind_devices(PyObject* module) {
  define_function<register_device>(module, "register_device");
  define_function<default_device>(module, "default_device");
}

}  // namespace xt
