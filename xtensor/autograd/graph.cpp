// Nodes, and the loop of a backward pass. `_graph.py` has their subclasses.
#include "autograd/graph.h"

#include "_core/elementwise.h"

namespace xt::autograd {

PyTypeObject* node_type;

namespace {

int64_t nodes_made = 0;

Node* as_node(PyObject* self) { return reinterpret_cast<Node*>(self); }
Flow* as_flow(PyObject* self) { return reinterpret_cast<Flow*>(self); }

PyObject* node_new(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    Ref self = Ref::steal(type->tp_alloc(type, 0));
    new (&as_node(self)->shape) Dims;
    as_node(self)->device = &host;
    as_node(self)->parents = Ref::steal(PyTuple_New(0)).release();
    return self;
  });
}

int node_init(PyObject* self, PyObject* args, PyObject*) {
  const auto from_args = [&] {
    if (items_of(args).empty()) fail(ErrorType::type, "a node needs its value");
    const Ref parents = Ref::steal(PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX));
    initialise(as_node(self), to_array(items_of(args)[0]), parents);
    return 0;
  };
  return guarded(from_args, -1);
}

PyObject* node_forget(PyObject* self, PyObject*) {
  return guarded([&] {
    Py_SETREF(as_node(self)->parents, Ref::steal(PyTuple_New(0)).release());
    return none();
  });
}

template <class Read>
PyGetSetDef attribute(const char* name, Read) {
  return {name, [](PyObject* self, void*) {
            return guarded([&] { return to_python(Read()(as_node(self))); });
          }};
}

bool is_older(const Node* a, const Node* b) { return a->number < b->number; }

// Borrowed, or null.
PyObject* lookup(PyObject* dict, Node* node) { return PyDict_GetItem(dict, object(node)); }

Ref pop(PyObject* dict, Node* node) {
  PyObject* found = PyDict_GET_SIZE(dict) ? lookup(dict, node) : nullptr;
  if (!found) return none();
  Ref value = Ref::borrow(found);
  check(PyDict_DelItem(dict, object(node)));
  return value;
}

void hold(Flow* flow, Node* node, PyObject* g, bool owned) {
  const bool is_new = !lookup(flow->held, node);
  check(PyDict_SetItem(flow->held, object(node), g));
  if (is_new) {
    flow->queue.push_back(node);
    std::ranges::push_heap(flow->queue, is_older);
  }
  if (owned) check(PySet_Add(flow->owned, object(node)));
}

bool fits(const Array* g, const Node* node) {
  return g->tensor.dtype == node->dtype && g->device() == node->device &&
         g->tensor.shape == node->shape;
}

PyObject* flow_new(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    Ref self = Ref::steal(type->tp_alloc(type, 0));
    Flow* flow = as_flow(self);
    new (&flow->queue) std::vector<Node*>;
    flow->relevant = Py_NewRef(Py_None);
    flow->held = Ref::steal(PyDict_New()).release();
    flow->live = Ref::steal(PyDict_New()).release();
    flow->owned = Ref::steal(PySet_New(nullptr)).release();
    return self;
  });
}

int flow_traverse(PyObject* self, visitproc visit, void* arg) {
  const Flow* flow = as_flow(self);
  Py_VISIT(Py_TYPE(self));
  for (PyObject* member : {flow->held, flow->owned, flow->live, flow->relevant}) Py_VISIT(member);
  return 0;
}

void flow_dealloc(PyObject* self) {
  Flow* flow = as_flow(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  for (PyObject* member : {flow->held, flow->owned, flow->live, flow->relevant}) Py_XDECREF(member);
  flow->queue.~vector();
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* flow_wanted(PyObject* self, PyObject* node) {
  return guarded([&] { return if_wanted(as_flow(self), node) ? Ref::borrow(node) : none(); });
}

PyObject* flow_hold(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    if (count != 3) fail(ErrorType::type, "hold: takes a node, its gradient and `owned`");
    hold(as_flow(self), to_node(args[0]), args[1], from_python<bool>(args[2]));
    return none();
  });
}

PyObject* flow_send(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    if (count != 4) fail(ErrorType::type, "send: takes a node, a gradient, `owned` and `live`");
    send(as_flow(self), to_node(args[0]), args[1], from_python<bool>(args[2]), args[3]);
    return none();
  });
}

// Gives `keep(node, g, owned)` the gradient of each of the targets, or if that is None, of each
// node that `keeps_grad`.
PyObject* flow_drain(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  static PyObject* const propagate = interned("propagate");
  return guarded([&] {
    if (count != 2) fail(ErrorType::type, "drain: takes the targets and a function");
    Flow* flow = as_flow(self);
    PyObject *targets = args[0], *keep = args[1];
    while (!flow->queue.empty()) {
      std::ranges::pop_heap(flow->queue, is_older);
      const auto node = Owned<Node>::borrow(flow->queue.back());
      flow->queue.pop_back();
      const Ref g = pop(flow->held, node), live = pop(flow->live, node);
      bool owned = check(PySet_Discard(flow->owned, object(node.get())));
      if (targets == Py_None ? node->keeps_grad
                             : check(PySequence_Contains(targets, object(node.get())))) {
        call_with(keep, object(node.get()), g, to_python(std::exchange(owned, false)));
      }
      if (!flow->retain && !items_of(node->parents).empty()) node->spent = true;
      if (PyObject_TypeCheck(object(node.get()), call_type)) {
        propagate_call(node, g, live, flow);
      } else {
        call_method(object(node.get()), propagate, g.get(), to_python(owned).get(), live.get(),
                    self);
      }
    }
    return none();
  });
}

}  // namespace

Node* to_node(PyObject* value) {
  if (PyObject_TypeCheck(value, node_type)) return as_node(value);
  fail(ErrorType::type, "expected a node, not ", type_name(value));
}

