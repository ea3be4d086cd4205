// Layers: what stands between the call of a primitive and its implementation.
//
// A layer concerns a call if the root of an operand has a slot for it, or if it is switched on for
// the current context. The highest such layer gets the call, and forwards it to the next.
#pragma once

#include "_core/primitive.h"

namespace xt {

// How many arrays have slots, and how many living layers were ever switched on.
extern int64_t arrays_with_slots, context_layer_count;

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

// Calls Python code that implements a primitive. Layers have seen that as a whole, so the operands
// arrive without slots.
Ref call_implementation(PyObject* function, Args args, PyObject* keywords = nullptr);

// Replaces all the slots of a root. Null stands for none.
void set_slots(Array* x, PyObject* slots);

}  // namespace xt
