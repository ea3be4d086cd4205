// A native function for which NumPy has a builtin, such as `zeros`. Like that, it does not become a
// method in a class's body, and its usual call goes through no wrapper in Python.
#include "_core/python.h"

#include <structmember.h>

#include "_core/binding.h"
#include "_core/numpy/hooks.h"

namespace xt {
namespace {

struct Builtin {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  // All are kept for good.
  PyObject* function;
  PyObject* wrapper;   // the same, but it leaves to NumPy what it declines
  PyObject* declined;  // the exception with which it does
};

PyObject* call_builtin(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  const Builtin* builtin = reinterpret_cast<Builtin*>(self);
  const Args all(args, PyVectorcall_NARGS(flags) + (keywords ? items_of(keywords).size() : 0));
  return guarded([&] {
    try {
      if (!numpy_hooks.checks_errors)
        return as_seen_from(PyEval_GetGlobals(), call(builtin->function, all, keywords));
    } catch (const PythonError&) {
      if (!PyErr_ExceptionMatches(builtin->declined)) throw;
      PyErr_Clear();
    }
    return call(builtin->wrapper, all, keywords);
  });
}

PyObject* name_of(PyObject* self, PyObject*) {
  return PyObject_GetAttrString(reinterpret_cast<Builtin*>(self)->wrapper, "__name__");
}

PyObject* represent(PyObject* self) {
  return PyObject_Repr(reinterpret_cast<Builtin*>(self)->wrapper);
}

// Its name, docstring and signature are the wrapper's.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  for (const char* shared : {"__name__", "__qualname__", "__module__", "__doc__", "__wrapped__"}) {
    if (PyUnicode_CompareWithASCIIString(name, shared) == 0) {
      return PyObject_GetAttr(reinterpret_cast<Builtin*>(self)->wrapper, name);
    }
  }
  return PyObject_GenericGetAttr(self, name);
}

Ref as_builtin(PyObject* function, PyObject* wrapper, PyObject* declined) {
  Ref self = Ref::steal(builtin_type->tp_alloc(builtin_type, 0));
  Builtin* builtin = reinterpret_cast<Builtin*>(self.get());
  builtin->vectorcall = call_builtin;
  builtin->function = Py_NewRef(function);
  builtin->wrapper = Py_NewRef(wrapper);
  builtin->declined = Py_NewRef(declined);
  return self;
}

}  // namespace

void bind_builtin_type(PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Builtin, vectorcall), READONLY}, {}};
  static PyMethodDef methods[] = {{"__reduce__", name_of, METH_NOARGS}, {}};
  PyType_Slot slots[] = {
      type_slot(Py_tp_call, PyVectorcall_Call), type_slot(Py_tp_members, members),
      type_slot(Py_tp_methods, methods),        type_slot(Py_tp_repr, represent),
      type_slot(Py_tp_getattro, get_attribute), {}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  builtin_type = add_type(module, {"xtensor._native._Builtin", sizeof(Builtin), 0, kFlags, slots});
  define_function<as_builtin>(module, "as_builtin");
}

}  // namespace xt
