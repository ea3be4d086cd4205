// Short ways through the usual small calls. Each gives the result of the general way, or null if
// the call is not for it, and then has changed nothing.
#pragma once

#include "_core/layer.h"

namespace xt {

// Tests switch them off, to compare the two ways.
inline bool shortcuts_are_on = true, twins_are_on = true;

inline bool may_take_shortcuts() { return shortcuts_are_on && !context_layer_count; }

// The result of a short way. If it fails, the general way is left to find the error and to word it.
Ref attempt(const auto& way) {
  if (!may_take_shortcuts()) return {};
  try {
    return way();
  } catch (const Error&) {
  } catch (const PythonError&) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) throw;
    PyErr_Clear();
  }
  return {};
}

// An Array that no layer follows and that has its shape, or null.
inline Array* if_plain(PyObject* value) {
  if (!Py_IS_TYPE(value, array_type)) return nullptr;
  Array* x = reinterpret_cast<Array*>(value);
  return root_of(x)->slots || x->is_unresolved || is_storage_only(x->tensor.dtype) ? nullptr : x;
}

// The same, with elements that the CPU can read at once.
inline Array* if_readable(PyObject* value) {
  Array* x = if_plain(value);
  return x && x->device() == &host && !x->storage->writer ? x : nullptr;
}

// Whether the elements can also be written with no word to anyone.
inline bool is_writable_at_once(const Array* x) {
  return !x->readonly && !x->storage->holders && !x->storage->watchers && !fuse::unresolved_count;
}

// An operator on doubles and 64-bit integers without axes. A unary one has `b == a`.
Ref scalar_operator(Op op, PyObject* a, PyObject* b);

// The arguments of a function that a shortcut knows, in the order of its own.
constexpr int kMostSlots = 5;
using Slots = PyObject* [kMostSlots];
using Shortcut = Ref (*)(Primitive* primitive, const Slots& slots, const Slots& defaults);
// With no name, the one that calls a primitive.
Shortcut find_shortcut(std::string_view name);

inline bool makes_doubles_on_host() {
  return to_device(Py_None) == &host && default_float() == DType::float64;
}

// (generator, low, high, size) and (generator, loc, scale, size).
Ref draw_uniform(Primitive*, const Slots& slots, const Slots&);
Ref draw_normal(Primitive*, const Slots& slots, const Slots&);
// A generator's key and the number of its next draw, which is counted at once for all threads.
Ref next_draw(PyObject* generator);

// NumPy's function, for the calls on few elements that it takes less time for than Python would.
struct Twin {
  enum Trait : unsigned {
    kRounds = 1,       // in its own way, so it is taken for finite double precision and integers
    kWarns = 2,        // of floating-point errors, and such a call is left to the general way
    kCounts = 4,       // the values of its arguments can make its result large
    kViews = 8,        // it reads no element, so arrays may have any size
    kUpdates = 16,     // its first array
    kScatters = 32,    // to a few places of its first array, and only once it has checked them all
    kMultiplies = 64,  // its work can be the product of the sizes of its arrays
  };
  PyObject* function;
  unsigned traits;
  int64_t most = 1024;  // elements in all

  // The argument numbered `out`, and the one of that name, are written to.
  Ref operator()(Args args, PyObject* keywords, int out = -1) const;
};

// NumPy's view of an array that the CPU can read at once. No layer or watcher hears of it.
Ref numpy_view(Array* x, bool writable);

// Of one of xtensor.numpy's ufuncs: NumPy's own, whether that has xtensor's bits for real numbers,
// and its primitive or null.
struct UfuncFacts {
  PyObject* numpy_ufunc;
  bool is_exact;
  Primitive* primitive;
};
UfuncFacts facts_of(PyObject* ufunc);

// Whether this is one of xtensor's functions with a shortcut in front.
bool is_shortcut_function(PyObject* value);

}  // namespace xt
