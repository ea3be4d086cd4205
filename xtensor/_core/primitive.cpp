// The type Primitive, the registry, and the binding of a call's arguments.
#include <structmember.h>

#include "_core/binding.h"
#include "_core/layer.h"
#include "_core/operand.h"

namespace xt {

Primitives primitives;

namespace {

PyTypeObject* primitive_type;
PyObject* registry;  // a dict from names

constexpr std::pair<Family, const char*> kFamilies[] = {
#define XT_FAMILY(name) {Family::name, #name},
    XT_FAMILIES(XT_FAMILY)
#undef XT_FAMILY
};

Primitive* as_primitive(PyObject* self) { return reinterpret_cast<Primitive*>(self); }

Family to_family(std::string_view wanted) {
  for (const auto& [family, name] : kFamilies) {
    if (name == wanted) return family;
  }
  fail(ErrorType::value, "there is no family of primitives named '", wanted, "'");
}

// Interned, as the keywords of a call are, so that their addresses tell them apart.
Ref names_of(const auto& items, auto name_of) {
  Ref tuple = Ref::steal(PyTuple_New(items.size()));
  for (size_t i = 0; i < items.size(); ++i) {
    Ref name = Ref::steal(PyUnicode_InternFromString(name_of(items[i])));
    PyTuple_SET_ITEM(tuple.get(), i, name.release());
  }
  return tuple;
}

Ref names_of(DTypeSet dtypes) {
  Ref names = Ref::steal(PyFrozenSet_New(nullptr));
  for (const DTypeInfo& row : kDTypes) {
    if (dtypes.contains(row.dtype)) check(PySet_Add(names, to_python(row.name)));
  }
  return names;
}

// Whether a call has all the declared arguments in their order, as those of public functions have.
bool is_as_declared(const Primitive* primitive, Args operands, PyObject* keywords) {
  const Args options = items_of(primitive->options), given = keywords ? items_of(keywords) : Args();
  bool same = primitive->arity == Arity::fixed && given.size() == options.size() &&
              operands.size() == items_of(primitive->operands).size();
  for (size_t k = 0; same && k < options.size(); ++k) same = given[k] == options[k];
  return same;
}

PyObject* primitive_call(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&] {
    Primitive* primitive = as_primitive(self);
    const Args operands(args, PyVectorcall_NARGS(count));
    if (is_as_declared(primitive, operands, keywords)) {
      return invoke(primitive, Args(args, operands.size() + primitive->option_count()));
    }
    Bound room;
    return invoke(primitive, bind(primitive, operands, keywords, room));
  });
}

void fill_in(Primitive* self, const Declaration& declared, Primitive::Run run) {
  if (self->run) fail(ErrorType::type, "a primitive can be declared only once");
  if (declared.options.size() > kMaxOptions) {
    fail(ErrorType::value, "a primitive has at most ", kMaxOptions, " options");
  }
  // One in Python may be declared again, as it is when an import was interrupted and is repeated.
  PyObject* earlier = PyDict_GetItemString(registry, declared.name.c_str());
  if (earlier && !(if_primitive(earlier) && if_primitive(earlier)->function)) {
    fail(ErrorType::value, "there is already a primitive named '", declared.name, "'");
  }
  const auto unstarred = [](const char* name) { return name + (*name == '*'); };
  // Never released, since back ends remember plans by the address of its text.
  self->name = to_python(declared.name.c_str()).release();
  self->family = declared.family;
  self->dtypes = declared.dtypes;
  std::span<const char* const> operands = declared.operands;
  const std::string_view last = operands.empty() ? "" : operands.back();
  self->arity = last == "..."           ? Arity::grouped
                : last.starts_with('*') ? Arity::variadic
                                        : Arity::fixed;
  if (self->arity == Arity::grouped) operands = operands.first(operands.size() - 1);
  self->operands = names_of(operands, unstarred).release();
  self->options = names_of(declared.options, [](Option x) { return x.name; }).release();
  for (size_t k = 0; k < declared.options.size(); ++k) {
    self->defaults[k] = Py_XNewRef(declared.options[k].fallback);
  }
  self->writes = names_of(declared.writes, unstarred).release();
  self->vectorcall = primitive_call;
  self->run = run;
  check(PyDict_SetItem(registry, self->name, object(self)));
}

