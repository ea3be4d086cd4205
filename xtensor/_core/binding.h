// Typed C++ functions as primitives, and as plain functions of the module.
#pragma once

#include "_core/primitive.h"

namespace xt {

// The type of a parameter whose elements are not read, or not yet. For an ArrayRef, any deferred
// work that writes them is run first.
struct LazyArray : ArrayRef {};

template <class T>
T from_python(PyObject* value) {
  if constexpr (std::is_same_v<T, ArrayRef>) return to_settled_array(value);
  if constexpr (std::is_same_v<T, LazyArray>) return {to_array(value)};
  if constexpr (std::is_same_v<T, bool>) return check(PyObject_IsTrue(value));
  if constexpr (std::is_same_v<T, int64_t>) return to_integer(value);
  if constexpr (std::is_same_v<T, uint64_t>) return check(PyLong_AsUnsignedLongLong(value));
  if constexpr (std::is_same_v<T, Dims>) return to_dims(value);
  if constexpr (std::is_same_v<T, DType>) return to_dtype(value);
  if constexpr (std::is_same_v<T, Device*>) return to_device(value);
  if constexpr (std::is_same_v<T, PyObject*>) return value;
}

// Calls `function` with each argument converted to its parameter's type. A parameter of type Args
// takes all that the others leave. `primitive` is null for a plain function.
template <class... Parameters>
Ref call_typed(Ref (*function)(Parameters...), const Primitive* primitive, Args args) {
  static constexpr size_t kCount = sizeof...(Parameters);
  static constexpr size_t kRest = [] {
    constexpr bool kIsRest[] = {std::is_same_v<Parameters, Args>..., true};
    return std::ranges::find(kIsRest, true) - kIsRest;
  }();
  if (!primitive && args.size() != kCount) {
    fail(ErrorType::type, "takes ", kCount, " arguments, not ", args.size());
  }
  [[maybe_unused]] const auto argument = [&]<class T, size_t I>() -> std::remove_cvref_t<T> {
    if constexpr (I == kRest) {
      return args.subspan(I, args.size() + 1 - kCount);
    } else {
      if constexpr (I == 0 && std::is_same_v<T, ArrayRef>) {
        if (primitive) return first_settled_operand(primitive, args);
      } else if constexpr (I == 0 && std::is_same_v<T, LazyArray>) {
        if (primitive) return {first_operand(primitive, args)};
      }
      return from_python<std::remove_cvref_t<T>>(args[I < kRest ? I : args.size() + I - kCount]);
    }
  };
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return function(argument.template operator()<Parameters, I>()...);
  }(std::index_sequence_for<Parameters...>());
}

// `Function` takes the operands and then the options.
template <auto Function>
Primitive* declare(PyObject* module, const Declaration& declaration) {
  return declare(module, declaration,
                 [](Primitive* self, Args args) { return call_typed(Function, self, args); });
}

// A function that no layer sees. It must not compute on elements, other than for a primitive.
template <auto Function>
void define_function(PyObject* module, const char* name) {
  PyObject* (*entry)(PyObject*, PyObject* const*, Py_ssize_t) = [](PyObject*, PyObject* const* args,
                                                                   Py_ssize_t count) {
    return guarded([&] { return call_typed(Function, nullptr, Args(args, count)); });
  };
  static PyMethodDef methods[2] = {
      {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(entry)), METH_FASTCALL}};
  check(PyModule_AddFunctions(module, methods));
}

template <class Function>
PyMethodDef method(const char* name, Function* function, int flags) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), flags};
}

template <class Target>
PyType_Slot type_slot(int id, Target* target) {
  return {id, reinterpret_cast<void*>(target)};
}

// Makes a type, which is never freed, and adds it to the module.
inline PyTypeObject* add_type(PyObject* module, PyType_Spec spec) {
  auto* type = reinterpret_cast<PyTypeObject*>(Ref::steal(PyType_FromSpec(&spec)).release());
  check(PyModule_AddType(module, type));
  return type;
}

}  // namespace xt
