// The kernels behind `nn`, which share one signature. fused/ is built once per instruction set.
#pragma once

#include <string_view>

#include "_core/backend.h"

namespace xt::cpu {

using FusedKernel = void (*)(const FusedCall&);

// The elements of `x`, or null for none. Throws unless it is dense, and has this dtype and size.
char* dense_data(const Tensor* x, DType dtype, int64_t size);

}  // namespace xt::cpu
