// Recording a call by the plan of its `Derivatives`, and going backward through it.
#include "autograd/graph.h"

namespace xt::autograd {

PyTypeObject* call_type;

namespace {

// What Python hands over once, at import.
struct {
  PyObject* muted;           // a ContextVar: the layers with lower numbers record nothing
  PyTypeObject* call;        // the subclass of Call
  PyTypeObject* saved;       // that of Saved
  PyObject* node_of_view;    // (view, root, node) -> a node or None
  PyObject *save, *restore;  // for values in containers
} python;

struct Saved {
  PyObject ob_base;
  PyObject* value;  // an Array, or null while a checkpoint has let go of it
  PyObject* weak_references;
};

// Where a value that a derivative uses comes from. The order is that of `Source` in Python.
enum class Source { operand, shape, operands_from, option, result, note };

struct Use {
  PyObject* name;
  Source source;
  int index;  // of the operand or the option; of a note, from the end of the results
};

struct Derivative {
  std::vector<int> places;  // of its operands among the primitive's
  PyObject* function;
  std::vector<PyObject*> arguments;  // by name
  std::vector<Use> uses;
};

struct Plan {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* description;  // which keeps alive what `derivatives` refers to
  std::vector<Derivative> derivatives;
  bool selects, has_notes;
};

struct Call {
  Node node;  // whose parents are the nodes of the operands, by position
  Plan* plan;
  PyObject* saved;  // a dict by name, or null once it is freed
};

Plan* as_plan(PyObject* self) { return reinterpret_cast<Plan*>(self); }
Call* as_call(PyObject* self) { return reinterpret_cast<Call*>(self); }
Saved* as_saved(PyObject* self) { return reinterpret_cast<Saved*>(self); }

Ref value_of(PyObject* variable) {
  PyObject* value;
  check(PyContextVar_Get(variable, nullptr, &value));
  return Ref::steal(value);
}

bool records(const Layer* layer) { return layer->number >= to_integer(value_of(python.muted)); }

Ref node_of(const Layer* tape, PyObject* value) {
  Array* x = if_array(value);
  PyObject* node = x ? slot_value(root_of(x), tape) : nullptr;
  if (!node || !x->base) return Ref::borrow(node ? node : Py_None);
  return call_with(python.node_of_view, value, object(x->base), Ref::borrow(node));
}

Ref save_array(const Layer* tape, Array* x) {
  static PyObject *const copy = interned("copy"), *const note = interned("note_saved");
  Ref self = Ref::steal(python.saved->tp_alloc(python.saved, 0));
  as_saved(self)->value = seen_below(x, tape).release();
  if (is_shared(x->storage)) {
    call_method(self, copy, Py_None);
  } else {
    watch(x->storage, self);
  }
  if (const Ref layers = switched_on()) {
    for (PyObject* layer : items_of(layers)) {
      if (PyObject_HasAttr(layer, note)) call_method(layer, note, self.get());
    }
  }
  return self;
}

bool is_plain_value(PyObject* x) {
  return is_float_or_int(x) || x == Py_None || PyBool_Check(x) || PyUnicode_CheckExact(x);
}

// A quick test for what most options are.
bool is_immutable(PyObject* x) {
  return is_plain_value(x) ||
         (PyTuple_Check(x) && std::ranges::all_of(items_of(x), is_plain_value));
}

Ref save(Layer* tape, PyObject* value) {
  if (Array* x = if_array(value)) return save_array(tape, x);
  return is_immutable(value) ? Ref::borrow(value) : call_with(python.save, object(tape), value);
}

Ref restore(PyObject* saved) {
  if (Py_IS_TYPE(saved, python.saved) && as_saved(saved)->value) {
    return Ref::borrow(as_saved(saved)->value);
  }
  return is_immutable(saved) ? Ref::borrow(saved) : call_with(python.restore, saved);
}

Ref pick(const Use& use, Args operands, Args options, PyObject* y, bool has_notes) {
  switch (use.source) {
    case Source::operand:
      return Ref::borrow(operands[use.index]);
    case Source::shape: {
      const Array* x = if_array(operands[use.index]);
      return x ? to_python(x->tensor.shape) : none();
    }
    case Source::operands_from: {
      Ref rest = Ref::steal(PyTuple_New(operands.size() - use.index));
      for (Py_ssize_t i = 0; PyObject* x : operands.subspan(use.index)) {
        PyTuple_SET_ITEM(rest.get(), i++, Py_NewRef(x));
      }
      return rest;
    }
    case Source::option:
      return Ref::borrow(options[use.index]);
    case Source::result:
      return has_notes ? Ref::steal(PySequence_GetItem(y, 0)) : Ref::borrow(y);
    case Source::note:
      return Ref::steal(PySequence_GetItem(y, use.index));
  }
  __builtin_unreachable();
}

Ref record(Plan* plan, Layer* tape, Primitive* primitive, Args args) {
  static PyObject* const finish = interned("finish");
  Ref y = forward(tape, primitive, args);
  const bool several = PyTuple_CheckExact(y.get());
  Array* first = if_array(several ? items_of(y)[0] : y.get());
  if (!is_floating(first->tensor.dtype) || !records(tape)) return y;

  const Args operands = args.first(args.size() - primitive->option_count());
  // The tuple comes last. The collector would stop following one that held only Nones so far.
  std::vector<Ref> nodes(operands.size());
  const Ref saved = Ref::steal(PyDict_New());
  bool has_parent = false;
  for (const Derivative& derivative : plan->derivatives) {
    bool is_needed = false;
    for (int k : derivative.places) {
      nodes[k] = node_of(tape, operands[k]);
      is_needed |= nodes[k] != Py_None;
    }
    if (!is_needed) continue;
    has_parent = true;
    for (const Use& use : derivative.uses) {
      if (check(PyDict_Contains(saved, use.name))) continue;
      const Ref value = pick(use, operands, args.subspan(operands.size()), y, plan->has_notes);
      check(PyDict_SetItem(saved, use.name, save(tape, value)));
    }
  }
  if (!has_parent) return y;
  const Ref parents = Ref::steal(PyTuple_New(nodes.size()));
  for (size_t k = 0; k < nodes.size(); ++k) {
    PyTuple_SET_ITEM(parents.get(), k, (nodes[k] ? std::move(nodes[k]) : none()).release());
  }

  const Ref node = Ref::steal(python.call->tp_alloc(python.call, 0));
  Call* call = as_call(node);
  new (&call->node.shape) Dims;
  initialise(&call->node, first, parents);
  call->plan = as_plan(Py_NewRef(object(plan)));
  call->saved = Py_NewRef(saved);
  if ((several && !plan->has_notes) || is_half(first->tensor.dtype)) {
    const Use all{nullptr, Source::operands_from, 0};
    call_method(node, finish, object(tape), pick(all, operands, {}, y, false).get(), y.get());
  } else {
    set_slot(first, tape, node);
  }
  return y;
}

// A plan is a rule: `plan(tape, primitive, *operands, **options)`.
PyObject* plan_call(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  return guarded([&] {
    const size_t count = PyVectorcall_NARGS(flags);
    Primitive* primitive = count < 2 ? nullptr : if_primitive(args[1]);
    if (!primitive) fail(ErrorType::type, "a rule takes a layer and a primitive");
    Bound room;
    const Args bound = bind(primitive, Args(args + 2, count - 2), keywords, room);
    return record(as_plan(self), to_layer(args[0]), primitive, bound);
  });
}

Args tuple_items(PyObject* value, size_t least = 0) {
  if (!PyTuple_Check(value) || items_of(value).size() < least) {
    fail(ErrorType::type, "expected a tuple, not ", value);
  }
  return items_of(value);
}

// Takes a tuple of (places, function, arguments, uses), `selects` and `has_notes`.
int plan_init(PyObject* self, PyObject* args, PyObject*) {
  const auto read = [&] {
    Plan* plan = as_plan(self);
    if (plan->description) fail(ErrorType::type, "a plan cannot change");
    plan->description = Py_NewRef(args);
    const Args given = tuple_items(args, 3);
    plan->selects = from_python<bool>(given[1]), plan->has_notes = from_python<bool>(given[2]);
    for (PyObject* item : tuple_items(given[0])) {
      const Args fields = tuple_items(item, 4);
      Derivative& derivative = plan->derivatives.emplace_back();
      for (PyObject* place : tuple_items(fields[0], 1))
        derivative.places.push_back(to_integer(place));
      derivative.function = fields[1];
      for (PyObject* name : tuple_items(fields[2])) derivative.arguments.push_back(name);
      for (PyObject* use : tuple_items(fields[3])) {
        const Args parts = tuple_items(use, 3);
        derivative.uses.push_back(
            {parts[0], Source(to_integer(parts[1])), int(to_integer(parts[2]))});
      }
    }
    return 0;
  };
  return guarded(read, -1);
}

PyObject* plan_new(PyTypeObject* type, PyObject*, PyObject*) {
  PyObject* self = type->tp_alloc(type, 0);
  if (!self) return nullptr;
  new (&as_plan(self)->derivatives) std::vector<Derivative>;
  as_plan(self)->vectorcall = plan_call;
  // Before Python 3.12, a subclass does not inherit the quick way to be called.
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  return self;
}

void plan_dealloc(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  as_plan(self)->derivatives.~vector();
  Py_XDECREF(as_plan(self)->description);
  type->tp_free(self);
  Py_DECREF(type);
}

int call_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(as_call(self)->saved);
  return traverse_node(self, visit, arg);
}

int call_clear(PyObject* self) {
  Py_CLEAR(as_call(self)->saved);
  return clear_node(self);
}

void call_dealloc(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Py_CLEAR(as_call(self)->saved);
  Py_XDECREF(object(as_call(self)->plan));
  deallocate_node(self);
}

int saved_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_saved(self)->value);
  return 0;
}

