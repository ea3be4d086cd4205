// The Python type of an Array: operators, conversions and attributes. Methods that are not hot
// are added in Python.
#include "_core/buffer.h"

#include <structmember.h>

#include "_core/binding.h"
#include "_core/elementwise.h"
#include "_core/fuse/selection.h"
#include "_core/hints.h"
#include "_core/map.h"
#include "_core/numpy/hooks.h"
#include "_core/numpy/scalars.h"
#include "_core/shortcuts/shortcuts.h"
#include "_core/subscript.h"

namespace xt {
namespace {

Array* as_array(PyObject* self) { return reinterpret_cast<Array*>(self); }
const Tensor& tensor_of(PyObject* self) { return as_array(self)->tensor; }
// For whatever needs the extents. It can throw.
const Tensor& resolved(PyObject* self) { return fuse::resolve(as_array(self))->tensor; }

Ref not_implemented() { return Ref::borrow(Py_NotImplemented); }

Ref invoke_binary(Op op, PyObject* a, PyObject* b, Array* out = nullptr) {
  PyObject* const operands[] = {a, b};
  // The standard and NumPy differ on `//` at infinities.
  if (op == Op::floor_divide && running_code_follows_numpy()) op = Op::floor_divide_as_python;
  return invoke_op(op, operands, out);
}

// An operator that `compute` does, unless NumPy must: for an operand that only NumPy takes, or to
// find floating-point errors.
Ref operate_on(const char* name, PyObject* a, PyObject* b, bool in_place, const auto& compute) {
  const auto is_usual = [](PyObject* x) { return if_array(x) || is_python_number(x); };
  if (is_usual(a) && is_usual(b) && !numpy_hooks.checks_errors) [[likely]]
    return for_running_code(compute());
  const bool are_operands = is_operand(a) && is_operand(b, in_place);
  // A subclass of NumPy's array, or another library's array, has rules of its own there.
  const auto has_rules = [](PyObject* x) {
    return !if_array(x) && !is_number(x) && !Py_IS_TYPE(x, numpy.ndarray) && !PyList_Check(x) &&
           !PyTuple_Check(x);
  };
  if (numpy_hooks.operate &&
      (!are_operands || has_rules(a) || has_rules(b) || numpy_hooks.checks_errors)) {
    Ref result = call_with(numpy_hooks.operate, to_python(name), a, b, to_python(in_place));
    if (result != Py_NotImplemented) return result;
  }
  return are_operands ? for_running_code(compute()) : not_implemented();
}

PyObject* operate(Op op, PyObject* a, PyObject* b, Array* out = nullptr) {
  return guarded([&] {
    if (Ref result = out || numpy_hooks.checks_errors ? Ref() : scalar_operator(op, a, b))
      return for_running_code(std::move(result));
    return operate_on(info(op).name, a, b, out, [&] { return invoke_binary(op, a, b, out); });
  });
}

// An integer scalar times a list or a tuple repeats it, which is left to the sequence.
bool repeats(PyObject* count, PyObject* items) {
  if (!PyList_Check(items) && !PyTuple_Check(items)) return false;
  return as_array(count)->scalar && is_integer(tensor_of(count).dtype);
}

PyObject* multiply(PyObject* a, PyObject* b) {
  if (Py_TYPE(a) != Py_TYPE(b)) {
    if (repeats(a, b) || repeats(b, a)) Py_RETURN_NOTIMPLEMENTED;
    // The `*` of numpy.matrix is the matrix product, which it takes only with an ndarray.
    if (PyObject_TypeCheck(a, numpy.matrix)) {
      return guarded([&] {
        const Ref values = Ref::steal(PyObject_CallMethod(b, "__array__", nullptr));
        return Ref::steal(PyNumber_Multiply(a, values));
      });
    }
  }
  return operate(Op::multiply, a, b);
}

template <Op op>
PyObject* unary(PyObject* x) {
  return guarded([&] {
    Ref result = op == Op::negative ? scalar_operator(op, x, x) : Ref();
    return for_running_code(result ? std::move(result) : invoke_op(op, Args(&x, 1)));
  });
}
template <Op op>
PyObject* binary(PyObject* a, PyObject* b) {
  return operate(op, a, b);
}
// A scalar gives a new value, to which Python rebinds the name.
template <Op op>
PyObject* in_place(PyObject* a, PyObject* b) {
  if (as_array(a)->scalar) return op == Op::multiply ? multiply(a, b) : binary<op>(a, b);
  return operate(op, a, b, as_array(a));
}
template <binaryfunc Power>
PyObject* without_modulus(PyObject* a, PyObject* b, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return Power(a, b);
}

PyObject* compare(PyObject* a, PyObject* b, int which) {
  // clang-format off
  switch (which) {
    case Py_LT: return operate(Op::less, a, b);
    case Py_LE: return operate(Op::less_equal, a, b);
    case Py_GT: return operate(Op::greater, a, b);
    case Py_GE: return operate(Op::greater_equal, a, b);
    case Py_EQ: return operate(Op::equal, a, b);
    default:    return operate(Op::not_equal, a, b);
  }
  // clang-format on
}

PyObject* divide_with_remainder(PyObject* a, PyObject* b) {
  return guarded([&] {
    return operate_on("divmod", a, b, false, [&] {
      return make_tuple(invoke_binary(Op::floor_divide, a, b), invoke_binary(Op::remainder, a, b));
    });
  });
}

PyObject* matmul(PyObject* a, PyObject* b) {
  return guarded([&] {
    return operate_on("matmul", a, b, false, [&] { return invoke_with(primitives.matmul, a, b); });
  });
}

PyObject* matmul_in_place(PyObject* a, PyObject* b) {
  return guarded([&] {
    if (!is_operand(b, true)) return not_implemented();
    const ArrayRef product = to_array(invoke_with(primitives.matmul, a, b));
    if (product->tensor.shape != resolved(a).shape) {
      fail(ErrorType::value, "matmul: a result of shape ", product->tensor.shape,
           " cannot replace an array of shape ", resolved(a).shape);
    }
    require_output(as_array(a), product->tensor.dtype, product->tensor.shape);
    invoke_with(primitives.assign, a, object(product.get()));
    return Ref::borrow(a);
  });
}

// An array within an option is converted below its own layers, which must still hear of that.
Ref read_value(Primitive* read, PyObject* self) {
  std::optional<Ceiling> ceiling;
  if (root_of(as_array(self))->slots) ceiling.emplace(Ceiling::switched_on, nullptr);
  return invoke_with(read, self);
}

template <unaryfunc Convert, Primitive* Primitives::* read = &Primitives::item>
PyObject* to_scalar(PyObject* self) {
  return guarded([&] {
    if (tensor_of(self).ndim() != 0) {
      fail(ErrorType::type, "only a 0-d array converts to a Python scalar, but the shape is ",
           resolved(self).shape);
    }
    return Ref::steal(Convert(read_value(primitives.*read, self)));
  });
}

PyObject* as_float(PyObject* self) {
  const Array* x = may_take_shortcuts() ? if_readable(self) : nullptr;
  if (!x || x->tensor.ndim() || x->tensor.dtype != DType::float64)
    return to_scalar<PyNumber_Float, &Primitives::implicit_item>(self);
  double value;
  std::memcpy(&value, x->tensor.data, sizeof value);
  return PyFloat_FromDouble(value);
}

PyObject* as_index(PyObject* self) {
  if (is_integer(tensor_of(self).dtype)) return to_scalar<PyNumber_Index>(self);
  return PyErr_Format(PyExc_TypeError, "an array of dtype %s is not an integer",
                      info(tensor_of(self).dtype).name);
}

int as_bool(PyObject* self) {
  const Array* x = may_take_shortcuts() ? if_readable(self) : nullptr;
  if (x && x->tensor.ndim() == 0 && x->tensor.dtype == DType::boolean) return *x->tensor.data != 0;
  const auto truth = [&] {
    if (resolved(self).size() != 1) {
      fail(ErrorType::value, "the truth value of an array of shape ", resolved(self).shape,
           " is ambiguous; use any() or all()");
    }
    return PyObject_IsTrue(read_value(primitives.item, self));
  };
  return guarded(truth, -1);
}

Py_hash_t hash(PyObject* self) {
  const auto of_value = [&] {
    if (!as_array(self)->scalar) {
      fail(ErrorType::type, "unhashable type: '", type_name(self), "'; only a scalar hashes, such ",
           "as a full reduction, or x[()] of a 0-d array");
    }
    const Ref value = invoke_with(primitives.item, self);
    // Python hashes NaN by its address, and `value` has a new one each time.
    const bool is_nan = Ref::steal(PyObject_RichCompare(value, value, Py_NE)) == Py_True;
    return is_nan ? PyBaseObject_Type.tp_hash(self) : PyObject_Hash(value);
  };
  return guarded(of_value, Py_hash_t{-1});
}

Ref is_scalar(LazyArray x) { return to_python(x->scalar); }

// Returns x, of which only a plain 0-d one can become a scalar.
Ref set_scalar(LazyArray x, bool scalar) {
  x->scalar = scalar && x->tensor.ndim() == 0 && Py_IS_TYPE(object(x.get()), array_type);
  return x;
}

Py_ssize_t length(PyObject* self) {
  if (tensor_of(self).ndim())
    return guarded([&] { return Py_ssize_t{resolved(self).shape[0]}; }, Py_ssize_t{-1});
  PyErr_SetString(PyExc_TypeError, "a 0-d array has no length and cannot be iterated over");
  return -1;
}

PyObject* subscript(PyObject* self, PyObject* key) {
  return guarded([&] { return for_running_code(get_item(as_array(self), key)); });
}

int assign_subscript(PyObject* self, PyObject* key, PyObject* value) {
  const auto assign = [&] {
    if (!value) fail(ErrorType::value, "array elements cannot be deleted");
    set_item(as_array(self), key, value);
    return 0;
  };
  return guarded(assign, -1);
}

PyObject* row(PyObject* self, Py_ssize_t position) {
  const Py_ssize_t rows = tensor_of(self).ndim() ? length(self) : 0;
  if (rows < 0) return nullptr;
  // Every iteration ends here, and a C++ exception would cost more than a short loop.
  if (tensor_of(self).ndim() && (position < 0 || position >= rows)) {
    return PyErr_Format(PyExc_IndexError, "index is out of bounds for axis 0");
  }
  return guarded([&] { return Ref::steal(subscript(self, to_python(int64_t{position}))); });
}

PyObject* iterate(PyObject* self) { return length(self) < 0 ? nullptr : PySeqIter_New(self); }

// Subclasses may take further arguments for their own __init__.
PyObject* construct(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const Args given = items_of(args);
    if (given.empty() || (type == array_type && (given.size() > 1 || keywords))) {
      fail(ErrorType::type, "Array takes one positional argument, the data");
    }
    ArrayRef x = to_array(given[0]);
    // The new array is a root that no layer follows, so for an existing one this is an export.
    if (if_array(given[0]) || root_of(x)->slots)
      x = to_array(invoke_with(primitives.export_memory, object(x.get())));
    ArrayRef result = new_alias(x, type);
    if (Array* source = if_array(given[0])) join_aliases(result, root_of(source));
    return set_scalar({std::move(result)}, false);
  });
}

