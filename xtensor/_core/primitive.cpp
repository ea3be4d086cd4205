#include "_core/primitive.h"

#include <structmember.h>

#include <optional>
#include <unordered_set>

namespace xt {

Primitives primitives;

namespace {

PyTypeObject* primitive_type;

Primitive* as_primitive(PyObject* self) { return reinterpret_cast<Primitive*>(self); }

using Visited = std::optional<std::unordered_set<PyObject*>>;

// Lists that hold each other, or themselves, would be searched once for each way to reach them. So
// below the depths that ordinary calls have, one with several owners is searched only once.
PyObject* find_hook(Args args, int depth, Visited& visited) {
  for (PyObject* arg : args) {
    const Array* x = if_array(arg);
    PyObject* hook = x ? hook_of(x) : nullptr;
    if ((PyTuple_Check(arg) || PyList_Check(arg)) && depth <= kMaxDims) {
      if (depth > 0 && Py_REFCNT(arg) > 1) {
        if (!visited) visited.emplace();
        if (!visited->insert(arg).second) continue;
      }
      const Args items(PySequence_Fast_ITEMS(arg), PySequence_Fast_GET_SIZE(arg));
      hook = find_hook(items, depth + 1, visited);
    }
    if (hook) return hook;
  }
  return nullptr;
}

// The first hook among the arguments, however deep in lists and tuples its array lies.
PyObject* find_hook(Args args) {
  Visited visited;
  return find_hook(args, 0, visited);
}

// The arguments with each hooked operand replaced by `change(array)`. An operand is an argument or
// an item of a tuple; a list that holds hooked arrays is one operand, and is stacked first.
Ref change_hooked(Args args, ArrayRef (*change)(Array*), bool nested = false) {
  Ref tuple = Ref::steal(PyTuple_New(args.size()));
  for (size_t i = 0; i < args.size(); ++i) {
    Ref arg = Ref::borrow(args[i]);
    if (find_hook(args.subspan(i, 1))) {
      arg = PyTuple_Check(arg) && !nested ? change_hooked(items_of(arg), change, true)
                                          : Ref(change(to_array(arg)));
    }
    PyTuple_SET_ITEM(tuple.get(), i, arg.release());
  }
  return tuple;
}

// The function sees no hooks, so that what it calls is not reported a second time.
Ref run_python(Primitive* self, Args args) {
  if (!hooked_arrays) return call(self->function, args);
  return call(self->function, items_of(change_hooked(args, [](Array* x) { return new_alias(x); })));
}

template <class Body>
Ref named(Primitive* primitive, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    raise(error, primitive->name);
    throw PythonError();
  }
}

PyObject* primitive_call(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&] {
    if (keywords) fail(ErrorType::type, "a primitive takes no keyword arguments");
    return invoke(as_primitive(self), Args(args, PyVectorcall_NARGS(count)));
  });
}

PyObject* primitive_run(PyObject* self, PyObject* args) {
  Primitive* primitive = as_primitive(self);
  return guarded(
      [&] { return named(primitive, [&] { return primitive->run(primitive, items_of(args)); }); });
}

Owned<Primitive> new_primitive(Ref name, Ref (*run)(Primitive*, Args)) {
  auto primitive = Owned<Primitive>::steal(primitive_type->tp_alloc(primitive_type, 0));
  primitive->vectorcall = primitive_call;
  primitive->name = name.release();
  primitive->run = run;
  primitive->divert = call_hook;
  return primitive;
}

PyObject* primitive_new(PyTypeObject*, PyObject* args, PyObject*) {
  return guarded([&] {
    PyObject *name, *function;
    if (!PyArg_ParseTuple(args, "UO:Primitive", &name, &function)) throw PythonError();
    Owned<Primitive> primitive = new_primitive(Ref::borrow(name), run_python);
    primitive->function = Py_NewRef(function);
    return primitive;
  });
}

void primitive_dealloc(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Py_XDECREF(as_primitive(self)->name);
  Py_XDECREF(as_primitive(self)->function);
  type->tp_free(self);
  Py_DECREF(type);
}

int primitive_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_primitive(self)->function);
  return 0;
}

PyObject* primitive_repr(PyObject* self) {
  return PyUnicode_FromFormat("<primitive %U>", as_primitive(self)->name);
}

}  // namespace

Ref invoke(Primitive* primitive, Args args) {
  return named(primitive, [&] {
    PyObject* hook = hooked_arrays ? find_hook(args) : nullptr;
    return hook ? primitive->divert(primitive, Ref::borrow(hook), args)
                : primitive->run(primitive, args);
  });
}

Ref call_hook(Primitive* self, PyObject* hook, Args args) {
  const Ref operands = change_hooked(args, ArrayRef::borrow);
  args = items_of(operands);
  SmallVector<PyObject*, 8> all{object(self)};
  all.append(args.data(), args.data() + args.size());
  return call(hook, Args(all.begin(), all.size()));
}

void require_arguments(Args args, size_t count) {
  if (args.size() != count) fail(ErrorType::type, "takes ", count, " arguments, not ", args.size());
}

Primitive* add_primitive(PyObject* module, const char* name, Ref (*run)(Primitive*, Args),
                         int code) {
  Owned<Primitive> primitive = new_primitive(to_python(name), run);
  primitive->code = code;
  check(PyModule_AddObjectRef(module, name, object(primitive.get())));
  return as_primitive(primitive.release());
}

void bind_primitive_type(PyObject* module) {
  static PyMemberDef members[] = {
      {"name", T_OBJECT, offsetof(Primitive, name), READONLY},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Primitive, vectorcall), READONLY},
      {}};
  static PyMethodDef methods[] = {
      {"run", primitive_run, METH_VARARGS, "Compute the result without asking any hook."}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(primitive_new)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(primitive_dealloc)},
                         {Py_tp_traverse, reinterpret_cast<void*>(primitive_traverse)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_repr, reinterpret_cast<void*>(primitive_repr)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {"xtensor._native.Primitive", sizeof(Primitive), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                          Py_TPFLAGS_IMMUTABLETYPE,
                      slots};
  primitive_type = reinterpret_cast<PyTypeObject*>(Ref::steal(PyType_FromSpec(&spec)).release());
  check(PyModule_AddType(module, primitive_type));
}

}  // namespace xt