int saved_clear(PyObject* self) {
  Py_CLEAR(as_saved(self)->value);
  return 0;
}

void saved_dealloc(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (as_saved(self)->weak_references) PyObject_ClearWeakRefs(self);
  saved_clear(self);
  type->tp_free(self);
  Py_DECREF(type);
}

// Whether a derivative made `part`, so that nothing else refers to it.
bool is_new(PyObject* part, PyObject* g) {
  const Array *made = if_array(part), *given = if_array(g);
  return made && given && root_of(made) != root_of(given) && !made->readonly;
}

Ref set_tape_parts(PyObject* muted, PyObject* call, PyObject* saved, PyObject* node_of_view,
                   PyObject* save, PyObject* restore) {
  const auto as_type = [](PyObject* x) { return reinterpret_cast<PyTypeObject*>(Py_NewRef(x)); };
  python = {Py_NewRef(muted),        as_type(call),   as_type(saved),
            Py_NewRef(node_of_view), Py_NewRef(save), Py_NewRef(restore)};
  return none();
}

// A dict of all that the derivatives of a plan use, for a call with these arguments and result.
Ref values_for(PyObject* plan, PyObject* operands, PyObject* options, PyObject* y) {
  Ref values = Ref::steal(PyDict_New());
  for (const Derivative& derivative : as_plan(plan)->derivatives) {
    for (const Use& use : derivative.uses) {
      const Ref value =
          pick(use, tuple_items(operands), tuple_items(options), y, as_plan(plan)->has_notes);
      check(PyDict_SetItem(values, use.name, value));
    }
  }
  return values;
}