Ref transposed(PyObject* self, bool matrices_only) {
  const int ndim = tensor_of(self).ndim();
  if (matrices_only && ndim < 2) {
    fail(ErrorType::value, "matrix_transpose: needs at least 2 dimensions, but the shape is ",
         resolved(self).shape);
  }
  if (Array* x = ndim == 2 && may_take_shortcuts() ? if_plain(self) : nullptr) {
    ArrayRef view = new_view(x, x->tensor);
    std::swap(view->tensor.shape[0], view->tensor.shape[1]);
    std::swap(view->tensor.strides[0], view->tensor.strides[1]);
    return view;
  }
  Dims axes;
  for (int axis = 0; axis < ndim; ++axis) axes.push_back(matrices_only ? axis : ndim - 1 - axis);
  if (matrices_only) std::swap(axes[ndim - 2], axes[ndim - 1]);
  return invoke_with(primitives.permute, self, to_python(axes).get());
}

template <class Read>
PyGetSetDef attribute(const char* name, const char* doc, Read, const char* set_by = nullptr) {
  const getter get = [](PyObject* self, void*) {
    return guarded([&] { return to_python(Read()(as_array(self))); });
  };
  // Setting is rare, and left to the Python method of that name.
  const setter set = [](PyObject* self, PyObject* value, void* method) {
    const auto call = [&] {
      if (!value) fail(ErrorType::type, "an array's attributes cannot be deleted");
      Ref::steal(
          PyObject_CallMethodOneArg(self, to_python(static_cast<const char*>(method)), value));
      return 0;
    };
    return guarded(call, -1);
  };
  return {name, get, set_by ? set : nullptr, doc, const_cast<char*>(set_by)};
}

