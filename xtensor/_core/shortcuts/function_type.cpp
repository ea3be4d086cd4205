// A Python function with short ways in front of it. To `inspect`, `help` and `pickle` it is still
// that function.
#include "_core/python.h"

#include <structmember.h>

#include "_core/binding.h"
#include "_core/hints.h"
#include "_core/numpy/hooks.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

// Which slot of a shortcut each argument of a call goes to.
struct Signature {
  static constexpr int kMostPositions = 8;

  int positions[kMostPositions];  // -1 for a parameter that the shortcut knows nothing of
  int position_count;
  int rest;      // the slot that takes all further positional arguments, or -1
  int required;  // so many of the first slots must be given
  Slots names, defaults;

  // False if the call is not for the shortcut. `packed` keeps a tuple of the further arguments.
  bool fill(Slots& slots, Args args, PyObject* keywords, Ref& packed) const {
    const Args keys = keywords ? items_of(keywords) : Args();
    const int count = args.size() - keys.size();
    unsigned given = 0;
    const auto put = [&](int slot, PyObject* value) {
      if (slot < 0 || slot == kMostSlots || given >> slot & 1) return false;
      given |= 1 << slot;
      slots[slot] = value;
      return true;
    };
    std::ranges::copy(defaults, slots);
    for (int k = 0; k < std::min(count, position_count); ++k) {
      if (!put(positions[k], args[k])) return false;
    }
    if (const int further = count - position_count; further > 1 && rest >= 0) {
      packed = Ref::steal(PyTuple_New(further));
      for (int k = 0; k < further; ++k)
        PyTuple_SET_ITEM(packed.get(), k, Py_NewRef(args[position_count + k]));
      put(rest, packed);
    } else if (further > 0 && !put(rest, args[position_count])) {
      return false;
    }
    // The names of a call are nearly always interned, and for any other the general way will do.
    for (int k = 0; PyObject* key : keys) {
      if (!put(std::ranges::find(names, key) - names, args[count + k++])) return false;
    }
    return (~given & ((1 << required) - 1)) == 0;
  }
};

// It is never freed, and nor is what it refers to.
struct Function {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* weak_references;
  PyObject* face;
  // For one of xtensor.numpy: `face` without its wrapper, and the exception that asks for that.
  PyObject *unwrapped, *declined;
  Shortcut shortcut;
  Primitive* primitive;
  Signature signature;
  Twin twin;

  Ref quickly(Args args, PyObject* keywords) const {
    return attempt([&] {
      Slots slots;
      Ref result, packed;
      if (shortcut && signature.fill(slots, args, keywords, packed))
        result = shortcut(primitive, slots, signature.defaults);
      return result || !twin.function ? std::move(result) : twin(args, keywords);
    });
  }

  Ref operator()(Args args, PyObject* keywords) const {
    if (unwrapped && numpy_hooks.checks_errors) return call(face, args, keywords);
    Ref result = quickly(args, keywords);
    if (!unwrapped) return result ? std::move(result) : call(face, args, keywords);
    try {
      // The wrapper sees to the precision of results under the default float32.
      if (!result && default_float() != DType::float64) return call(face, args, keywords);
      if (!result) result = call(unwrapped, args, keywords);
    } catch (const PythonError&) {
      if (!PyErr_ExceptionMatches(declined)) throw;
      PyErr_Clear();
      return call(face, args, keywords);
    }
    if (!numpy_hooks.runner_is_on) return result;
    return as_seen_from(PyEval_GetGlobals(), std::move(result));
  }
};

// Like Python's functions, the first becomes a method in a class. Like builtins, the other does
// not.
PyTypeObject *function_type, *builtin_type;

Function& function_of(PyObject* self) {
  if (!is_shortcut_function(self)) fail(ErrorType::type, self, " cannot have shortcuts");
  return *reinterpret_cast<Function*>(self);
}

PyObject* call_function(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  const Args all(args, PyVectorcall_NARGS(flags) + (keywords ? items_of(keywords).size() : 0));
  PyObject* result = guarded([&] { return (*reinterpret_cast<Function*>(self))(all, keywords); });
  return result ? result : explain_error(self, all, keywords);
}

PyObject* get_attribute(PyObject* self, PyObject* name) {
  const auto is = [&](const char* own) { return PyUnicode_CompareWithASCIIString(name, own) == 0; };
  const bool is_own = is("__call__") || is("__get__") || is("__reduce__") || is("__reduce_ex__") ||
                      (is("__class__") && Py_IS_TYPE(self, builtin_type));
  return is_own ? PyObject_GenericGetAttr(self, name)
                : PyObject_GetAttr(function_of(self).face, name);
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  return PyObject_SetAttr(function_of(self).face, name, value);
}

