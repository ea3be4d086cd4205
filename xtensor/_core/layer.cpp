// Slots, and the way of a call through the layers.
#include "_core/layer.h"

#include <structmember.h>

#include <tuple>

#include "_core/binding.h"
#include "_core/fuse/pending.h"
#include "_core/operand.h"

namespace xt {

int64_t arrays_with_slots = 0, context_layer_count = 0;

namespace {

PyTypeObject* layer_type;
PyObject* context_layers;  // a ContextVar of a tuple of the layers that are switched on
int64_t layers_made = 0;
thread_local const Ceiling* innermost_ceiling = nullptr;

Layer* as_layer(PyObject* self) { return reinterpret_cast<Layer*>(self); }

bool is_below(const Layer* layer, const Layer* other) {
  return std::tie(layer->level, layer->number) < std::tie(other->level, other->number);
}

Ref tuple_of(const SmallVector<PyObject*, 8>& items) {
  Ref tuple = Ref::steal(PyTuple_New(items.size()));
  for (int i = 0; i < items.size(); ++i) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i]));
  return tuple;
}

// The highest layer that a call with these operands concerns, or null. It is below `passed`.
Layer* next_layer(Args operands, const Layer* passed) {
  Layer* best = nullptr;
  const auto consider = [&](Layer* layer, bool has_slot) {
    if ((passed && !is_below(layer, passed)) || (best && !is_below(best, layer))) return;
    if (!layer->ended && !Ceiling::hides(layer, has_slot)) best = layer;
  };
  for (PyObject* operand : operands) {
    const Array* x = if_array(operand);
    for (Slot* slot = x ? root_of(x)->slots : nullptr; slot; slot = slot->lower) {
      consider(slot->layer, true);
    }
  }
  if (const Ref on = switched_on()) {
    for (PyObject* layer : items_of(on)) consider(as_layer(layer), false);
  }
  return best;
}

// Only a root has slots, so a new array must be neither a view of a temporary nor an operand.
Ref as_new_root(PyObject* result, Args operands) {
  Array* x = if_array(result);
  if (!x || (!x->base && std::ranges::find(operands, result) == operands.end()))
    return Ref::borrow(result);
  if (!root_of(x)->slots) return new_alias(x);
  return dispatch(primitives.elementwise[static_cast<int>(Op::copy)], Args(&result, 1));
}

Ref as_new_roots(Ref result, const Primitive* primitive, Args args) {
  using enum Family;
  const Family family = primitive->family;
  if (family == view || family == read || family == exchange) return result;
  const Args operands = args.first(args.size() - primitive->option_count());
  if (!PyTuple_CheckExact(result.get())) return as_new_root(result, operands);
  Ref tuple = Ref::steal(PyTuple_New(items_of(result).size()));
  for (Py_ssize_t i = 0; PyObject* item : items_of(result)) {
    PyTuple_SET_ITEM(tuple.get(), i++, as_new_root(item, operands).release());
  }
  return tuple;
}

int layer_init(PyObject* self, PyObject* args, PyObject*) {
  long long level;
  PyObject* rules;
  int ends_with_block = false;
  if (!PyArg_ParseTuple(args, "LO|p:Layer", &level, &rules, &ends_with_block)) return -1;
  as_layer(self)->ends_with_block = ends_with_block;
  if (!as_layer(self)->rules) as_layer(self)->level = level;  // slots are sorted by it
  Py_XSETREF(as_layer(self)->rules, Py_NewRef(rules));
  return 0;
}

PyObject* layer_new(PyTypeObject* type, PyObject*, PyObject*) {
  PyObject* self = type->tp_alloc(type, 0);
  if (self) as_layer(self)->number = layers_made++;
  return self;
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
    PyObject* found = slot_value(slot_owner(array), as_layer(self));
    return Ref::borrow(found ? found : Py_None);
  });
}

PyObject* layer_find(PyObject* self, PyObject* value) {
  const Array* x = if_array(value);
  PyObject* found = x ? slot_value(root_of(x), as_layer(self)) : nullptr;
  return Py_NewRef(found ? found : Py_None);
}

PyObject* layer_set(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    if (count != 2) fail(ErrorType::type, "set: takes an array and a value");
    Array* x = slot_owner(args[0]);
    if (x->base) fail(ErrorType::value, "a view follows the slots of its root, and has none");
    set_slot(x, as_layer(self), args[1] == Py_None ? nullptr : args[1]);
    return none();
  });
}

PyObject* layer_below(PyObject* self, PyObject* value) {
  return guarded([&] {
    Array* x = if_array(value);
    if (!x || !root_of(x)->slots) return Ref::borrow(value);
    ArrayRef result = seen_below(x, as_layer(self));
    join_aliases(root_of(result), root_of(x));
    return Ref(std::move(result));
  });
}

PyObject* layer_values(PyObject* self, PyObject*) {
  return guarded([&] {
    Ref values = Ref::steal(PyList_New(0));
    for (const Slot* slot = as_layer(self)->slots; slot; slot = slot->next) {
      check(PyList_Append(values, slot->value));
    }
    return values;
  });
}

