// What the kernels of the fused ops need from outside fused/, which is built per instruction set.
#pragma once

#include "_core/fused_call.h"

namespace xt::cpu {

// The elements of `x`, or null for none. Throws unless it is dense, and has this dtype and size.
char* dense_data(const Tensor* x, DType dtype, int64_t size);

}  // namespace xt::cpu
