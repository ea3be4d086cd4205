#include "_core/numpy/scalars.h"

#include "_core/layer.h"

namespace xt {
namespace {

PyTypeObject* scalar_types[kDTypeCount];
PyObject *booleans[2], *name_key, *package_prefix;

}  // namespace

std::optional<DType> dtype_of_scalar_type(const PyTypeObject* type) {
  for (DType usual : {DType::float64, DType::int64}) {
    if (type == scalar_types[static_cast<int>(usual)]) return usual;
  }
  for (int i = static_cast<int>(DType::complex128); i >= 0; --i) {
    if (type == scalar_types[i]) return DType(i);
  }
  return std::nullopt;
}

// A library that computes on an array with layers stays within xtensor, and needs its scalars.
bool wants_numpy_scalars(PyObject* globals) {
  if (!globals || is_marked(globals)) return globals;
  if (!numpy_hooks.runner_is_on || arrays_with_slots) return false;
  PyObject* name = PyDict_GetItem(globals, name_key);
  return name && PyUnicode_Check(name) &&
         PyUnicode_Tailmatch(name, package_prefix, 0, PY_SSIZE_T_MAX, -1) == 0;
}

Ref globals_of_caller() {
  PyFrameObject* running = PyEval_GetFrame();
  PyFrameObject* caller = running ? PyFrame_GetBack(running) : nullptr;
  if (!caller) return {};
  return Ref::steal(PyFrame_GetGlobals(Owned<PyFrameObject>::steal(object(caller))));
}

// The value follows the object's header, which is part of NumPy's ABI (arrayscalars.h).
Ref numpy_scalar(const char* item, DType dtype) {
  if (dtype == DType::boolean) return Ref::borrow(booleans[*item != 0]);
  PyTypeObject* type = scalar_types[static_cast<int>(dtype)];
  if (!type) return {};
  Item value;  // read first, as allocating may run any code
  copy_item(value.bytes, item, dtype);
  Ref scalar = Ref::steal(type->tp_alloc(type, 0));
  copy_item(scalar.get() + 1, value.bytes, dtype);
  return scalar;
}

Ref with_numpy_scalars(Ref value) {
  if (const Array* x = if_array(value)) {
    if (!is_plain_scalar(x)) return value;
    fuse::settle(x);
    Ref scalar = numpy_scalar(x->tensor.data, x->tensor.dtype);
    return scalar ? std::move(scalar) : std::move(value);
  }
  const auto is_plain = [](PyObject* x) { return if_array(x) && is_plain_scalar(if_array(x)); };
  if (!PyTuple_Check(value.get()) || std::ranges::none_of(items_of(value), is_plain)) return value;
  Ref items = Ref::steal(PyTuple_New(items_of(value).size()));
  for (Py_ssize_t i = 0; PyObject* item : items_of(value)) {
    PyTuple_SET_ITEM(items.get(), i++, with_numpy_scalars(Ref::borrow(item)).release());
  }
  if (PyTuple_CheckExact(value.get())) return items;
  return Ref::steal(PyObject_Call(object(Py_TYPE(value.get())), items, nullptr));  // a named tuple
}

void bind_numpy_scalars(PyObject*) {
  for (const DTypeInfo& row : kDTypes) {
    if (!row.format) continue;
    PyObject* type = import_from("numpy", row.name).release();
    scalar_types[static_cast<int>(row.dtype)] = reinterpret_cast<PyTypeObject*>(type);
  }
  booleans[0] = import_from("numpy", "False_").release();
  booleans[1] = import_from("numpy", "True_").release();
  name_key = Ref::steal(PyUnicode_InternFromString("__name__")).release();
  package_prefix = to_python("xtensor.").release();
}

}  // namespace xt