// NumPy's Python, as in numpy.testing and numpy.polynomial, takes for a scalar what `isinstance`
// does not find to be its array. Other libraries must see the true class, or they would pass an
// Array on to C as an ndarray.
PyObject* get_class(PyObject* self, void*) {
  static PyObject *const key = PyUnicode_InternFromString("__name__"), *const prefix =
                                                                           PyUnicode_FromString(
                                                                               "numpy.");
  PyObject* globals = PyEval_GetGlobals();
  PyObject* name = globals && tensor_of(self).ndim() ? PyDict_GetItem(globals, key) : nullptr;
  const bool is_numpy = name && PyUnicode_Check(name) &&
                        PyUnicode_Tailmatch(name, prefix, 0, PY_SSIZE_T_MAX, -1) == 1;
  return Py_NewRef(object(is_numpy ? numpy.ndarray : Py_TYPE(self)));
}

int set_class(PyObject* self, PyObject* value, void*) {
  const auto as_usual = [&] {
    const Ref members = Ref::steal(PyObject_GetAttrString(object(&PyBaseObject_Type), "__dict__"));
    const Ref usual = Ref::steal(PyMapping_GetItemString(members, "__class__"));
    return Py_TYPE(usual.get())->tp_descr_set(usual, self, value);
  };
  return guarded(as_usual, -1);
}

