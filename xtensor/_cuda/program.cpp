// A finished plan of plan.py: steps whose arguments are known but for the words of each call.
//
// This is the only part of the CUDA back end that runs on every call, and so the only part in C++.
// It knows nothing of CUDA: the functions that it calls are the driver's.
#include <memory>
#include <vector>

#include "_core/binding.h"

namespace xt {
namespace {

constexpr const char* kCapsuleName = "xtensor.cuda_program";

// A word plus an offset. The call's words count from 0 up. Word -1 is zero, and the addresses that
// the program's buffers give count from -2 down.
struct Reference {
  int64_t word, offset;
};

// A kernel is called with (stream, address of its list of parameters, 0), as cuLaunchKernel's last
// three arguments are, and its one parameter is the values of its references. Any other step is
// called with those values.
struct Step {
  Ref function;
  bool is_kernel;
  std::vector<Reference> references;
};

struct Program {
  Ref stream_if_current, switch_device, buffers;
  std::vector<Step> steps;
  int64_t words = 0;  // how many of the call's it uses

  Ref run(const char* given, PyObject* stream) const {
    std::vector<Ref> owners;
    Dims own{0};
    for (PyObject* buffer : items_of(buffers)) {
      own.push_back(
          to_integer(Ref::steal(PySequence_GetItem(owners.emplace_back(call_with(buffer)), 0))));
    }
    Ref result = none();
    for (const Step& step : steps) {
      SmallVector<int64_t, 128> values;
      for (const auto [word, offset] : step.references) {
        int64_t base = word < 0 ? own[-1 - word] : 0;
        if (word >= 0) std::memcpy(&base, given + 8 * word, 8);
        values.push_back(base + offset);
      }
      if (step.is_kernel) {
        void* parameters[] = {values.begin()};
        const Ref listed = Ref::steal(PyLong_FromVoidPtr(parameters));
        call_with(step.function, stream, listed, to_python(int64_t{0}));
      } else {
        result = call(step.function, items_of(to_python(Dims(values.begin(), values.end()))));
      }
    }
    return result;
  }
};

// (words), or once the device has been made current (words, stream).
PyObject* call_program(PyObject* self, PyObject* const* args, Py_ssize_t count);

PyMethodDef definition = {
    "program", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call_program)), METH_FASTCALL};

PyObject* call_program(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    const Program& program = *static_cast<Program*>(PyCapsule_GetPointer(self, kCapsuleName));
    if (count < 1 || !PyBytes_Check(args[0]) || PyBytes_GET_SIZE(args[0]) < 8 * program.words) {
      fail(ErrorType::type, "this program takes the bytes of ", program.words, " words");
    }
    const Ref stream = count > 1 ? Ref::borrow(args[1]) : call_with(program.stream_if_current);
    if (stream != Py_None) return program.run(PyBytes_AS_STRING(args[0]), stream);
    const Ref again = Ref::steal(PyCFunction_New(&definition, self));
    return call_with(program.switch_device, again, args[0]);
  });
}

// `steps` are (function, whether it is a kernel, flat references). Each of `buffers` gives
// (address, owner). `stream_if_current()` gives None if another device is current, and
// `switch_device(program, words)` then calls `program(words, stream)` on the right one.
Ref cuda_program(PyObject* steps, PyObject* buffers, PyObject* stream_if_current,
                 PyObject* switch_device) {
  std::unique_ptr<Program> program(new Program{Ref::borrow(stream_if_current),
                                               Ref::borrow(switch_device),
                                               Ref::steal(PySequence_Tuple(buffers))});
  const Ref listed = Ref::steal(PySequence_Tuple(steps));
  for (PyObject* item : items_of(listed)) {
    PyObject *function, *references;
    int is_kernel;
    if (!PyArg_ParseTuple(item, "OpO!", &function, &is_kernel, &PyTuple_Type, &references)) {
      throw PythonError();
    }
    Step step{Ref::borrow(function), is_kernel != 0};
    Dims flat;
    for (PyObject* value : items_of(references)) flat.push_back(to_integer(value));
    for (int i = 0; i + 1 < flat.size(); i += 2) {
      if (flat[i] < -1 - std::ssize(items_of(program->buffers))) {
        fail(ErrorType::value, "there is no word ", flat[i]);
      }
      step.references.push_back({flat[i], flat[i + 1]});
      program->words = std::max(program->words, flat[i] + 1);
    }
    program->steps.push_back(std::move(step));
  }
  const Ref capsule = Ref::steal(PyCapsule_New(program.get(), kCapsuleName, [](PyObject* self) {
    delete static_cast<Program*>(PyCapsule_GetPointer(self, kCapsuleName));
  }));
  program.release();
  return Ref::steal(PyCFunction_New(&definition, capsule));
}

}  // namespace

void bind_cuda_programs(PyObject* module) { define_function<cuda_program>(module, "cuda_program"); }

}  // namespace xt
