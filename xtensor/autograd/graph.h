// The bookkeeping of the tape, which runs for every op. Python subclasses add all that is rare.
#pragma once

#include <structmember.h>

#include <vector>

#include "_core/binding.h"
#include "_core/layer.h"

namespace xt::autograd {

// One value in the graph.
struct Node {
  PyObject ob_base;
  PyObject* parents;  // a tuple of nodes and Nones
  PyObject* grad;
  Dims shape;
  DType dtype;
  Device* device;
  int64_t number;  // above those of its parents
  bool keeps_grad;
  bool spent;  // whether a backward pass that kept no graph has come through
};

// Holds each node's gradient until its turn.
struct Flow {
  PyObject ob_base;
  PyObject* held;      // a dict of gradients, by node
  PyObject* owned;     // a set of the nodes whose gradients nothing else refers to
  PyObject* live;      // a dict, for the nodes whose gradient is not all live
  PyObject* relevant;  // the only nodes that get a gradient, or None for all
  bool retain, differentiable;
  std::vector<Node*> queue;  // a heap of the keys of `held`
};

extern PyTypeObject *node_type, *call_type;

Node* to_node(PyObject* value);
void initialise(Node* node, const Array* value, PyObject* parents);
int traverse_node(PyObject* self, visitproc visit, void* arg);
int clear_node(PyObject* self);
void deallocate_node(PyObject* self);

// Null for None, and for a node that gets no gradient in this pass.
Node* if_wanted(const Flow* flow, PyObject* parent);
// Adds to a node's gradient. If `g` is `owned`, it may be changed.
void send(Flow* flow, Node* node, PyObject* g, bool owned, PyObject* live);
// The step backward through a recorded call.
void propagate_call(Node* call, PyObject* g, PyObject* live, Flow* flow);

inline PyObject* interned(const char* text) {
  return Ref::steal(PyUnicode_InternFromString(text)).release();
}

template <class... Objects>
Ref call_method(PyObject* self, PyObject* name, Objects... objects) {
  return call_with(Ref::steal(PyObject_GetAttr(self, name)), objects...);
}

}  // namespace xt::autograd