PyGetSetDef attributes[] = {
    {"__class__", get_class, set_class},
    attribute(
        "shape", "The extent of each axis.",
        [](Array* x) { return fuse::resolve(x)->tensor.shape; }, "_set_shape"),
    attribute("ndim", "The number of axes.", [](Array* x) { return int64_t{x->tensor.ndim()}; }),
    attribute("size", "The number of elements.",
              [](Array* x) { return fuse::resolve(x)->tensor.size(); }),
    attribute(
        "dtype", "The type of the elements.", [](Array* x) { return x->tensor.dtype; },
        "_set_dtype"),
    attribute("device", "Where the elements are.", [](Array* x) { return x->device()->object; }),
    attribute("strides", "Bytes from one element to the next along each axis.",
              [](Array* x) { return x->tensor.strides; }),
    attribute("itemsize", "Bytes in one element.",
              [](Array* x) { return int64_t{itemsize(x->tensor.dtype)}; }),
    attribute("nbytes", "Bytes in all the elements.",
              [](Array* x) { return fuse::resolve(x)->tensor.size() * itemsize(x->tensor.dtype); }),
    attribute("data_ptr", "The address of the first element.",
              [](Array* x) {
                fuse::resolve_readers(fuse::resolve(x)->storage);
                fuse::settle_for_write(x);
                x->storage->addressed = true;
                return int64_t{reinterpret_cast<intptr_t>(x->tensor.data)};
              }),
    attribute("is_contiguous", "Whether the elements lie in row-major order without gaps.",
              [](Array* x) { return x->tensor.is_contiguous(); }),
    attribute("T", "A view with the axes reversed.",
              [](Array* x) { return transposed(object(x), false); }),
    attribute("mT", "A view with the last two axes swapped.",
              [](Array* x) { return transposed(object(x), true); }),
    {}};

}  // namespace

