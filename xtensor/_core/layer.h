// Layers: what stands between the call of a primitive and its implementation.
//
// A layer concerns a call if the root of an operand has a slot for it, or if it is switched on for
// the current context. The highest such layer gets the call, and forwards it to the next.
#pragma once

#include "_core/primitive.h"

namespace xt {

struct Layer {
  PyObject ob_base;
  int64_t level;
  int64_t number;   // of two layers on one level, the one that was made later is higher
  PyObject* rules;  // a mapping from a primitive to its rule, or to None to let its calls pass
  Slot* slots;      // the first of all that it has set
  bool counted;     // in `context_layer_count`
  bool ends_with_block;
  bool ended;
};

// What one layer keeps on one root.
struct Slot {
  Layer* layer;
  PyObject* value;
  Array* root;
  Slot* lower;         // the root's next slot
  Slot *next, **link;  // its place in the layer's list
};

// How many arrays have slots, and how many layers have been switched on and have not ended.
extern int64_t arrays_with_slots, context_layer_count;

// A tuple of the layers that are switched on, or null if there is none.
Ref switched_on();

// Raises unless `value` is a Layer.
Layer* to_layer(PyObject* value);

// Borrowed, or null if the root has no such slot.
inline PyObject* slot_value(const Array* root, const Layer* layer) {
  for (const Slot* slot = root->slots; slot; slot = slot->lower) {
    if (slot->layer == layer) return slot->value;
  }
  return nullptr;
}
// A null value removes the slot.
void set_slot(Array* root, Layer* layer, PyObject* value);
void clear_slots(Array* root);
void swap_slots(Array* a, Array* b);
// The elements of `x` on a new root, which has only the slots of the layers below `layer`.
ArrayRef seen_below(Array* x, const Layer* layer);

// While a rule runs, the layers above its own see none of its calls. Each thread has a stack of
// these. None hides a layer that was made after it, so a rule may use transforms of its own.
class Ceiling {
 public:
  enum Kind {
    above,        // the layer itself still follows its slots
    from,         // it is hidden too; null stands for all layers
    switched_on,  // all follow their slots again, whatever the lower ceilings say, and no more
  };
  Ceiling(Kind kind, const Layer* layer);
  Ceiling(const Ceiling&) = delete;
  ~Ceiling();

  static bool hides(const Layer* layer, bool has_slot);

 private:
  Kind kind_;
  const Layer* layer_;
  int64_t layers_made_;
  const Ceiling* outer_;
};

// A quick test that spares most calls the search for a layer, also while other arrays have slots.
inline bool may_concern_a_layer(Args operands) {
  if (context_layer_count) return true;
  if (!arrays_with_slots) return false;
  for (PyObject* x : operands) {
    const bool plain = Py_IS_TYPE(x, array_type) ? !root_of(reinterpret_cast<Array*>(x))->slots
                                                 : is_float_or_int(x);
    if (!plain) return true;
  }
  return false;
}

// The arguments of a call, with each operand as an Array, a scalar or None. Only then can its
// layers be told, since a list may hold arrays that have slots.
class LayeredCall {
 public:
  LayeredCall(Args args, size_t operand_count);
  Args args() const { return args_; }
  bool concerns_a_layer() const;

 private:
  Args args_;
  size_t operand_count_;
  Ref converted_;  // a tuple of all the arguments, if any had to be
};

// Gives a call to the highest layer that it concerns, or runs it if there is none.
Ref dispatch(Primitive* primitive, Args args);

// The same for the layers below this one. What a primitive computes comes back as new roots.
Ref forward(Layer* layer, Primitive* primitive, Args args);

// Calls Python code that implements a primitive. Layers have seen that as a whole, so the operands
// arrive without slots.
Ref call_implementation(PyObject* function, Args args, PyObject* keywords = nullptr);

}  // namespace xt
