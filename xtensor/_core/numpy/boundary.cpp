// The boundary between a program and the libraries that it uses, which get NumPy's own arrays.
//
// `python -m xtensor` rewrites `f(x)` as `callee(f)(x)` and `a[k]` as `container(a)[k]`. No Python
// frame comes between, so warnings and whatever else looks at its caller still find the program.
#include "_core/python.h"

#include <dlfcn.h>
#include <structmember.h>

#include <unordered_map>

#include "_core/binding.h"
#include "_core/numpy/handover.h"
#include "_core/numpy/hooks.h"
#include "_core/numpy/scalars.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {

namespace {

// A smaller result of a library would gain less as an Array than its conversions cost.
constexpr int64_t kLeastAdopted = 8192;

struct Foreign {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* target;
  PyObject* layered;  // takes the call while any layer is switched on, or null
  int64_t least;      // the size from which a new array in a result becomes an Array
};

PyTypeObject* foreign_type;
PyObject *name_key, *module_key;

Foreign* as_foreign(PyObject* self) { return reinterpret_cast<Foreign*>(self); }

bool is_library(PyObject* name) {
  if (!name || !PyUnicode_Check(name) || !numpy_hooks.libraries) return false;
  return Ref::steal(PyObject_GetItem(numpy_hooks.libraries, name)) == Py_True;
}

bool is_in_library(PyObject* globals) {
  return globals && runner_mark && !is_marked(globals) &&
         is_library(PyDict_GetItem(globals, name_key));
}

bool is_defined_in_library(PyObject* base) {
  PyTypeObject* type = reinterpret_cast<PyTypeObject*>(base);
  if (type->tp_flags & Py_TPFLAGS_HEAPTYPE) {
    return is_library(PyDict_GetItem(type->tp_dict, module_key));
  }
  static std::unordered_map<PyTypeObject*, bool> known;
  if (const auto found = known.find(type); found != known.end()) return found->second;
  // A type whose name has no module, as those of f2py, says that it is from `builtins`.
  Dl_info own, of_python;
  const bool is_of_extension = dladdr(type, &own) && dladdr(&PyType_Type, &of_python) &&
                               own.dli_fbase != of_python.dli_fbase;
  return known[type] =
             is_of_extension && (!std::strchr(type->tp_name, '.') ||
                                 is_library(Ref::steal(PyObject_GetAttr(base, module_key))));
}

// A program's subclass inherits the library's code.
bool is_library_type(PyTypeObject* type) {
  if (!numpy_hooks.libraries || type == array_type || object(type) == numpy_hooks.ndarray)
    return false;
  // An extension may leave it to the first lookup of an attribute to finish its type.
  if (!type->tp_mro) check(PyType_Ready(type));
  const Ref bases = Ref::borrow(type->tp_mro);
  return std::ranges::any_of(items_of(bases), is_defined_in_library);
}

PyObject* known_mark;

bool is_library_callable(PyObject* f) {
  if (PyMethod_Check(f)) f = PyMethod_GET_FUNCTION(f);
  if (is_shortcut_function(f)) return false;
  if (PyFunction_Check(f)) return is_in_library(PyFunction_GET_GLOBALS(f));
  if (PyType_Check(f)) return is_library_type(reinterpret_cast<PyTypeObject*>(f));
  if (PyCFunction_Check(f)) {
    PyObject* self = PyCFunction_GET_SELF(f);
    PyObject* module = reinterpret_cast<PyCFunctionObject*>(f)->m_module;
    if (!self || PyModule_Check(self) || (module && PyUnicode_Check(module)))
      return is_library(module);
    return is_library_type(PyType_Check(self) ? reinterpret_cast<PyTypeObject*>(self)
                                              : Py_TYPE(self));
  }
  if (Py_IS_TYPE(f, foreign_type) || PyObject_TypeCheck(f, ufunc_type)) return false;
  if (!numpy_hooks.owner_of || !PyCallable_Check(f)) return false;
  return is_library_type(Py_TYPE(f)) || is_library(call_with(numpy_hooks.owner_of, f));
}

PyObject* call_foreign(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  return guarded([&] {
    const size_t count = PyVectorcall_NARGS(flags) + (keywords ? items_of(keywords).size() : 0);
    if (context_layer_count && as_foreign(self)->layered && !is_in_library(PyEval_GetGlobals())) {
      return call(as_foreign(self)->layered, Args(args, count), keywords);
    }
    Handover handover(Handover::To::library);
    const Ref converted = Ref::steal(PyTuple_New(count));
    for (size_t i = 0; i < count; ++i) {
      PyTuple_SET_ITEM(converted.get(), i, handover.give(args[i]).release());
    }
    handover.count_references();
    Ref result = call(as_foreign(self)->target, items_of(converted), keywords);
    handover.restore();
    if (PyFloat_CheckExact(result.get()) || is_in_library(PyEval_GetGlobals())) return result;
    return handover.take(std::move(result), as_foreign(self)->least);
  });
}

Ref foreign(PyObject* target, int64_t least) {
  Ref self = Ref::steal(foreign_type->tp_alloc(foreign_type, 0));
  as_foreign(self)->vectorcall = call_foreign;
  as_foreign(self)->target = Py_NewRef(target);
  as_foreign(self)->least = least;
  return self;
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded(
      [&] { return Ref::steal(PyObject_GetItem(as_foreign(self)->target, for_library(key))); });
}

int set_item(PyObject* self, PyObject* given, PyObject* value) {
  const auto store = [&] {
    PyObject* target = as_foreign(self)->target;
    const Ref key = for_library(given);
    return value ? PyObject_SetItem(target, key, for_library(value))
                 : PyObject_DelItem(target, key);
  };
  return guarded(store, -1);
}

// All but the call is the target's: its name, its docstring and its way of being pickled.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  if (PyUnicode_CompareWithASCIIString(name, "__wrapped__") == 0) {
    return Py_NewRef(as_foreign(self)->target);
  }
  return PyObject_GetAttr(as_foreign(self)->target, name);
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  const auto store = [&] {
    return PyObject_SetAttr(as_foreign(self)->target, name, value ? for_library(value) : Ref());
  };
  return guarded(store, -1);
}