Ref node_on(PyObject* tape, PyObject* x) { return node_of(to_layer(tape), x); }
Ref save_on(PyObject* tape, LazyArray x) { return save_array(to_layer(tape), x); }

}  // namespace

void propagate_call(Node* node, PyObject* g, PyObject* live, Flow* flow) {
  static PyObject *const prepare = interned("prepare"), *const freed = interned("refuse_freed"),
                         *const wanted_name = interned("wanted"), *const y_name = interned("y"),
                         *const masked = interned("send_masked");
  Call* call = as_call(object(node));
  if (!call->saved) return void(call_method(object(node), freed));
  const Ref saved = Ref::borrow(call->saved), held_parents = Ref::borrow(node->parents);
  const Args parents = items_of(held_parents);
  const Ref values = Ref::steal(PyDict_New());
  bool holds_arrays = false;
  PyObject *name, *value;
  for (Py_ssize_t position = 0; PyDict_Next(saved, &position, &name, &value);) {
    holds_arrays |= Py_IS_TYPE(value, python.saved) || name == y_name;
    check(PyDict_SetItem(values, name, restore(value)));
  }

  Ref prepared;
  PyObject* masks = Py_None;
  if (live != Py_None || call->plan->selects || flow->differentiable || is_half(node->dtype) ||
      (parents[0] != Py_None && is_half(to_node(parents[0])->dtype))) {
    prepared = call_method(object(node), prepare, g, live, values.get(), object(flow));
    g = tuple_items(prepared, 2)[0], masks = items_of(prepared)[1];
  }

  for (const Derivative& derivative : call->plan->derivatives) {
    SmallVector<Node*, 4> wanted;
    for (int k : derivative.places) wanted.push_back(if_wanted(flow, parents[k]));
    if (std::ranges::count(wanted, nullptr) == wanted.size()) continue;
    const bool is_joint = wanted.size() > 1;
    Ref flags;
    if (is_joint) {
      flags = Ref::steal(PyTuple_New(wanted.size()));
      for (int i = 0; i < wanted.size(); ++i) {
        PyTuple_SET_ITEM(flags.get(), i, to_python(wanted[i] != nullptr).release());
      }
    }
    Bound arguments{g};
    for (PyObject* argument : derivative.arguments) {
      PyObject* found = argument == wanted_name ? flags.get() : PyDict_GetItem(values, argument);
      arguments.push_back(found ? found : Py_None);
    }
    Ref found = xt::call(derivative.function, Args(arguments.begin(), arguments.size()));
    if (is_joint) found = Ref::steal(PySequence_Tuple(found));
    for (int i = 0; i < wanted.size(); ++i) {
      PyObject* part = is_joint ? tuple_items(found, wanted.size())[i] : found.get();
      if (!wanted[i] || part == Py_None) continue;
      if (masks == Py_None) {
        send(flow, wanted[i], part, is_new(part, g), Py_None);
      } else {
        call_method(object(node), masked, to_python(int64_t{derivative.places[i]}).get(), part,
                    to_python(is_new(part, g)).get(), masks, object(flow));
      }
    }
  }
  if (!flow->retain && holds_arrays) {
    Py_CLEAR(call->saved);
    Py_SETREF(node->parents, Ref::steal(PyTuple_New(0)).release());
  }
}

}  // namespace xt::autograd

