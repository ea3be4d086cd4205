// The extension module `xtensor._native`: the core, with the CPU back end registered.
#include "_core/binding.h"
#include "_core/fuse/flush.h"
#include "_cpu/allocator.h"
#include "_cpu/fft.h"
#include "_cpu/group/compiled_loop.h"
#include "_cpu/loops.h"
#include "_cpu/pool.h"
#include "_cpu/stack_guard.h"

namespace xt {

// Each adds its file's names to the module.
void bind_array_type(PyObject*), bind_primitive_type(PyObject*), bind_devices(PyObject*),
    bind_layer_type(PyObject*), bind_storage(PyObject*), bind_ordering(PyObject*),
    bind_promotion(PyObject*), bind_copies(PyObject*), bind_creation(PyObject*),
    bind_reads(PyObject*), bind_elementwise(PyObject*), bind_reductions(PyObject*),
    bind_gathers(PyObject*), bind_views(PyObject*), bind_matmul(PyObject*),
    bind_dlpack_capsules(PyObject*), bind_dlpack_exchange(PyObject*), bind_buffers(PyObject*),
    bind_fused(PyObject*), bind_cuda_programs(PyObject*), bind_setting_type(PyObject*),
    bind_fuse(PyObject*), bind_numpy_scalars(PyObject*), bind_numpy_conversion(PyObject*),
    bind_ufunc_type(PyObject*), bind_handover(PyObject*), bind_shortcuts(PyObject*),
    bind_boundary(PyObject*), bind_cpu_routines(PyObject*), bind_graph(PyObject*),
    bind_calls(PyObject*), bind_batches(PyObject*);

namespace {

Ref set_callbacks(PyObject* asarray, PyObject* device, PyObject* getitem, PyObject* setitem,
                  PyObject* matmul, PyObject* sort, PyObject* defaults, PyObject* float64) {
  callbacks = {Py_NewRef(asarray), Py_NewRef(device), Py_NewRef(getitem),  Py_NewRef(setitem),
               Py_NewRef(matmul),  Py_NewRef(sort),   Py_NewRef(defaults), Py_NewRef(float64)};
  return none();
}

Ref get_num_threads() { return to_python(int64_t{cpu::thread_count()}); }

Ref set_num_threads(int64_t count) {
  cpu::set_thread_count(count);
  return none();
}

// The set in use, and all that the processor runs.
Ref instruction_sets() {
  const Ref names = Ref::steal(PyList_New(0));
  for (auto* set = cpu::available_loops(); *set; ++set) {
    check(PyList_Append(names, to_python((*set)->isa)));
  }
  return make_tuple(cpu::loops->isa, names);
}

Ref empty_cache() {
  cpu::forget_fft_plans();
  cpu::empty_cache();
  return none();
}

Ref set_cache_limit(int64_t nbytes) {
  cpu::set_cache_limit(nbytes);
  return none();
}

Ref set_memory_size(int64_t nbytes) {
  cpu::set_memory_size(nbytes);
  fuse::settings.most_bytes = nbytes;
  return none();
}

Ref memory_stats() {
  const cpu::MemoryStats stats = cpu::memory_stats();
  return make_tuple(stats.allocated, stats.cached, stats.peak, stats.cache_limit);
}

Ref set_loop_loader(PyObject* function) {
  static PyObject* loader;
  loader = Py_NewRef(function);
  cpu::compile_loop = [](const std::string& description) {
    return reinterpret_cast<void*>(to_integer(call_with(loader, to_python(description.c_str()))));
  };
  return none();
}

Ref suspend_kernels() {
  KernelScope::suspend();
  return none();
}

Ref resume_kernels() {
  KernelScope::resume();
  return none();
}

Ref stack_room() { return Ref::steal(PyLong_FromSize_t(cpu::stack_room())); }

Ref call_on_new_stack(PyObject* function) {
  PyObject *result, *type, *error, *traceback;
  {
    const GilRelease release(true);
    cpu::run_on_new_stack([&] {
      Parking parking;
      const PyGILState_STATE state = PyGILState_Ensure();
      result = PyObject_CallNoArgs(function);
      PyErr_Fetch(&type, &error, &traceback);
      PyGILState_Release(state);
      parking.armed = false;
    });
  }
  PyErr_Restore(type, error, traceback);
  return Ref::steal(result);
}

Ref create_module() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "xtensor._native", nullptr, -1};
  static cpu::StackGuardedBackend cpu_backend;
  cpu::select_loops();
  host.backend = &cpu_backend;
  load_numpy();

  Ref module = Ref::steal(PyModule_Create(&definition));
  for (auto bind :
       {bind_array_type,      bind_primitive_type, bind_devices,       bind_layer_type,
        bind_storage,         bind_ordering,       bind_promotion,     bind_copies,
        bind_creation,        bind_reads,          bind_elementwise,   bind_reductions,
        bind_gathers,         bind_views,          bind_matmul,        bind_dlpack_capsules,
        bind_dlpack_exchange, bind_buffers,        bind_fused,         bind_cuda_programs,
        bind_setting_type,    bind_fuse,           bind_numpy_scalars, bind_numpy_conversion,
        bind_ufunc_type,      bind_handover,       bind_shortcuts,     bind_boundary,
        bind_cpu_routines,    bind_graph,          bind_calls,         bind_batches}) {
    bind(module);
  }
  define_function<set_callbacks>(module, "set_callbacks");
  define_function<get_num_threads>(module, "get_num_threads");
  define_function<set_num_threads>(module, "set_num_threads");
  define_function<instruction_sets>(module, "instruction_sets");
  define_function<empty_cache>(module, "empty_cache");
  define_function<set_cache_limit>(module, "set_cache_limit");
  define_function<set_memory_size>(module, "set_memory_size");
  define_function<memory_stats>(module, "memory_stats");
  define_function<set_loop_loader>(module, "set_loop_loader");
  define_function<suspend_kernels>(module, "suspend_kernels");
  define_function<resume_kernels>(module, "resume_kernels");
  define_function<stack_room>(module, "stack_room");
  define_function<call_on_new_stack>(module, "call_on_new_stack");
  check(PyModule_AddIntConstant(module, "MAX_DIMS", kMaxDims));
  check(PyModule_AddIntConstant(module, "MAX_THREADS", cpu::kMaxThreads));
  check(PyModule_AddStringConstant(module, "COMPILER", __VERSION__));
  return module;
}

}  // namespace
}  // namespace xt

// By this symbol threadpoolctl tells the extension from others that are named `_native`.
extern "C" [[gnu::visibility("default")]] int xtensor_get_num_threads() {
  return xt::cpu::thread_count();
}

PyMODINIT_FUNC PyInit__native() { return xt::guarded(xt::create_module); }