PyObject* layer_forward(PyObject* self, PyObject* const* args, Py_ssize_t count,
                        PyObject* keywords) {
  return guarded([&] {
    Primitive* primitive = count ? if_primitive(args[0]) : nullptr;
    if (!primitive) fail(ErrorType::type, "forward: the first argument must be a primitive");
    Bound room;
    const Args bound = bind(primitive, Args(args + 1, count - 1), keywords, room);
    return forward(as_layer(self), primitive, bound);
  });
}

PyObject* layer_end(PyObject* self, PyObject*) {
  Layer* layer = as_layer(self);
  layer->ended = true;
  context_layer_count -= std::exchange(layer->counted, false);
  while (layer->slots) set_slot(layer->slots->root, layer, nullptr);
  Py_RETURN_NONE;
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
    return as_layer(self)->ends_with_block ? Ref::steal(layer_end(self, nullptr)) : none();
  });
}

// Pairs of a layer and its value, from the highest, without those that a ceiling hides.
Ref slots_of(PyObject* value) {
  const Array* x = if_array(value);
  std::vector<Ref> held;  // before any object is made, which can run any code
  for (const Slot* slot = x ? root_of(x)->slots : nullptr; slot; slot = slot->lower) {
    if (Ceiling::hides(slot->layer, true)) continue;
    held.push_back(Ref::borrow(object(slot->layer)));
    held.push_back(Ref::borrow(slot->value));
  }
  Ref pairs = Ref::steal(PyTuple_New(held.size() / 2));
  for (size_t i = 0; i < held.size(); i += 2) {
    PyTuple_SET_ITEM(pairs.get(), i / 2, make_tuple(held[i].get(), held[i + 1].get()).release());
  }
  return pairs;
}

Ref is_highest(PyObject* layer, LazyArray x) {
  return to_python(root_of(x)->slots && object(root_of(x)->slots->layer) == layer);
}

Ref is_any_layer_on() { return to_python(switched_on() != nullptr); }
Ref next_layer_number() { return to_python(layers_made); }

}  // namespace

Ref switched_on() {
  if (!context_layer_count) return {};
  PyObject* layers;
  check(PyContextVar_Get(context_layers, nullptr, &layers));
  Ref held = Ref::steal(layers);
  return PyTuple_GET_SIZE(layers) ? std::move(held) : Ref();
}

Layer* to_layer(PyObject* value) {
  if (PyObject_TypeCheck(value, layer_type)) return as_layer(value);
  fail(ErrorType::type, "expected a layer, not ", type_name(value));
}

void set_slot(Array* root, Layer* layer, PyObject* value) {
  Slot** place = &root->slots;
  while (*place && is_below(layer, (*place)->layer)) place = &(*place)->lower;
  Slot* slot = *place && (*place)->layer == layer ? *place : nullptr;
  if (slot && value) {
    Py_SETREF(slot->value, Py_NewRef(value));
  } else if (slot) {
    *place = slot->lower;
    if ((*slot->link = slot->next)) slot->next->link = slot->link;
    arrays_with_slots -= !root->slots;
    value = slot->value;
    PyMem_Free(slot);
    // Last, as this can run any code.
    Py_DECREF(value);
    Py_DECREF(object(layer));
  } else if (value && !layer->ended) {
    if (!(slot = PyMem_New(Slot, 1))) throw std::bad_alloc();
    Py_INCREF(object(layer));
    arrays_with_slots += !root->slots;
    *slot = {layer, Py_NewRef(value), root, *place, layer->slots, &layer->slots};
    if (slot->next) slot->next->link = &slot->next;
    *place = layer->slots = slot;
    if (!PyObject_GC_IsTracked(object(root))) PyObject_GC_Track(root);
  }
}

void clear_slots(Array* root) {
  while (root->slots) set_slot(root, root->slots->layer, nullptr);
}

void swap_slots(Array* a, Array* b) {
  std::swap(a->slots, b->slots);
  for (Array* root : {a, b}) {
    for (Slot* slot = root->slots; slot; slot = slot->lower) slot->root = root;
    if (root->slots && !PyObject_GC_IsTracked(object(root))) PyObject_GC_Track(root);
  }
}

ArrayRef seen_below(Array* x, const Layer* layer) {
  Array* root = root_of(x);
  const auto first_lower = [&] {
    const Slot* slot = root->slots;
    while (slot && !is_below(slot->layer, layer)) slot = slot->lower;
    return slot;
  };
  if (!first_lower() || root->storage != x->storage) return new_alias(x);
  ArrayRef alias = new_alias(root);
  for (const Slot* slot = first_lower(); slot; slot = slot->lower) {
    set_slot(alias, slot->layer, slot->value);
  }
  if (root == x) return alias;
  ArrayRef view = new_view(alias, x->tensor);
  view->readonly = x->readonly;
  view->scalar = x->scalar;
  return view;
}

Ceiling::Ceiling(Kind kind, const Layer* layer)
    : kind_(kind),
      layer_(layer),
      layers_made_(layers_made),
      outer_(std::exchange(innermost_ceiling, this)) {}

