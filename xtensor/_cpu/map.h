// What groups share with single elementwise ops.
#pragma once

#include "_cpu/loops.h"

namespace xt::cpu {

// The fastest loop for an op other than `copy`, in its working dtype.
MapLoop loop_of(Op op, DType working);

}  // namespace xt::cpu
