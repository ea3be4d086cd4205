// The op table as formulas for the loop compiler, which has no table of its own.
#pragma once

#include <string>

#include "_ops/ops.h"

namespace xt::cpu {

// What an op does to items of its working dtype, as a Python expression in `a`, `b` and `c`:
// `(a if ((b < a) | (a != a)) else b)`. It is empty for an op that is left to its own loop.
const std::string& formula_of(Op op, DType working);

}  // namespace xt::cpu
