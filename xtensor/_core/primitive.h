// Primitives: the named operations that all else is made of, and that a hook can take over.
#pragma once

#include "_core/array.h"
#include "_core/values.h"

namespace xt {

struct Primitive {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* name;
  Ref (*run)(Primitive*, Args);
  // What happens in place of `run` when an operand has a hook.
  Ref (*divert)(Primitive*, PyObject* hook, Args);
  int code;            // the Op or Reduction, where several primitives share `run`
  PyObject* function;  // if defined in Python
};

// The call path. Errors get the primitive's name in front.
Ref invoke(Primitive* primitive, Args args);

template <class... Objects>
Ref invoke_with(Primitive* primitive, Objects... objects) {
  PyObject* const args[] = {objects...};
  return invoke(primitive, args);
}

// Calls `hook(primitive, *args)`.
Ref call_hook(Primitive* self, PyObject* hook, Args args);

Primitive* add_primitive(PyObject* module, const char* name, Ref (*run)(Primitive*, Args),
                         int code = 0);
void require_arguments(Args args, size_t count);

template <class T>
T from_python(PyObject* value) {
  if constexpr (std::is_same_v<T, ArrayRef>) return to_array(value);
  if constexpr (std::is_same_v<T, bool>) return check(PyObject_IsTrue(value));
  if constexpr (std::is_same_v<T, int64_t>) return to_integer(value);
  if constexpr (std::is_same_v<T, uint64_t>) return check(PyLong_AsUnsignedLongLong(value));
  if constexpr (std::is_same_v<T, Dims>) return to_dims(value);
  if constexpr (std::is_same_v<T, DType>) return to_dtype(value);
  if constexpr (std::is_same_v<T, Device*>) return to_device(value);
  if constexpr (std::is_same_v<T, PyObject*>) return value;
}

// Calls `function` with each argument converted to its parameter's type.
template <class... Parameters>
Ref call_typed(Ref (*function)(Parameters...), Args args) {
  require_arguments(args, sizeof...(Parameters));
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return function(from_python<Parameters>(args[I])...);
  }(std::index_sequence_for<Parameters...>());
}

template <auto Function>
Primitive* define_primitive(PyObject* module, const char* name) {
  return add_primitive(module, name,
                       [](Primitive*, Args args) { return call_typed(Function, args); });
}

// A plain function of the module, which no hook sees.
template <auto Function>
void define_function(PyObject* module, const char* name) {
  PyObject* (*entry)(PyObject*, PyObject* const*, Py_ssize_t) = [](PyObject*, PyObject* const* args,
                                                                   Py_ssize_t count) {
    return guarded([&] { return call_typed(Function, Args(args, count)); });
  };
  static PyMethodDef methods[2] = {
      {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)), METH_FASTCALL}};
  check(PyModule_AddFunctions(module, methods));
}

// The primitives that the Array type's own slots call.
struct Primitives {
  Primitive* elementwise[kOpCount];
  Primitive *assign, *element, *export_memory, *implicit_item, *index, *item, *matmul, *permute;
};
extern Primitives primitives;

}  // namespace xt
