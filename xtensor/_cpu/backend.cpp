#include "_cpu/backend.h"

#include "_cpu/allocator.h"
#include "_cpu/matmul.h"

namespace xt::cpu {

Block CpuBackend::allocate(int64_t nbytes) {
  Block block{.nbytes = nbytes};
  block.data = cpu::allocate(nbytes, &block.zeroed);
  return block;
}

void CpuBackend::release(const Block& block) noexcept { cpu::release(block.data, block.nbytes); }

void CpuBackend::upload(char* to, const char* host, int64_t nbytes) {
  std::memcpy(to, host, nbytes);
}

void CpuBackend::download(char* host, const char* from, int64_t nbytes) {
  std::memcpy(host, from, nbytes);
}

bool CpuBackend::has_matmul(DType dtype) {
#ifdef XT_X86
  if (dtype == DType::float32 || dtype == DType::float64) return true;
#endif
  return !is_floating(dtype);
}

void CpuBackend::matmul(const Tensor& out, const Tensor& a, const Tensor& b) {
  cpu::matmul(out, a, b);
}

}  // namespace xt::cpu
