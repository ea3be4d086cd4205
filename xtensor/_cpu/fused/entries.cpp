#include "_cpu/fused/entries.h"

#include "_cpu/loops/entries.h"

namespace xt::cpu::XT_ISA {

FusedKernel fused_kernel(std::string_view name, DType dtype) {
  if (dtype != DType::float32 && dtype != DType::float64) return nullptr;
  for (auto list :
       {activation_kernels, attention_kernels, convolution_kernels, norm_kernels, pooling_kernels,
        recurrent_kernels, softmax_kernels, step_kernels, attention_by_query_kernels}) {
    for (const NamedKernel& entry : list(dtype)) {
      if (entry.name == name) return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace xt::cpu::XT_ISA