PyObject* bind_to(PyObject* self, PyObject* instance, PyObject*) {
  PyObject* target = as_foreign(self)->target;
  const bool binds = instance && Py_TYPE(target)->tp_descr_get && !PyMethod_Check(target);
  return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
}

void deallocate(PyObject* self) {
  Py_DECREF(as_foreign(self)->target);
  Py_XDECREF(as_foreign(self)->layered);
  foreign_type->tp_free(self);
  Py_DECREF(foreign_type);
}

// These run for most calls and subscripts of a program, so they take their argument directly.
PyObject* callee(PyObject*, PyObject* f) {
  runner_mark =
      known_mark;  // rewritten code may have come by pickle to a process without the runner
  return guarded(
      [&] { return is_library_callable(f) ? foreign(f, kLeastAdopted) : Ref::borrow(f); });
}

PyObject* container(PyObject*, PyObject* x) {
  if (Py_IS_TYPE(x, array_type) || Py_IS_TYPE(x, numpy.ndarray) || PyList_CheckExact(x) ||
      PyDict_CheckExact(x)) {
    return Py_NewRef(x);
  }
  return guarded([&] {
    return !PyType_Check(x) && is_library_type(Py_TYPE(x)) ? foreign(x, 0) : Ref::borrow(x);
  });
}

// What a function of the program returns, which a library may have called.
PyObject* returned(PyObject*, PyObject* value) {
  const auto holds_array = [](PyObject* x) { return if_array(x) != nullptr; };
  const bool may_change =
      if_array(value) || PyList_CheckExact(value) || PyDict_CheckExact(value) ||
      (PyTuple_CheckExact(value) && std::ranges::any_of(items_of(value), holds_array));
  return guarded([&] {
    return may_change && is_in_library(globals_of_caller()) ? for_library(value)
                                                            : Ref::borrow(value);
  });
}

Ref adopting(PyObject* function, PyObject* layered) {
  Ref self = foreign(function, 0);
  if (layered != Py_None) as_foreign(self)->layered = Py_NewRef(layered);
  return self;
}

Ref set_numpy_hooks(PyObject* operate, PyObject* libraries, PyObject* owner_of, PyObject* ndarray,
                    PyObject* mark) {
  numpy_hooks.ndarray = Py_NewRef(ndarray);
  numpy_hooks.operate = Py_NewRef(operate);
  numpy_hooks.libraries = Py_NewRef(libraries);
  numpy_hooks.owner_of = Py_NewRef(owner_of);
  known_mark = Py_NewRef(mark);
  return none();
}

Ref start_runner() {
  numpy_hooks.runner_is_on = true;
  runner_mark = known_mark;
  return none();
}

// The result of a native function, as the code that called it should see it.
Ref for_caller(PyObject* result) {
  const bool may_change = numpy_hooks.runner_is_on && (if_array(result) || PyTuple_Check(result));
  return may_change ? as_seen_from(globals_of_caller(), Ref::borrow(result)) : Ref::borrow(result);
}

Ref set_checks_errors(bool checks) {
  numpy_hooks.checks_errors = checks;
  return none();
}

}  // namespace

Ref as_seen_from(PyObject* globals, Ref result) {
  if (!numpy_hooks.runner_is_on || !wants_numpy_scalars(globals)) return result;
  return is_in_library(globals) ? for_library(result) : with_numpy_scalars(std::move(result));
}

void bind_boundary(PyObject* module) {
  name_key = Ref::steal(PyUnicode_InternFromString("__name__")).release();
  module_key = Ref::steal(PyUnicode_InternFromString("__module__")).release();
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Foreign, vectorcall), READONLY}, {}};
  PyType_Slot slots[] = {type_slot(Py_tp_call, PyVectorcall_Call),
                         type_slot(Py_tp_members, members),
                         type_slot(Py_tp_getattro, get_attribute),
                         type_slot(Py_tp_setattro, set_attribute),
                         type_slot(Py_tp_descr_get, bind_to),
                         type_slot(Py_tp_dealloc, deallocate),
                         type_slot(Py_mp_subscript, get_item),
                         type_slot(Py_mp_ass_subscript, set_item),
                         {}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  foreign_type = add_type(module, {"xtensor._native._Foreign", sizeof(Foreign), 0, kFlags, slots});
  static PyMethodDef functions[] = {{"callee", callee, METH_O},
                                    {"container", container, METH_O},
                                    {"returned", returned, METH_O},
                                    {}};
  check(PyModule_AddFunctions(module, functions));
  define_function<start_runner>(module, "start_runner");
  define_function<for_caller>(module, "for_caller");
  define_function<adopting>(module, "adopting");
  define_function<set_numpy_hooks>(module, "set_numpy_hooks");
  define_function<set_checks_errors>(module, "set_checks_errors");
}

}  // namespace xt
