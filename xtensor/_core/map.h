// One elementwise op on given operands: resolved first, and then run or put off.
#pragma once

#include "_core/operand.h"

namespace xt {

class Map {
 public:
  // Resolves the call: promotes, broadcasts and checks. It raises all that bad arguments can, and
  // allocates and writes no result. `out` may be null.
  Map(Op op, Args operands, Array* out);

  // What must be done in several maps, and so cannot be `run` as one.
  enum class Detour {
    none,
    mixed_signs,   // a comparison of uint64 with a signed integer, for which no dtype holds both
    rounded_first  // the result must be rounded to its own dtype on the way to that of `out`
  };
  Detour detour() const { return detour_; }

  // Allocates the result, or announces the write to `out`, and calls the back end. Under `fuse`
  // it may join a queue instead.
  ArrayRef run();

  std::span<const Operand> operands() const { return {operands_, count_}; }
  Device* device() const { return device_; }

 private:
  DType promote_and_broadcast();
  ArrayRef defer();

  Op op_;  // it may be a cheaper equivalent of the one that was asked for
  size_t count_;
  Operand operands_[kMaxArity];
  const Tensor* inputs_[kMaxArity] = {};
  Array* out_;
  Dims shape_;
  Device* device_;
  DType dtype_, result_dtype_;  // of the computation, and of a new result
  Detour detour_ = Detour::none;
};

// Checks that a result of this dtype and shape may be written to `out`, by NumPy's rules.
void require_output(const Array* out, DType dtype, const Dims& shape);

// Results follow the operands' order in memory, unless one of full shape is row-major.
const Layout* result_order(std::span<const Operand> operands, const Dims& shape);

}  // namespace xt