PyObject* represent(PyObject* self) { return PyObject_Repr(function_of(self).face); }

PyObject* name_of(PyObject* self, PyObject*) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyObject* bind_to(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

Ref in_front_of(PyObject* face, PyObject* unwrapped, PyObject* declined, bool is_builtin) {
  PyTypeObject* type = is_builtin ? builtin_type : function_type;
  Function& self = function_of(Ref::steal(type->tp_alloc(type, 0)).release());
  self.vectorcall = call_function;
  self.face = Py_NewRef(face);
  if (unwrapped != Py_None) self.unwrapped = Py_NewRef(unwrapped);
  self.declined = Py_NewRef(declined);
  return Ref::borrow(object(&self));
}

// `way` is a name, or a primitive, whose last options may be left to their own defaults. In
// `defaults`, `...` stands for none.
Ref set_shortcut(PyObject* function, PyObject* way, const Dims& positions, int64_t rest,
                 int64_t required, PyObject* names, PyObject* defaults) {
  const auto is_slot = [](int64_t slot) { return slot >= -1 && slot < kMostSlots; };
  const auto fits = [](PyObject* x) {
    return PyTuple_Check(x) && items_of(x).size() <= kMostSlots;
  };
  if (!fits(names) || !fits(defaults) || !is_slot(rest) || !is_slot(required) || required < 0 ||
      positions.size() > Signature::kMostPositions || !std::ranges::all_of(positions, is_slot)) {
    fail(ErrorType::value, "the signature of ", function, " does not fit a shortcut");
  }
  Function& self = function_of(function);
  self.primitive = if_primitive(way);
  self.shortcut = find_shortcut(self.primitive ? "" : to_text(way));
  self.signature = {
      .position_count = positions.size(), .rest = int(rest), .required = int(required)};
  std::ranges::copy(positions, self.signature.positions);
  std::ranges::copy(items_of(Py_NewRef(names)), self.signature.names);
  std::ranges::replace_copy(items_of(Py_NewRef(defaults)), self.signature.defaults, Py_Ellipsis,
                            static_cast<PyObject*>(nullptr));
  if (!self.primitive) return none();
  const int operands = items_of(self.primitive->operands).size();
  for (int k = items_of(defaults).size(); k < operands + int(self.primitive->option_count()); ++k) {
    if (k < operands || k == kMostSlots || !self.primitive->defaults[k - operands])
      fail(ErrorType::value, "the shortcut of ", function, " lacks an argument of ", way);
    self.signature.defaults[k] = self.primitive->defaults[k - operands];
  }
  return none();
}

Ref set_twin(PyObject* function, PyObject* twin, int64_t traits, int64_t most) {
  function_of(function).twin = {Py_NewRef(twin), unsigned(traits), most};
  return none();
}

Ref allow_shortcuts(bool shortcuts, bool twins) {
  Ref before = make_tuple(shortcuts_are_on, twins_are_on);
  shortcuts_are_on = shortcuts, twins_are_on = twins;
  return before;
}

}  // namespace

bool is_shortcut_function(PyObject* value) {
  return Py_IS_TYPE(value, function_type) || Py_IS_TYPE(value, builtin_type);
}

void bind_shortcuts(PyObject* module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Function, vectorcall), READONLY},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Function, weak_references), READONLY},
      {}};
  // `help` reads this one past `get_attribute`.
  static PyGetSetDef properties[] = {
      {"__doc__", [](PyObject* self, void*) { return PyObject_GetAttrString(self, "__doc__"); }},
      {}};
  static PyMethodDef methods[] = {{"__reduce__", name_of, METH_NOARGS}, {}};
  PyType_Slot slots[] = {type_slot(Py_tp_descr_get, bind_to),
                         type_slot(Py_tp_call, PyVectorcall_Call),
                         type_slot(Py_tp_members, members),
                         type_slot(Py_tp_methods, methods),
                         type_slot(Py_tp_getset, properties),
                         type_slot(Py_tp_repr, represent),
                         type_slot(Py_tp_getattro, get_attribute),
                         type_slot(Py_tp_setattro, set_attribute),
                         {}};
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  function_type = add_type(module, {"xtensor._native._Function", sizeof(Function), 0,
                                    kFlags | Py_TPFLAGS_METHOD_DESCRIPTOR, slots});
  builtin_type =
      add_type(module, {"xtensor._native._Builtin", sizeof(Function), 0, kFlags, slots + 1});
  define_function<in_front_of>(module, "in_front_of");
  define_function<set_shortcut>(module, "set_shortcut");
  declare<next_draw>(module, {"next_draw", Family::draw, {}, {"generator"}});
  define_function<set_twin>(module, "set_twin");
  define_function<allow_shortcuts>(module, "allow_shortcuts");
}

}  // namespace xt
