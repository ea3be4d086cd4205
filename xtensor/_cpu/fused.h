// The kernels behind `nn`, which share one signature. fused/ is built once per instruction set.
#pragma once

#include <string_view>

#include "_core/layout.h"

namespace xt::cpu {

// No array is empty, and one that is left out is null.
struct FusedCall {
  SmallVector<const Tensor*, 8> written, read;
  Dims integers;
  SmallVector<double, 8> reals;
};

using FusedKernel = void (*)(const FusedCall&);

// Throws unless the instruction set in use has this kernel for this dtype.
FusedKernel fused_kernel(std::string_view name, DType dtype);

// Contiguous and aligned to its items.
bool is_dense(const Tensor& x);

// The elements of `x`, or null for none. Throws unless it is dense, and has this dtype and size.
char* dense_data(const Tensor* x, DType dtype, int64_t size);

}  // namespace xt::cpu
