#include "_core/layer.h"

#include <structmember.h>

#include <tuple>

#include "_core/binding.h"
#include "_core/operand.h"

namespace xt {

int64_t arrays_with_slots = 0, context_layer_count = 0;

namespace {

struct Layer {
  PyObject ob_base;
  int64_t level;
  int64_t number;   // of two layers on one level, the one that was made later is higher
  PyObject* rules;  // a mapping from a primitive to its rule, or to None to let its calls pass
  bool counted;     // in `context_layer_count`
};

PyObject* context_layers;  // a ContextVar of a tuple of the layers that are switched on

Layer* as_layer(PyObject* self) { return reinterpret_cast<Layer*>(self); }

// Calls `visit(layer, value)` for each slot in the tuple of an array, which may be null.
void for_each_slot(PyObject* slots, const auto& visit) {
  const Args items = slots ? items_of(slots) : Args();
  for (size_t i = 0; i < items.size(); i += 2) visit(items[i], items[i + 1]);
}

// Null is above all.
bool is_below(const Layer* layer, const Layer* other) {
  return !other || std::tie(layer->level, layer->number) < std::tie(other->level, other->number);
}

// The tuple, or null if it is empty.
Ref switched_on() {
  if (!context_layer_count) return {};
  PyObject* layers;
  check(PyContextVar_Get(context_layers, nullptr, &layers));
  Ref held = Ref::steal(layers);
  return PyTuple_GET_SIZE(layers) ? std::move(held) : Ref();
}

Ref tuple_of(const SmallVector<PyObject*, 8>& items) {
  Ref tuple = Ref::steal(PyTuple_New(items.size()));
  for (int i = 0; i < items.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i]));
  return tuple;
}

// Runs `body` with only those layers switched on that `keep` accepts.
Ref with_layers(const auto& keep, const auto& body) {
  const Ref on = switched_on();
  if (!on) return body();
  SmallVector<PyObject*, 8> kept;
  for (PyObject* layer : items_of(on)) {
    if (keep(as_layer(layer))) kept.push_back(layer);
  }
  struct Restore {
    Ref token;
    ~Restore() {
      PyObject *type, *value, *traceback;
      PyErr_Fetch(&type, &value, &traceback);
      if (PyContextVar_Reset(context_layers, token) < 0) PyErr_WriteUnraisable(context_layers);
      PyErr_Restore(type, value, traceback);
    }
  } const restore{Ref::steal(PyContextVar_Set(context_layers, tuple_of(kept)))};
  return body();
}

// The highest layer below `ceiling` that a call with these operands concerns, or null.
Layer* next_layer(Args operands, const Layer* ceiling) {
  Layer* best = nullptr;
  const auto consider = [&](PyObject* candidate) {
    Layer* layer = as_layer(candidate);
    if (is_below(layer, ceiling) && (!best || is_below(best, layer))) best = layer;
  };
  for (PyObject* operand : operands) {
    if (const Array* x = if_array(operand)) {
      for_each_slot(root_of(x)->slots, [&](PyObject* layer, PyObject*) { consider(layer); });
    }
  }
  if (const Ref on = switched_on()) std::ranges::for_each(items_of(on), consider);
  return best;
}

bool is_view(PyObject* value) { return if_array(value) && if_array(value)->base; }

// Only a root has slots, so a new array must not be a view of a temporary.
Ref as_roots(Ref result) {
  if (is_view(result)) return new_alias(if_array(result));
  if (!PyTuple_CheckExact(result.get()) || std::ranges::none_of(items_of(result), is_view)) {
    return result;
  }
  Ref tuple = Ref::steal(PyTuple_New(items_of(result).size()));
  for (Py_ssize_t i = 0; PyObject* item : items_of(result)) {
    PyTuple_SET_ITEM(tuple.get(), i++, as_roots(Ref::borrow(item)).release());
  }
  return tuple;
}

