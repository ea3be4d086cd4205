#include "_cpu/fused.h"

#include "_core/error.h"
#include "_cpu/backend.h"
#include "_cpu/loops.h"

namespace xt::cpu {

namespace baseline {
FusedKernel find_fused(std::string_view name, DType dtype);
}
namespace avx2 {
FusedKernel find_fused(std::string_view name, DType dtype);
}
namespace avx512 {
FusedKernel find_fused(std::string_view name, DType dtype);
}

// A kernel works in the dtype of its first result.
void CpuBackend::fused(const char* name, const FusedCall& call) {
  const DType dtype = call.written[0]->dtype;
  auto find = baseline::find_fused;
#ifdef XT_X86
  if (loops->isa == std::string_view("avx2")) find = avx2::find_fused;
  if (loops->isa == std::string_view("avx512")) find = avx512::find_fused;
#endif
  const bool typed = dtype == DType::float32 || dtype == DType::float64;
  if (const FusedKernel kernel = typed ? find(name, dtype) : nullptr) return kernel(call);
  fail(ErrorType::type, "there is no kernel '", name, "' for ", dtype);
}

char* dense_data(const Tensor* x, DType dtype, int64_t size) {
  if (!x) return nullptr;
  if (x->dtype == dtype && x->size() == size && x->is_dense()) return x->data;
  fail(ErrorType::value, "expected ", size, " contiguous items of ", dtype, ", not an array of ",
       x->dtype, " with shape ", x->shape);
}

}  // namespace xt::cpu