Ref run_function(Primitive* self, Args args) {
  const size_t count = args.size() - self->option_count();
  if (const Array* x = count ? if_array(args[0]) : nullptr) {
    require_dtype(self->dtypes, x->tensor.dtype);
  }
  return call_implementation(self->function, args, self->options);
}

// The texts live as long as the tuple's items.
std::vector<const char*> texts_of(PyObject* tuple) {
  std::vector<const char*> texts;
  for (PyObject* item : items_of(tuple)) texts.push_back(to_text(item));
  return texts;
}

int primitive_init(PyObject* self, PyObject* args, PyObject* keywords) {
  static const char* names[] = {"name",     "function", "family", "operands", "options",
                                "defaults", "dtypes",   "writes", nullptr};
  const char *name, *family;
  PyObject *function, *operands, *options, *defaults, *dtypes, *writes;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "sOsO!O!O!OO!:Primitive",
                                   const_cast<char**>(names), &name, &function, &family,
                                   &PyTuple_Type, &operands, &PyTuple_Type, &options, &PyDict_Type,
                                   &defaults, &dtypes, &PyTuple_Type, &writes)) {
    return -1;
  }
  const auto declare_it = [&] {
    Declaration declared{name, to_family(family), texts_of(operands), {}, {}, texts_of(writes)};
    for (const char* option : texts_of(options)) {
      declared.options.emplace_back(option, PyDict_GetItemString(defaults, option));
    }
    for (const DTypeInfo& row : kDTypes) {
      if (check(PySequence_Contains(dtypes, to_python(row.name)))) declared.dtypes.add(row.dtype);
    }
    fill_in(as_primitive(self), declared, run_function);
    as_primitive(self)->function = Py_NewRef(function);
    // Before Python 3.12, a subclass does not inherit the quick way to be called.
    if (Py_TYPE(self)->tp_call == PyVectorcall_Call)
      Py_TYPE(self)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return 0;
  };
  return guarded(declare_it, -1);
}

int primitive_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_primitive(self)->function);
  for (PyObject* value : as_primitive(self)->defaults) Py_VISIT(value);
  return 0;
}

void primitive_dealloc(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  const Primitive& p = *as_primitive(self);
  for (PyObject* member : {p.operands, p.options, p.writes, p.function}) Py_XDECREF(member);
  for (PyObject* value : p.defaults) Py_XDECREF(value);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* primitive_repr(PyObject* self) {
  return PyUnicode_FromFormat("<primitive %V>", as_primitive(self)->name, "without a name");
}

PyObject* get_family(PyObject* self, void*) {
  const auto* row = std::ranges::find(kFamilies, as_primitive(self)->family,
                                      &std::pair<Family, const char*>::first);
  return PyUnicode_FromString(row->second);
}

PyObject* get_arity(PyObject* self, void*) {
  const Arity arity = as_primitive(self)->arity;
  return PyUnicode_FromString(arity == Arity::fixed      ? "fixed"
                              : arity == Arity::variadic ? "variadic"
                                                         : "grouped");
}

PyObject* get_dtypes(PyObject* self, void*) {
  return guarded([&] { return names_of(as_primitive(self)->dtypes); });
}

PyObject* get_defaults(PyObject* self, void*) {
  return guarded([&] {
    Ref found = Ref::steal(PyDict_New());
    for (int k = 0; k < kMaxOptions; ++k) {
      if (PyObject* value = as_primitive(self)->defaults[k]) {
        check(PyDict_SetItem(found, items_of(as_primitive(self)->options)[k], value));
      }
    }
    return found;
  });
}

[[gnu::noinline]] size_t find_option_by_text(const Primitive* primitive, PyObject* keyword) {
  const Args options = items_of(primitive->options);
  for (size_t k = 0; k < options.size(); ++k) {
    if (PyUnicode_Compare(options[k], keyword) == 0) return k;
  }
  fail(ErrorType::type, to_text(primitive->name), ": has no option ", keyword);
}

}  // namespace

Primitive* if_primitive(PyObject* value) {
  const bool declared = PyObject_TypeCheck(value, primitive_type) && as_primitive(value)->run;
  return declared ? as_primitive(value) : nullptr;
}

Primitive* primitive_named(const char* name) {
  return as_primitive(Ref::steal(PyMapping_GetItemString(registry, name)));
}