Ref dispatch_below(const Layer* ceiling, Primitive* primitive, Args given) {
  const size_t operand_count = given.size() - primitive->option_count();
  const LayeredCall converted(given, operand_count);
  const Args args = converted.args();
  Owned<Layer> layer;
  while (Layer* next = next_layer(args.first(operand_count), layer ? layer.get() : ceiling)) {
    layer = Owned<Layer>::borrow(next);
    const Ref rule = Ref::steal(PyObject_GetItem(layer->rules, object(primitive)));
    if (rule == Py_None) continue;
    Bound all{object(primitive)};
    all.append(args.data(), args.data() + args.size());
    // What a rule calls would otherwise come back to its own layer without end.
    return with_layers(
        [&](const Layer* other) { return is_below(other, layer); },
        [&] { return call(rule, Args(all.begin(), all.size()), primitive->options); });
  }
  Ref result = with_layers([](const Layer*) { return false; },
                           [&] { return primitive->run(primitive, args); });
  const bool wants_roots = (layer || ceiling) && primitive->family != Family::view;
  return wants_roots ? as_roots(std::move(result)) : std::move(result);
}

PyObject* layer_new(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  static const char* names[] = {"level", "rules", nullptr};
  static int64_t made = 0;
  return guarded([&] {
    long long level;
    PyObject* rules;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "LO:Layer", const_cast<char**>(names), &level,
                                     &rules)) {
      throw PythonError();
    }
    auto self = Owned<Layer>::steal(type->tp_alloc(type, 0));
    self->level = level;
    self->number = made++;
    self->rules = Py_NewRef(rules);
    return self;
  });
}

int layer_traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_layer(self)->rules);
  return 0;
}

void layer_dealloc(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  context_layer_count -= as_layer(self)->counted;
  Py_XDECREF(as_layer(self)->rules);
  type->tp_free(self);
  Py_DECREF(type);
}

Array* slot_owner(PyObject* value) {
  if (Array* x = if_array(value)) return x;
  fail(ErrorType::type, "only an array has slots, not ", type_name(value));
}

PyObject* layer_get(PyObject* self, PyObject* array) {
  return guarded([&] {
    PyObject* found = Py_None;
    for_each_slot(slot_owner(array)->slots, [&](PyObject* layer, PyObject* value) {
      if (layer == self) found = value;
    });
    return Ref::borrow(found);
  });
}

PyObject* layer_set(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    if (count != 2) fail(ErrorType::type, "set: takes an array and a value");
    Array* x = slot_owner(args[0]);
    if (x->base) fail(ErrorType::value, "a view follows the slots of its root, and has none");
    // Held, since making a tuple can start the collector, which runs any code.
    const Ref before = x->slots ? Ref::borrow(x->slots) : Ref();
    SmallVector<PyObject*, 8> slots;
    for_each_slot(before, [&](PyObject* layer, PyObject* value) {
      if (layer != self) slots.push_back(layer), slots.push_back(value);
    });
    if (args[1] != Py_None) slots.push_back(self), slots.push_back(args[1]);
    set_slots(x, slots.empty() ? Ref() : tuple_of(slots));
    return none();
  });
}

PyObject* layer_forward(PyObject* self, PyObject* const* args, Py_ssize_t count,
                        PyObject* keywords) {
  return guarded([&] {
    Primitive* primitive = count ? if_primitive(args[0]) : nullptr;
    if (!primitive) fail(ErrorType::type, "forward: the first argument must be a primitive");
    Bound room;
    const Args bound = bind(primitive, Args(args + 1, count - 1), keywords, room);
    return with_name(primitive, [&] { return dispatch_below(as_layer(self), primitive, bound); });
  });
}

// In C, like a Setting, so that Ctrl-C cannot leave a layer switched on.
PyObject* layer_enter(PyObject* self, PyObject*) {
  return guarded([&] {
    if (!std::exchange(as_layer(self)->counted, true)) ++context_layer_count;
    const Ref on = switched_on();
    SmallVector<PyObject*, 8> layers{self};
    if (on) layers.append(items_of(on).data(), items_of(on).data() + items_of(on).size());
    Ref::steal(PyContextVar_Set(context_layers, tuple_of(layers)));
    return Ref::borrow(self);
  });
}

