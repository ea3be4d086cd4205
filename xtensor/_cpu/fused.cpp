#include "_cpu/fused.h"

#include "_cpu/backend.h"
#include "_cpu/loops.h"

namespace xt::cpu {

bool CpuBackend::has_fused(const char* name, DType dtype) { return loops->fused(name, dtype); }

void CpuBackend::fused(const char* name, const FusedCall& call) {
  if (const FusedKernel kernel = loops->fused(name, call.dtype)) return kernel(call);
  fail(ErrorType::type, "there is no kernel for ", call.dtype);
}

char* dense_data(const Tensor* x, DType dtype, int64_t size) {
  if (!x) return nullptr;
  if (x->dtype == dtype && x->size() == size && x->is_dense()) return x->data;
  fail(ErrorType::value, "expected ", size, " contiguous items of ", dtype, ", not an array of ",
       x->dtype, " with shape ", x->shape);
}

}  // namespace xt::cpu