void initialise(Node* node, const Array* value, PyObject* parents) {
  node->shape = value->tensor.shape;
  node->dtype = value->tensor.dtype;
  node->device = value->device();
  node->number = nodes_made++;
  Py_XSETREF(node->parents, Py_NewRef(parents));
}

int traverse_node(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_node(self)->parents);
  Py_VISIT(as_node(self)->grad);
  return 0;
}

// Parents are older than their node, so every cycle leads through something else.
int clear_node(PyObject* self) {
  Py_CLEAR(as_node(self)->grad);
  return 0;
}

void deallocate_node(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear_node(self);
  Py_XDECREF(as_node(self)->parents);  // a tuple frees a long chain without deep recursion
  as_node(self)->shape.~Dims();
  type->tp_free(self);
  Py_DECREF(type);
}

Node* if_wanted(const Flow* flow, PyObject* parent) {
  if (parent == Py_None) return nullptr;
  const bool wanted =
      flow->relevant == Py_None || check(PySequence_Contains(flow->relevant, parent));
  return wanted ? to_node(parent) : nullptr;
}

void send(Flow* flow, Node* node, PyObject* given, bool owned, PyObject* live) {
  static PyObject *const fit = interned("_fit"), *const admit = interned("admit"),
                         *const widen = interned("_widen");
  ArrayRef g = to_array(given);
  Ref fitted;
  if (!fits(g, node)) {
    fitted = call_method(object(flow), fit, object(node), given, live);
    ArrayRef changed = to_array(Ref::steal(PySequence_GetItem(fitted, 0)));
    owned |= root_of(changed) != root_of(g);
    g = std::move(changed);
    live = fitted = Ref::steal(PySequence_GetItem(fitted, 1));
  }
  if (live != Py_None || PyDict_GET_SIZE(flow->live)) {
    call_method(object(flow), admit, object(node), live);
  }
  PyObject* found = lookup(flow->held, node);
  if (!found) return hold(flow, node, object(g.get()), owned);

  ArrayRef earlier = to_array(found);
  bool owns_earlier = check(PySet_Contains(flow->owned, object(node)));
  if (is_half(earlier->tensor.dtype)) {  // many terms would stall a sum in half precision
    earlier = to_array(call_method(object(flow), widen, object(earlier.get())));
    owns_earlier = true;
  }
  // Through layers, a sum in place would be a new sum and a copy.
  const bool is_plain = !root_of(earlier)->slots && !root_of(g)->slots;
  Array* out = !is_plain                            ? nullptr
               : owns_earlier                       ? earlier.get()
               : owned && !is_half(g->tensor.dtype) ? g.get()
                                                    : nullptr;
  PyObject* const terms[] = {object(earlier.get()), object(g.get())};
  hold(flow, node, invoke_op(Op::add, terms, out), true);
}

}  // namespace xt::autograd

namespace xt {

void bind_graph(PyObject* module) {
  using namespace autograd;
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_BASETYPE;
  static PyMemberDef node_members[] = {{"parents", T_OBJECT, offsetof(Node, parents), READONLY},
                                       {"grad", T_OBJECT, offsetof(Node, grad)},
                                       {"number", T_LONGLONG, offsetof(Node, number), READONLY},
                                       {"keeps_grad", T_BOOL, offsetof(Node, keeps_grad)},
                                       {"spent", T_BOOL, offsetof(Node, spent)},
                                       {}};
  static PyGetSetDef node_attributes[] = {
      attribute("shape", [](Node* node) { return node->shape; }),
      attribute("dtype", [](Node* node) { return node->dtype; }),
      attribute("device", [](Node* node) { return node->device->object; }),
      {}};
  static PyMethodDef node_methods[] = {method("forget_parents", node_forget, METH_NOARGS), {}};
  PyType_Slot node_slots[] = {type_slot(Py_tp_new, node_new),
                              type_slot(Py_tp_init, node_init),
                              type_slot(Py_tp_dealloc, deallocate_node),
                              type_slot(Py_tp_traverse, traverse_node),
                              type_slot(Py_tp_clear, clear_node),
                              type_slot(Py_tp_members, node_members),
                              type_slot(Py_tp_getset, node_attributes),
                              type_slot(Py_tp_methods, node_methods),
                              {}};
  node_type = add_type(module, {"xtensor._native.Node", sizeof(Node), 0, kFlags, node_slots});

  static PyMemberDef flow_members[] = {{"held", T_OBJECT, offsetof(Flow, held), READONLY},
                                       {"owned", T_OBJECT, offsetof(Flow, owned), READONLY},
                                       {"live", T_OBJECT, offsetof(Flow, live), READONLY},
                                       {"relevant", T_OBJECT, offsetof(Flow, relevant)},
                                       {"retain", T_BOOL, offsetof(Flow, retain)},
                                       {"differentiable", T_BOOL, offsetof(Flow, differentiable)},
                                       {}};
  static PyMethodDef flow_methods[] = {method("wanted", flow_wanted, METH_O),
                                       method("hold", flow_hold, METH_FASTCALL),
                                       method("send", flow_send, METH_FASTCALL),
                                       method("drain", flow_drain, METH_FASTCALL),
                                       {}};
  PyType_Slot flow_slots[] = {
      type_slot(Py_tp_new, flow_new),           type_slot(Py_tp_dealloc, flow_dealloc),
      type_slot(Py_tp_traverse, flow_traverse), type_slot(Py_tp_members, flow_members),
      type_slot(Py_tp_methods, flow_methods),   {}};
  add_type(module, {"xtensor._native.Flow", sizeof(Flow), 0, kFlags, flow_slots});
}

}  // namespace xt
