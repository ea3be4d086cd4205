#include "_cpu/fused/entries.h"

namespace xt::cpu::XT_ISA {

FusedKernel find_fused(std::string_view name, DType dtype) {
  for (Finder* find :
       {find_pointwise, find_softmax, find_norm, find_convolution, find_pooling, find_attention}) {
    if (const FusedKernel kernel = find(name, dtype)) return kernel;
  }
  return nullptr;
}

}  // namespace xt::cpu::XT_ISA