void bind_array_type(PyObject* module) {
  static char doc[] =
      "Array(data, /)\n--\n\n"
      "An n-dimensional array on some device. It shares memory with `data` where it can.";
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Array, weak_references), READONLY}, {}};
  PyType_Slot slots[] = {type_slot(Py_tp_doc, doc),
                         type_slot(Py_tp_new, construct),
                         type_slot(Py_tp_dealloc, array_dealloc),
                         type_slot(Py_tp_traverse, array_traverse),
                         type_slot(Py_tp_clear, array_clear),
                         type_slot(Py_tp_members, members),
                         type_slot(Py_tp_getset, attributes),
                         type_slot(Py_tp_richcompare, compare),
                         type_slot(Py_tp_hash, hash),
                         type_slot(Py_tp_iter, iterate),
                         type_slot(Py_bf_getbuffer, array_get_buffer),
                         type_slot(Py_mp_subscript, subscript),
                         type_slot(Py_mp_ass_subscript, assign_subscript),
                         type_slot(Py_sq_length, length),
                         type_slot(Py_sq_item, row),
                         type_slot(Py_nb_bool, as_bool),
                         type_slot(Py_nb_int, to_scalar<PyNumber_Long>),
                         type_slot(Py_nb_float, as_float),
                         type_slot(Py_nb_index, as_index),
                         type_slot(Py_nb_absolute, unary<Op::abs>),
                         type_slot(Py_nb_negative, unary<Op::negative>),
                         type_slot(Py_nb_positive, unary<Op::positive>),
                         type_slot(Py_nb_invert, unary<Op::bitwise_invert>),
                         type_slot(Py_nb_add, binary<Op::add>),
                         type_slot(Py_nb_subtract, binary<Op::subtract>),
                         type_slot(Py_nb_multiply, multiply),
                         type_slot(Py_nb_true_divide, binary<Op::divide>),
                         type_slot(Py_nb_floor_divide, binary<Op::floor_divide>),
                         type_slot(Py_nb_remainder, binary<Op::remainder>),
                         type_slot(Py_nb_divmod, divide_with_remainder),
                         type_slot(Py_nb_power, without_modulus<binary<Op::pow>>),
                         type_slot(Py_nb_and, binary<Op::bitwise_and>),
                         type_slot(Py_nb_or, binary<Op::bitwise_or>),
                         type_slot(Py_nb_xor, binary<Op::bitwise_xor>),
                         type_slot(Py_nb_lshift, binary<Op::bitwise_left_shift>),
                         type_slot(Py_nb_rshift, binary<Op::bitwise_right_shift>),
                         type_slot(Py_nb_matrix_multiply, matmul),
                         type_slot(Py_nb_inplace_add, in_place<Op::add>),
                         type_slot(Py_nb_inplace_subtract, in_place<Op::subtract>),
                         type_slot(Py_nb_inplace_multiply, in_place<Op::multiply>),
                         type_slot(Py_nb_inplace_true_divide, in_place<Op::divide>),
                         type_slot(Py_nb_inplace_floor_divide, in_place<Op::floor_divide>),
                         type_slot(Py_nb_inplace_remainder, in_place<Op::remainder>),
                         type_slot(Py_nb_inplace_power, without_modulus<in_place<Op::pow>>),
                         type_slot(Py_nb_inplace_and, in_place<Op::bitwise_and>),
                         type_slot(Py_nb_inplace_or, in_place<Op::bitwise_or>),
                         type_slot(Py_nb_inplace_xor, in_place<Op::bitwise_xor>),
                         type_slot(Py_nb_inplace_lshift, in_place<Op::bitwise_left_shift>),
                         type_slot(Py_nb_inplace_rshift, in_place<Op::bitwise_right_shift>),
                         type_slot(Py_nb_inplace_matrix_multiply, matmul_in_place),
                         {}};
  array_type =
      add_type(module, {"xtensor.Array", sizeof(Array), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots});
  define_function<is_scalar>(module, "is_scalar");
  define_function<set_scalar>(module, "set_scalar");
  bind_hints(module);
}

}  // namespace xt