// As in a vectorcall, the values of the keywords follow the operands in memory.
Args bind(const Primitive* primitive, Args operands, PyObject* keywords, Bound& room) {
  const size_t declared = PyTuple_GET_SIZE(primitive->operands), count = operands.size();
  const bool variadic = primitive->arity == Arity::variadic;
  const bool repeats =
      primitive->arity == Arity::grouped && count && declared && count % declared == 0;
  if (count != declared && !repeats && !(variadic && count + 1 >= declared)) {
    fail(ErrorType::type, to_text(primitive->name), ": takes the operands ", primitive->operands,
         ", but got ", count, " positional arguments");
  }
  const Args options = items_of(primitive->options);
  const Args given = keywords ? items_of(keywords) : Args();
  const bool packed = variadic && count == declared && PyTuple_Check(operands.back());
  if (!packed && std::ranges::equal(given, options))
    return {operands.data(), count + options.size()};

  room.append(operands.data(), operands.data() + count - packed);
  if (packed) {
    const Args items = items_of(operands.back());
    room.append(items.data(), items.data() + items.size());
  }
  const int first_option = room.size();
  room.append(primitive->defaults, primitive->defaults + options.size());
  for (size_t i = 0; i < given.size(); ++i) {
    size_t k = std::ranges::find(options, given[i]) - options.begin();
    if (k == options.size()) k = find_option_by_text(primitive, given[i]);
    room[first_option + k] = operands.data()[count + i];
  }
  for (size_t k = 0; k < options.size(); ++k) {
    if (room[first_option + k]) continue;
    fail(ErrorType::type, to_text(primitive->name), ": needs the option ", options[k]);
  }
  return {room.begin(), size_t(room.size())};
}

Ref invoke(Primitive* primitive, Args args) {
  return with_name(primitive, [&] {
    const Args operands = args.first(args.size() - primitive->option_count());
    const DefaultFloat precision(operands);
    return may_concern_a_layer(operands) ? dispatch(primitive, args)
                                         : primitive->run(primitive, args);
  });
}

Primitive* declare(PyObject* module, const Declaration& declaration, Primitive::Run run, int row) {
  const auto primitive = Owned<Primitive>::steal(primitive_type->tp_alloc(primitive_type, 0));
  fill_in(primitive, declaration, run);
  primitive->row = row;
  check(PyModule_AddObjectRef(module, declaration.name.c_str(), object(primitive.get())));
  return primitive;
}

void bind_primitive_type(PyObject* module) {
  static PyMemberDef members[] = {
      {"name", T_OBJECT_EX, offsetof(Primitive, name), READONLY},
      {"operands", T_OBJECT_EX, offsetof(Primitive, operands), READONLY},
      {"options", T_OBJECT_EX, offsetof(Primitive, options), READONLY},
      {"writes", T_OBJECT_EX, offsetof(Primitive, writes), READONLY},
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Primitive, vectorcall), READONLY},
      {}};
  static PyGetSetDef attributes[] = {{"family", get_family},
                                     {"arity", get_arity},
                                     {"dtypes", get_dtypes},
                                     {"defaults", get_defaults},
                                     {}};
  PyType_Slot slots[] = {type_slot(Py_tp_new, PyType_GenericNew),
                         type_slot(Py_tp_init, primitive_init),
                         type_slot(Py_tp_dealloc, primitive_dealloc),
                         type_slot(Py_tp_traverse, primitive_traverse),
                         type_slot(Py_tp_call, PyVectorcall_Call),
                         type_slot(Py_tp_repr, primitive_repr),
                         type_slot(Py_tp_members, members),
                         type_slot(Py_tp_getset, attributes),
                         {}};
  primitive_type = add_type(module, {"xtensor._native.Primitive", sizeof(Primitive), 0,
                                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                                         Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE,
                                     slots});
  registry = Ref::steal(PyDict_New()).release();
  check(PyModule_AddObjectRef(module, "registry", registry));
  for (const auto& [name, dtypes] : {std::pair{"ANY_DTYPE", kAnyDType},
                                     {"COMPUTABLE", kComputable},
                                     {"FLOATING", kFloating},
                                     {"REAL_FLOATING", kRealFloating}}) {
    check(PyModule_AddObjectRef(module, name, names_of(dtypes)));
  }
}

}  // namespace xt
