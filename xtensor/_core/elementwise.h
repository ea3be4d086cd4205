#pragma once

#include "_core/array.h"

namespace xt {

// Calls the primitive of an op, with its result going to `out` unless that is null.
Ref invoke_op(Op op, Args operands, Array* out = nullptr);

// The same below all layers.
Ref apply_op(Op op, Args operands, Array* out);

}  // namespace xt
