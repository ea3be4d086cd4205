// The kernels that each file of this folder has, under the names of their fused ops.
#pragma once

#include <span>

#include "_cpu/fused.h"
#include "_cpu/loops.h"

namespace xt::cpu::XT_ISA {

struct NamedKernel {
  std::string_view name;
  FusedKernel kernel;
};
using KernelList = std::span<const NamedKernel>;

// Each takes float32 or float64.
KernelList activation_kernels(DType), attention_kernels(DType), convolution_kernels(DType),
    norm_kernels(DType), pooling_kernels(DType), recurrent_kernels(DType), softmax_kernels(DType),
    step_kernels(DType), attention_by_query_kernels(DType);

template <template <class> class Group>
KernelList kernels_of(DType dtype) {
  return dtype == DType::float32 ? KernelList(Group<float>::kKernels)
                                 : KernelList(Group<double>::kKernels);
}

}  // namespace xt::cpu::XT_ISA
