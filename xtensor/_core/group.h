// A group: elementwise work over one shape that a back end runs as one pass over memory.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "_core/layout.h"
#include "_ops/ops.h"
#include "_ops/reductions.h"

namespace xt {

// About how many additions an op takes the time of.
constexpr int weight_of(Op op) {
  const CategoryInfo& category = info(op).category;
  if (category.costly) return category.traced ? 14 : 24;  // the former is a root
  return category.lift == Lift::to_float64 ? 7 : 1;       // a quotient
}

// At each position, every load sees memory as it was before the group. An operand that is stored
// overlaps no other, though it may be loaded too.
struct Group {
  struct Value {
    enum class Kind : uint8_t { load, cast, op } kind;
    DType dtype;
    int args[kMaxArity];  // a load's operand, or earlier values
    Op op = Op::copy;
    DType working = dtype;  // that an op works in, and which its arguments already have

    int arity() const { return kind == Kind::load ? 0 : info(op).arity; }
  };

  // No value is stored twice, and none that is a load. A cast to the same dtype is a copy.
  struct Store {
    int operand, value;
  };

  // A reduction with the arguments of `Backend::reduce`, which must round as that does. If the
  // group has no values, `x` is in memory. Otherwise it is the last store, and has no memory.
  struct Closing {
    Reduction op;
    DType dtype;
    Tensor out, x;
    Axes axes;
    double divisor;
    // On the CPU alone, so many last stores may be reduced alike, each to a result of its own.
    int count = 1;
  };

  // It has no axis of extent 1. Stored operands have positive strides, the largest first.
  Dims shape;
  // Each has the group's shape, unless it is immediate. Addresses come with the call, where that
  // of a closing's result follows them, and `x` is the last operand.
  std::vector<Tensor> operands;
  std::vector<Value> values;
  std::vector<Store> stores;
  std::optional<Closing> closing;

  // Of all its work at one position.
  int64_t weight() const {
    int64_t sum = closing.has_value();
    for (const Value& value : values) sum += value.arity() ? weight_of(value.op) : 0;
    return sum;
  }
};

// A group as a back end has prepared it. It can run at once, and may be compiled to run faster.
class GroupKernel {
 public:
  virtual ~GroupKernel() = default;

  // Whether compiling would pay by now. `scope` counts the `fuse` blocks that have ended. With
  // `always`, whether there is anything to compile.
  virtual bool is_hot(int64_t /*scope*/, bool /*always*/) { return false; }
  // This may run Python, and so any other code.
  virtual void compile() {}
};

// Whether something has come up in several `fuse` blocks. Such code is likely to go on running.
class Repeats {
 public:
  void note(int64_t scope) { count_ += std::exchange(last_scope_, scope) != scope; }
  bool are_many() const { return count_ >= 3; }

 private:
  int64_t count_ = 0, last_scope_ = -1;
};

struct GroupCall {
  GroupKernel* kernel;
  char* const* addresses;
};

}  // namespace xt
