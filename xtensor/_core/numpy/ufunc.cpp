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
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

struct Ufunc {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  Primitive* primitive;  // of the op table, which is never freed, or null
  PyObject* numpy_ufunc;
  int64_t arity;
  bool is_exact;  // for real numbers, so that NumPy gives the same bits
};

PyObject *general_call, *out_name, *dtype_name;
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

// The output of a call, if it and the operands are arrays of one dtype of floats, or numbers.
Array* if_uniform_output(Args operands, PyObject* given) {
  Array* out = if_plain(given);
  if (!out || out->scalar || out->readonly) return nullptr;
  const DType dtype = out->tensor.dtype;
  const auto matches = [&](PyObject* value) {
    const Array* x = if_plain(value);
    if (!x) return is_float_or_int(value);
    return x->tensor.dtype == dtype && x->device() == out->device();
  };
  const bool is_float = dtype == DType::float32 || dtype == DType::float64;
  return is_float && std::ranges::all_of(operands, matches) ? out : nullptr;
}

// Complex numbers and half types have other roundings in NumPy.
bool rounds_alike(PyObject* value) {
  const Array* x = if_array(value);
  const std::optional<DType> dtype = x ? x->tensor.dtype : plain_dtype(value);
  if (dtype) return kind(*dtype) != Kind::complex && !is_half(*dtype);
  return is_float_or_int(value) || PyBool_Check(value);
}

// For a call that is more than a primitive on plain operands.
Ref call_quickly(const Ufunc& ufunc, Args args, PyObject* keywords) {
  const Args names = keywords ? items_of(keywords) : Args();
  const int64_t outputs = std::ssize(args) - std::ssize(names) - ufunc.arity;
  const bool has_out = outputs == 1 || std::ranges::count(names, out_name);
  if (outputs < 0 || outputs > 1) return {};
  if (ufunc.primitive && has_out && std::ssize(args) == ufunc.arity + 1) {
    const Args operands = args.first(ufunc.arity);
    Array* out = if_uniform_output(operands, args.back());
    if (out && std::ranges::any_of(operands, if_array))
      return invoke_op(Op(ufunc.primitive->row), operands, out);
  }
  // Without an output, `where` would leave elements unset.
  if (!ufunc.is_exact || !std::ranges::all_of(args, rounds_alike) ||
      std::ranges::none_of(args, if_array) ||
      (!has_out && std::ranges::any_of(names, [](PyObject* name) { return name != dtype_name; }))) {
    return {};
  }
  return Twin{ufunc.numpy_ufunc, Twin::kWarns, 4096}(args, keywords, outputs ? ufunc.arity : -1);
}

PyObject* call_ufunc(PyObject* self, PyObject* const* given, size_t flags, PyObject* keywords) {
  return guarded([&] {
    const Ufunc* ufunc = reinterpret_cast<Ufunc*>(self);
    if (keywords && items_of(keywords).empty()) keywords = nullptr;
    const Args args(given, PyVectorcall_NARGS(flags) + (keywords ? items_of(keywords).size() : 0));
    Ref result;
    if (!keywords && std::ssize(args) == ufunc->arity) {
      if (std::ranges::all_of(args, is_number)) return call(ufunc->numpy_ufunc, args);
      if (ufunc->primitive && !numpy_hooks.checks_errors && are_plain(args))
        result = invoke_op(Op(ufunc->primitive->row), args);
    }
    if (!result && !numpy_hooks.checks_errors)
      result = attempt([&] { return call_quickly(*ufunc, args, keywords); });
    if (!result) result = call(Ref::steal(PyObject_GetAttr(self, general_call)), args, keywords);
    if (!numpy_hooks.runner_is_on) return result;
    return as_seen_from(PyEval_GetGlobals(), std::move(result));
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
    if (items_of(args).size() != 3)
      fail(ErrorType::type, "needs a primitive, NumPy's ufunc and whether that is exact");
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
    ufunc->vectorcall = call_ufunc;
    // Before Python 3.12, a class that is written in Python does not inherit this flag.
    if (Py_TYPE(self)->tp_call == PyVectorcall_Call)
      Py_TYPE(self)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    ufunc->is_exact = items_of(args)[2] == Py_True;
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

UfuncFacts facts_of(PyObject* self) {
  const Ufunc& ufunc = *reinterpret_cast<Ufunc*>(self);
  return {ufunc.numpy_ufunc ? ufunc.numpy_ufunc : Py_None, ufunc.is_exact, ufunc.primitive};
}

void bind_ufunc_type(PyObject* module) {
  out_name = Ref::steal(PyUnicode_InternFromString("out")).release();
  dtype_name = Ref::steal(PyUnicode_InternFromString("dtype")).release();
  general_call = Ref::steal(PyUnicode_InternFromString("_call")).release();
  static PyMethodDef method = {
      "__array_ufunc__", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(apply_ufunc)),
      METH_FASTCALL | METH_KEYWORDS,
      "__array_ufunc__($self, ufunc, method, /, *inputs, **options)\n--\n\n"};
  check(PyObject_SetAttrString(object(array_type), method.ml_name,
                               Ref::steal(PyDescr_NewMethod(array_type, &method))));
  static PyMemberDef members[] = {
      {"numpy_ufunc", T_OBJECT_EX, offsetof(Ufunc, numpy_ufunc), READONLY},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Ufunc, vectorcall), READONLY},
      {}};
  PyType_Slot slots[] = {type_slot(Py_tp_init, initialise),
                         type_slot(Py_tp_call, PyVectorcall_Call),
                         type_slot(Py_tp_dealloc, deallocate),
                         type_slot(Py_tp_members, members),
                         {}};
  ufunc_type = add_type(
      module, {"xtensor._native.UfuncBase", sizeof(Ufunc), 0,
               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots});
}

}  // namespace xt