Ceiling::~Ceiling() { innermost_ceiling = outer_; }

bool Ceiling::hides(const Layer* layer, bool has_slot) {
  for (const Ceiling* each = innermost_ceiling; each; each = each->outer_) {
    if (layer->number >= each->layers_made_) return false;
    if (each->kind_ == switched_on) return !has_slot;
    const bool is_own = layer == each->layer_ && each->kind_ == above && has_slot;
    if (!each->layer_ || !(is_own || is_below(layer, each->layer_))) return true;
  }
  return false;
}

LayeredCall::LayeredCall(Args args, size_t operand_count)
    : args_(args), operand_count_(operand_count) {
  const auto is_ready = [](PyObject* x) { return x == Py_None || if_array(x) || is_number(x); };
  // Such as a shape. Taken apart below its layers, its items would lose them.
  const auto has_followed_items = [](PyObject* option) {
    const Array* x = if_array(option);
    return x && x->tensor.ndim() && root_of(x)->slots;
  };
  if (std::ranges::all_of(args.first(operand_count), is_ready) &&
      std::ranges::none_of(args.subspan(operand_count), has_followed_items)) {
    return;
  }
  converted_ = Ref::steal(PyTuple_New(args.size()));
  for (size_t i = 0; i < args.size(); ++i) {
    Ref value = Ref::borrow(args[i]);
    if (i < operand_count && !is_ready(value)) value = to_array(value);
    if (i >= operand_count && has_followed_items(value))
      value = Ref::steal(PySequence_Tuple(value));
    PyTuple_SET_ITEM(converted_.get(), i, value.release());
  }
  args_ = items_of(converted_);
}

bool LayeredCall::concerns_a_layer() const {
  return next_layer(args_.first(operand_count_), nullptr);
}

Ref dispatch(Primitive* primitive, Args given) {
  const size_t operand_count = given.size() - primitive->option_count();
  const LayeredCall converted(given, operand_count);
  const Args args = converted.args();
  Owned<Layer> layer;
  while (Layer* next = next_layer(args.first(operand_count), layer)) {
    layer = Owned<Layer>::borrow(next);
    if (!layer->rules) fail(ErrorType::type, "a layer has no rules");
    const Ref rule = Ref::steal(PyObject_GetItem(Ref::borrow(layer->rules), object(primitive)));
    if (rule == Py_None) continue;
    if (fuse::unresolved_count) {  // a rule may note the shapes of its operands and results
      for (PyObject* operand : args.first(operand_count)) {
        if (Array* x = if_array(operand)) fuse::resolve(x);
      }
    }
    Bound all{object(layer.get()), object(primitive)};
    all.append(args.data(), args.data() + args.size());
    const Ceiling ceiling(Ceiling::above, layer);
    return call(rule, Args(all.begin(), all.size()), primitive->options);
  }
  if (!context_layer_count) return primitive->run(primitive, args);
  const Ceiling ceiling(Ceiling::from, nullptr);
  return primitive->run(primitive, args);
}

Ref forward(Layer* layer, Primitive* primitive, Args args) {
  const Ceiling ceiling(Ceiling::from, layer);
  return with_name(primitive,
                   [&] { return as_new_roots(dispatch(primitive, args), primitive, args); });
}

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

void bind_layer_type(PyObject* module) {
  static PyMemberDef members[] = {{"level", T_LONGLONG, offsetof(Layer, level), READONLY},
                                  {"number", T_LONGLONG, offsetof(Layer, number), READONLY},
                                  {"rules", T_OBJECT_EX, offsetof(Layer, rules)},
                                  {}};
  static PyMethodDef methods[] = {method("get", layer_get, METH_O),
                                  method("find", layer_find, METH_O),
                                  method("set", layer_set, METH_FASTCALL),
                                  method("below", layer_below, METH_O),
                                  method("values", layer_values, METH_NOARGS),
                                  method("forward", layer_forward, METH_FASTCALL | METH_KEYWORDS),
                                  method("end", layer_end, METH_NOARGS),
                                  method("__enter__", layer_enter, METH_NOARGS),
                                  method("__exit__", layer_exit, METH_VARARGS),
                                  {}};
  PyType_Slot slots[] = {type_slot(Py_tp_new, layer_new),
                         type_slot(Py_tp_init, layer_init),
                         type_slot(Py_tp_dealloc, layer_dealloc),
                         type_slot(Py_tp_traverse, layer_traverse),
                         type_slot(Py_tp_members, members),
                         type_slot(Py_tp_methods, methods),
                         {}};
  layer_type =
      add_type(module, {"xtensor._native.Layer", sizeof(Layer), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE, slots});
  const Ref nothing = Ref::steal(PyTuple_New(0));
  context_layers = Ref::steal(PyContextVar_New("xtensor.layers", nothing)).release();
  define_function<slots_of>(module, "slots_of");
  define_function<is_highest>(module, "is_highest");
  define_function<is_any_layer_on>(module, "is_any_layer_on");
  define_function<next_layer_number>(module, "next_layer_number");
}

}  // namespace xt
