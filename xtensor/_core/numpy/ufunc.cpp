// The base of xtensor.numpy's ufuncs, which takes their usual calls without Python.
#include "_core/python.h"

#include <structmember.h>

#include <unordered_map>

#include "_core/binding.h"
#include "_core/elementwise.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/hooks.h"
#include "_core/numpy/scalars.h"
#include "_core/operand.h"

namespace xt {
namespace {

struct Ufunc {
  PyObject ob_base;
  Primitive* primitive;  // of the op table, which is never freed, or null
  PyObject* numpy_ufunc;
  int64_t arity;
};

PyObject* general_call;
std::unordered_map<PyObject*, Op> primitive_of;  // by NumPy's ufunc, which is kept for good

// Whether the primitive can take these as they are.
bool are_plain(Args operands) {
  bool has_ndarray = false, is_on_host = true;
  for (PyObject* value : operands) {
    std::optional<DType> dtype;
    if (const Array* x = if_array(value)) {
      dtype = x->tensor.dtype;
      is_on_host &= x->device() == &host;
    } else if (is_python_number(value) || numpy_scalar_dtype(value)) {
      continue;
    } else {
      dtype = plain_ndarray_dtype(value);
      has_ndarray = true;
    }
    if (!dtype || is_storage_only(*dtype)) return false;
  }
  return !has_ndarray || (is_on_host && to_device(Py_None) == &host);
}

PyObject* call_ufunc(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const Ufunc* ufunc = reinterpret_cast<Ufunc*>(self);
    const Args operands = items_of(args);
    const bool has_options = keywords && PyDict_GET_SIZE(keywords);
    if (ufunc->numpy_ufunc && !has_options && std::ssize(operands) == ufunc->arity) {
      if (std::ranges::all_of(operands, is_number)) return call(ufunc->numpy_ufunc, operands);
      if (ufunc->primitive && !numpy_hooks.checks_errors && are_plain(operands)) {
        return as_seen_from(PyEval_GetGlobals(), invoke_op(Op(ufunc->primitive->row), operands));
      }
    }
    const Ref general = Ref::steal(PyObject_GetAttr(self, general_call));
    return as_seen_from(PyEval_GetGlobals(), Ref::steal(PyObject_Call(general, args, keywords)));
  });
}

// `__array_ufunc__`. NumPy's scalars and arrays call it for each operator with an Array.
PyObject* apply_ufunc(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    const Args all(args, count + (keywords ? items_of(keywords).size() : 0));
    const bool is_call = count > 2 && !keywords && !numpy_hooks.checks_errors &&
                         PyUnicode_Check(args[1]) &&
                         PyUnicode_CompareWithASCIIString(args[1], "__call__") == 0;
    const auto found = is_call ? primitive_of.find(args[0]) : primitive_of.end();
    if (found != primitive_of.end() && count == 2 + info(found->second).arity &&
        are_plain(all.subspan(2))) {
      return as_seen_from(PyEval_GetGlobals(), invoke_op(found->second, all.subspan(2)));
    }
    return call(Ref::steal(PyObject_GetAttrString(self, "_apply_ufunc")), all, keywords);
  });
}

int initialise(PyObject* self, PyObject* args, PyObject*) {
  const auto set_up = [&] {
    if (items_of(args).size() != 2) fail(ErrorType::type, "needs a primitive and NumPy's ufunc");
    Ufunc* ufunc = reinterpret_cast<Ufunc*>(self);
    PyObject *given = items_of(args)[0], *theirs = items_of(args)[1];
    const int64_t arity = to_integer(Ref::steal(PyObject_GetAttrString(theirs, "nin")));
    Primitive* primitive = if_primitive(given);
    const bool fits = primitive && std::ranges::count(primitives.elementwise, primitive) &&
                      info(Op(primitive->row)).arity == arity;
    if (!fits && given != Py_None) fail(ErrorType::type, given, " cannot stand for ", theirs);
    if (primitive) primitive_of[Py_NewRef(theirs)] = Op(primitive->row);
    ufunc->primitive = primitive;
    ufunc->arity = arity;
    Py_XSETREF(ufunc->numpy_ufunc, Py_NewRef(theirs));
    return 0;
  };
  return guarded(set_up, -1);
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_XDECREF(reinterpret_cast<Ufunc*>(self)->numpy_ufunc);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void bind_ufunc_type(PyObject* module) {
  general_call = Ref::steal(PyUnicode_InternFromString("_call")).release();
  static PyMethodDef method = {
      "__array_ufunc__", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(apply_ufunc)),
      METH_FASTCALL | METH_KEYWORDS,
      "__array_ufunc__($self, ufunc, method, /, *inputs, **options)\n--\n\n"};
  check(PyObject_SetAttrString(object(array_type), method.ml_name,
                               Ref::steal(PyDescr_NewMethod(array_type, &method))));
  static PyMemberDef members[] = {
      {"numpy_ufunc", T_OBJECT_EX, offsetof(Ufunc, numpy_ufunc), READONLY}, {}};
  PyType_Slot slots[] = {type_slot(Py_tp_init, initialise),
                         type_slot(Py_tp_call, call_ufunc),
                         type_slot(Py_tp_dealloc, deallocate),
                         type_slot(Py_tp_members, members),
                         {}};
  ufunc_type = add_type(module, {"xtensor._native.UfuncBase", sizeof(Ufunc), 0,
                                 Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots});
}

}  // namespace xt
