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

// A back end whose calls are planned by the methods of the same names on a Python object.
Backend* make_python_backend(PyObject* methods);

// Lets other threads run during a kernel that is long enough to be worth it.
class KernelScope {
 public:
  KernelScope(const Device* device, int64_t work) {
    if (work < 16384 || device != &host || waiting_) return;
    ++running_;
    state_ = PyEval_SaveThread();
  }
  KernelScope(const KernelScope&) = delete;
  ~KernelScope() {
    if (!state_) return;
    restore_thread(state_);
    --running_;
  }

  // Returns once no kernel is running. None can start until the caller lets go of the GIL.
  static void wait_for_all();
  // The same, but until `resume` kernels keep the GIL, so no other thread sees one half done.
  static void suspend();
  static bool is_any_running() { return running_; }
  static void resume() { --waiting_; }

 private:
  static inline int running_ = 0, waiting_ = 0;  // counted under the GIL
  static const int fork_handler_;
  PyThreadState* state_ = nullptr;
};

}  // namespace xt
