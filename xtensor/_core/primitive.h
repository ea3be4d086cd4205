// Primitives: the declared operations that all else is made of.
//
// A call passes operands by position and options by name. Within the core its arguments are one
// list: the operands, and then every option in the order of the declaration.
#pragma once

#include <vector>

#include "_core/fuse/pending.h"
#include "_core/values.h"

namespace xt {

// What a transform needs to know to treat many primitives by one rule. `_core/primitive.py`
// describes each.
#define XT_FAMILIES(F) \
  F(creation)          \
  F(map)               \
  F(reduce)            \
  F(scan)              \
  F(view) F(move) F(search) F(write) F(product) F(library) F(fused) F(draw) F(read) F(exchange)

enum class Family : uint8_t {
#define XT_FAMILY(name) name,
  XT_FAMILIES(XT_FAMILY)
#undef XT_FAMILY
};

// How the operands of a call match the declared ones.
enum class Arity : uint8_t {
  fixed,
  variadic,  // the last stands for any number of them
  grouped,   // all of them together may be repeated
};

constexpr int kMaxOptions = 12;

struct Primitive {
  using Run = Ref (*)(Primitive*, Args);

  PyObject ob_base;
  vectorcallfunc vectorcall;
  Run run;  // the implementation, below all layers
  PyObject* name;
  Family family;
  DTypeSet dtypes;     // that the first operand may have
  PyObject* operands;  // a tuple of names
  Arity arity;
  PyObject* options;                // a tuple of names
  PyObject* defaults[kMaxOptions];  // null for an option that must be given
  PyObject* writes;                 // a tuple of the operands that it changes
  int row;                          // the Op or Reduction, where several primitives share `run`
  PyObject* function;               // the implementation, if that is Python

  size_t option_count() const { return PyTuple_GET_SIZE(options); }
};

struct Option {
  Option(const char* name, PyObject* fallback = nullptr) : name(name), fallback(fallback) {}
  const char* name;
  PyObject* fallback;
};

struct Declaration {
  std::string name;
  Family family;
  // A "*" before the last makes it variadic, and a last "..." makes them a group.
  std::vector<const char*> operands;
  std::vector<Option> options;
  DTypeSet dtypes = kAnyDType;
  std::vector<const char*> writes;
};

// Adds a primitive to the registry, and under its name to `module`.
Primitive* declare(PyObject* module, const Declaration& declaration, Primitive::Run run,
                   int row = 0);

// One that the core has declared.
Primitive* primitive_named(const char* name);

// Null if `value` is not a primitive.
Primitive* if_primitive(PyObject* value);

// The arguments of a call from Python, in the order of the declaration and with defaults filled in.
// A variadic operand may come as one tuple, since `f(*items, option=...)` costs Python a dict.
using Bound = SmallVector<PyObject*, 12>;
Args bind(const Primitive* primitive, Args operands, PyObject* keywords, Bound& room);

// The way of every call: through the layers that it concerns, and then to `run`.
Ref invoke(Primitive* primitive, Args args);

template <class... Objects>
Ref invoke_with(Primitive* primitive, Objects... objects) {
  PyObject* const args[] = {objects...};
  return invoke(primitive, args);
}

// Runs `body`, and puts the primitive's name in front of its errors.
template <class Body>
[[gnu::always_inline]] inline auto with_name(Primitive* primitive, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    raise(error, primitive->name);
    throw PythonError();
  }
}

// The first operand as an array, whose dtype the primitive accepts.
inline ArrayRef first_operand(const Primitive* primitive, Args args) {
  ArrayRef x = to_array(args[0]);
  require_dtype(primitive->dtypes, x->tensor.dtype);
  return x;
}

inline ArrayRef first_settled_operand(const Primitive* primitive, Args args) {
  ArrayRef x = first_operand(primitive, args);
  fuse::settle(x);
  return x;
}

// The primitives that the core itself calls.
struct Primitives {
  Primitive* elementwise[kOpCount];
  Primitive *alias, *assign, *element, *export_memory, *gather, *implicit_item, *index, *item,
      *matmul, *permute;
};
extern Primitives primitives;

}  // namespace xt