namespace xt {

void bind_calls(PyObject* module) {
  using namespace autograd;
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
  static PyMemberDef plan_members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Plan, vectorcall), READONLY}, {}};
  PyType_Slot plan_slots[] = {
      type_slot(Py_tp_new, plan_new),         type_slot(Py_tp_init, plan_init),
      type_slot(Py_tp_dealloc, plan_dealloc), type_slot(Py_tp_call, PyVectorcall_Call),
      type_slot(Py_tp_members, plan_members), {}};
  add_type(module, {"xtensor._native.CallPlan", sizeof(Plan), 0,
                    kFlags | Py_TPFLAGS_HAVE_VECTORCALL, plan_slots});

  static PyMemberDef call_members[] = {{"plan", T_OBJECT_EX, offsetof(Call, plan), READONLY},
                                       {"saved", T_OBJECT_EX, offsetof(Call, saved), READONLY},
                                       {}};
  PyType_Slot call_slots[] = {
      type_slot(Py_tp_base, node_type),         type_slot(Py_tp_dealloc, call_dealloc),
      type_slot(Py_tp_traverse, call_traverse), type_slot(Py_tp_clear, call_clear),
      type_slot(Py_tp_members, call_members),   {}};
  call_type = add_type(
      module, {"xtensor._native.Call", sizeof(Call), 0, kFlags | Py_TPFLAGS_HAVE_GC, call_slots});

  static PyMemberDef saved_members[] = {
      {"value", T_OBJECT_EX, offsetof(Saved, value)},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Saved, weak_references), READONLY},
      {}};
  PyType_Slot saved_slots[] = {type_slot(Py_tp_dealloc, saved_dealloc),
                               type_slot(Py_tp_traverse, saved_traverse),
                               type_slot(Py_tp_clear, saved_clear),
                               type_slot(Py_tp_members, saved_members),
                               {}};
  add_type(module,
           {"xtensor._native.Saved", sizeof(Saved), 0, kFlags | Py_TPFLAGS_HAVE_GC, saved_slots});
  define_function<set_tape_parts>(module, "set_tape_parts");
  define_function<values_for>(module, "values_for");
  define_function<node_on>(module, "node_on");
  define_function<save_on>(module, "save_on");
}

}  // namespace xt
