#include "_core/hints.h"

#include <vector>

#include "_core/binding.h"

namespace xt {
namespace {

// (function, error, *args, **keywords) -> the error to raise
PyObject* explainer;

Ref set_explainer(PyObject* function) {
  Py_XSETREF(explainer, Py_NewRef(function));
  return none();
}

// An attribute that other libraries have as a method, such as `size`. It has the flag of a method,
// so for `x.size(0)` Python calls this object, and for a plain `x.size` asks it for the value. That
// value thus needs no type of its own to word the error. It is never freed.
struct NoMethod {
  PyObject ob_base;
  PyObject *attribute, *message;
};

PyTypeObject* no_method_type;

PyObject* attribute_of(PyObject* self) { return reinterpret_cast<NoMethod*>(self)->attribute; }

PyObject* get_value(PyObject* self, PyObject* instance, PyObject* owner) {
  return Py_TYPE(attribute_of(self))->tp_descr_get(attribute_of(self), instance, owner);
}

int set_value(PyObject* self, PyObject* instance, PyObject* value) {
  return Py_TYPE(attribute_of(self))->tp_descr_set(attribute_of(self), instance, value);
}

PyObject* get_member(PyObject* self, PyObject* name) {
  return PyObject_GetAttr(attribute_of(self), name);
}

PyObject* refuse_call(PyObject* self, PyObject*, PyObject*) {
  PyErr_SetObject(PyExc_TypeError, reinterpret_cast<NoMethod*>(self)->message);
  return nullptr;
}

Ref no_method(PyObject* attribute, PyObject* message) {
  if (!Py_IS_TYPE(attribute, &PyGetSetDescr_Type))
    fail(ErrorType::type, attribute, " is no attribute of a native type");
  Ref self = Ref::steal(no_method_type->tp_alloc(no_method_type, 0));
  reinterpret_cast<NoMethod*>(self.get())->attribute = Py_NewRef(attribute);
  reinterpret_cast<NoMethod*>(self.get())->message = Py_NewRef(message);
  return self;
}

// Has `owner` and its future subclasses look in a plain class for the names that they lack. A
// `__getattr__` would slow every attribute, and `dir` and `help` would list the members of a base.
Ref add_fallback(PyObject* owner, PyObject* fallback) {
  const auto is_class = [](PyObject* x) {
    return PyType_Check(x) &&
           PyType_HasFeature(reinterpret_cast<PyTypeObject*>(x), Py_TPFLAGS_HEAPTYPE);
  };
  if (!is_class(owner) || !is_class(fallback) ||
      reinterpret_cast<PyTypeObject*>(fallback)->tp_basicsize != sizeof(PyObject)) {
    fail(ErrorType::type, "needs two classes, of which the second has no state");
  }
  auto* type = reinterpret_cast<PyTypeObject*>(owner);
  const Ref order = Ref::steal(PySequence_List(type->tp_mro));
  check(PyList_Insert(order, -1, fallback));
  Py_SETREF(type->tp_mro, Ref::steal(PyList_AsTuple(order)).release());
  PyType_Modified(type);
  return none();
}

}  // namespace

PyObject* explain_error(PyObject* function, Args args, PyObject* keywords) {
  const bool is_of_arguments =
      PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_ValueError);
  if (!explainer || !is_of_arguments) return nullptr;
  return guarded([&]() -> Ref {
    std::vector<PyObject*> all = {function, nullptr};
    all.insert(all.end(), args.begin(), args.end());
    PyObject *type, *traceback;
    PyErr_Fetch(&type, &all[1], &traceback);
    PyErr_NormalizeException(&type, &all[1], &traceback);
    const Ref kind = Ref::steal(type), error = Ref::steal(all[1]);
    Ref frames = traceback ? Ref::steal(traceback) : Ref();
    Ref worded = call(explainer, all, keywords);
    if (!PyExceptionInstance_Check(worded.get()))
      fail(ErrorType::type, worded.get(), " is no error");
    type = Py_NewRef(Py_TYPE(worded.get()));
    PyErr_Restore(type, worded.release(), frames.release());
    throw PythonError();
  });
}

void bind_hints(PyObject* module) {
  PyType_Slot slots[] = {type_slot(Py_tp_descr_get, get_value),
                         type_slot(Py_tp_descr_set, set_value),
                         type_slot(Py_tp_getattro, get_member),
                         type_slot(Py_tp_call, refuse_call),
                         {}};
  no_method_type =
      add_type(module, {"xtensor._native._NoMethod", sizeof(NoMethod), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_METHOD_DESCRIPTOR |
                            Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots});
  define_function<set_explainer>(module, "set_explainer");
  define_function<no_method>(module, "no_method");
  define_function<add_fallback>(module, "add_fallback");
}

}  // namespace xt
