// Devices, and the default device and dtype.
#pragma once

#include "_core/backend.h"
#include "_core/python.h"

namespace xt {

// Registered once and never freed.
struct Device {
  Backend* backend;
  PyObject* object;  // the Python Device
  std::string name;
  int32_t dlpack_type, index;
};

// The CPU. Its back end fills in `backend` when the module loads.
extern Device host;

// None stands for the default device.
Device* to_device(PyObject* value);
Device* dlpack_device(int32_t type, int32_t index);
DType default_float();

// A back end that forwards each call to the method of that name on a Python object.
Backend* make_python_backend(PyObject* methods);

// Lets other threads run during a kernel that is long enough to be worth it.
struct KernelScope : GilRelease {
  KernelScope(const Device* device, int64_t work) : GilRelease(work >= 16384 && device == &host) {}
};

}  // namespace xt