PyObject* layer_exit(PyObject* self, PyObject*) {
  return guarded([&] {
    const Ref on = switched_on();
    const Args before = on ? items_of(on) : Args();
    SmallVector<PyObject*, 8> layers(before.data(), before.data() + before.size());
    const int position = std::ranges::find(before, self) - before.begin();
    if (position == layers.size()) {
      fail(ErrorType::value, "a block must end in the thread or task where it began");
    }
    layers.erase(position);
    Ref::steal(PyContextVar_Set(context_layers, tuple_of(layers)));
    return none();
  });
}

template <class Function>
PyMethodDef method(const char* name, Function* function, int flags) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), flags};
}

}  // namespace

LayeredCall::LayeredCall(Args args, size_t operand_count)
    : args_(args), operand_count_(operand_count) {
  const auto is_ready = [](PyObject* x) { return x == Py_None || if_array(x) || is_number(x); };
  if (std::ranges::all_of(args.first(operand_count), is_ready)) return;
  converted_ = Ref::steal(PyTuple_New(args.size()));
  for (size_t i = 0; i < args.size(); ++i) {
    const bool as_it_is = i >= operand_count || is_ready(args[i]);
    Ref value = as_it_is ? Ref::borrow(args[i]) : Ref(to_array(args[i]));
    PyTuple_SET_ITEM(converted_.get(), i, value.release());
  }
  args_ = items_of(converted_);
}

bool LayeredCall::concerns_a_layer() const {
  return next_layer(args_.first(operand_count_), nullptr);
}

Ref dispatch(Primitive* primitive, Args args) { return dispatch_below(nullptr, primitive, args); }

Ref call_implementation(PyObject* function, Args args, PyObject* keywords) {
  if (!arrays_with_slots) return call(function, args, keywords);
  const size_t operand_count = args.size() - (keywords ? items_of(keywords).size() : 0);
  Bound plain(args.data(), args.data() + args.size());
  std::vector<ArrayRef> aliases;
  for (size_t i = 0; i < operand_count; ++i) {
    Array* x = if_array(args[i]);
    if (x && root_of(x)->slots) plain[i] = object(aliases.emplace_back(new_alias(x)).get());
  }
  return call(function, Args(plain.begin(), plain.size()), keywords);
}

void set_slots(Array* x, PyObject* slots) {
  PyObject* previous = std::exchange(x->slots, Py_XNewRef(slots));
  arrays_with_slots += (slots != nullptr) - (previous != nullptr);
  if (slots && !PyObject_GC_IsTracked(object(x))) PyObject_GC_Track(x);
  Py_XDECREF(previous);
}

void bind_layer_type(PyObject* module) {
  static PyMemberDef members[] = {{"level", T_LONGLONG, offsetof(Layer, level), READONLY},
                                  {"rules", T_OBJECT, offsetof(Layer, rules), READONLY},
                                  {}};
  static PyMethodDef methods[] = {method("get", layer_get, METH_O),
                                  method("set", layer_set, METH_FASTCALL),
                                  method("forward", layer_forward, METH_FASTCALL | METH_KEYWORDS),
                                  method("__enter__", layer_enter, METH_NOARGS),
                                  method("__exit__", layer_exit, METH_VARARGS),
                                  {}};
  PyType_Slot slots[] = {
      type_slot(Py_tp_new, layer_new),           type_slot(Py_tp_dealloc, layer_dealloc),
      type_slot(Py_tp_traverse, layer_traverse), type_slot(Py_tp_members, members),
      type_slot(Py_tp_methods, methods),         {}};
  add_type(module, {"xtensor._native.Layer", sizeof(Layer), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE, slots});
  const Ref nothing = Ref::steal(PyTuple_New(0));
  context_layers = Ref::steal(PyContextVar_New("xtensor.layers", nothing)).release();
}

}  // namespace xt
