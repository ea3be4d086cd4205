// Each file of this folder finds its own kernels by name, and gives null for other names.
#pragma once

#include "_cpu/fused.h"

namespace xt::cpu::XT_ISA {

using Finder = FusedKernel(std::string_view name, DType dtype);

Finder find_pointwise, find_softmax, find_norm, find_convolution, find_pooling, find_attention;

}  // namespace xt::cpu::XT_ISA
