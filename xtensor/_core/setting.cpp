// Setting: a context manager that gives a ContextVar a value for the length of a block.
//
// Python runs a pending signal's handler on entering any Python function. So Ctrl-C during the last
// operation of a block would end an `__exit__` written in Python before its first line.
#include "_core/binding.h"

namespace xt {
namespace {

// It has no state of its own, so blocks in any number of threads may share one.
struct Setting {
  PyObject ob_base;
  PyObject* variable;
  PyObject* earlier;  // a ContextVar of what the open blocks will restore: None, or (value, rest)
  PyObject* choose;   // () -> the value
  PyObject* finish;   // called after a block with the value that is back in force, or null
};

// None if it has neither a value nor a default.
Ref get(PyObject* variable) {
  PyObject* value;
  check(PyContextVar_Get(variable, nullptr, &value));
  return value ? Ref::steal(value) : none();
}

void set(PyObject* variable, PyObject* value) { Ref::steal(PyContextVar_Set(variable, value)); }

Setting& initialised(PyObject* self) {
  Setting& setting = *reinterpret_cast<Setting*>(self);
  if (!setting.choose) fail(ErrorType::type, "Setting.__init__ has not been called");
  return setting;
}

int setting_init(PyObject* self, PyObject* args, PyObject*) {
  PyObject *variable, *earlier, *choose, *finish = nullptr;
  if (!PyArg_ParseTuple(args, "O!O!O|O:Setting", &PyContextVar_Type, &variable, &PyContextVar_Type,
                        &earlier, &choose, &finish)) {
    return -1;
  }
  Setting& setting = *reinterpret_cast<Setting*>(self);
  Py_XSETREF(setting.variable, Py_NewRef(variable));
  Py_XSETREF(setting.earlier, Py_NewRef(earlier));
  Py_XSETREF(setting.choose, Py_NewRef(choose));
  Py_XSETREF(setting.finish, Py_XNewRef(finish));
  return 0;
}

PyObject* setting_enter(PyObject* self, PyObject*) {
  return guarded([&] {
    const Setting& setting = initialised(self);
    const Ref value = call_with(Ref::borrow(setting.choose));
    const Ref before = get(setting.variable), rest = get(setting.earlier);
    set(setting.earlier, Ref::steal(PyTuple_Pack(2, before.get(), rest.get())));
    set(setting.variable, value);
    return none();
  });
}

PyObject* setting_exit(PyObject* self, PyObject*) {
  return guarded([&] {
    const Setting& setting = initialised(self);
    const Ref open = get(setting.earlier);
    if (!PyTuple_CheckExact(open.get()) || items_of(open).size() != 2) {
      fail(ErrorType::value, "a block must end in the thread or task where it began");
    }
    set(setting.variable, items_of(open)[0]);
    set(setting.earlier, items_of(open)[1]);
    if (setting.finish) call_with(Ref::borrow(setting.finish), items_of(open)[0]);
    return none();
  });
}

int setting_traverse(PyObject* self, visitproc visit, void* arg) {
  const Setting& setting = *reinterpret_cast<Setting*>(self);
  Py_VISIT(Py_TYPE(self));
  for (PyObject* member : {setting.variable, setting.earlier, setting.choose, setting.finish})
    Py_VISIT(member);
  return 0;
}

void setting_dealloc(PyObject* self) {
  const Setting& setting = *reinterpret_cast<Setting*>(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  for (PyObject* member : {setting.variable, setting.earlier, setting.choose, setting.finish})
    Py_XDECREF(member);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void bind_setting_type(PyObject* module) {
  static PyMethodDef methods[] = {
      {"__enter__", setting_enter, METH_NOARGS}, {"__exit__", setting_exit, METH_VARARGS}, {}};
  PyType_Slot slots[] = {
      type_slot(Py_tp_new, PyType_GenericNew),   type_slot(Py_tp_init, setting_init),
      type_slot(Py_tp_dealloc, setting_dealloc), type_slot(Py_tp_traverse, setting_traverse),
      type_slot(Py_tp_methods, methods),         {}};
  add_type(module, {"xtensor._native.Setting", sizeof(Setting), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE, slots});
}

}  // namespace xt
