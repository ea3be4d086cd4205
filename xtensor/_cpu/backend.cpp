#include "_cpu/backend.h"

#include "_cpu/allocator.h"
#include "_cpu/matmul.h"
#include "_cpu/walk.h"

namespace xt::cpu {

Block CpuBackend::allocate(int64_t nbytes) {
  Block block{.nbytes = nbytes};
  block.data = cpu::allocate(nbytes, &block.zeroed, &block.fresh);
  return block;
}

void CpuBackend::release(const Block& block) noexcept { cpu::release(block.data, block.nbytes); }

bool CpuBackend::clear(const Block& block) {
  return clear_if_unused(block.data, block.nbytes, block.fresh);
}

void CpuBackend::upload(char* to, const char* host, int64_t nbytes) {
  std::memcpy(to, host, nbytes);
}

void CpuBackend::download(char* host, const char* from, int64_t nbytes) {
  std::memcpy(host, from, nbytes);
}

void CpuBackend::random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) {
  const int64_t blocks = out.shape[0];
  parallel_ranges(blocks, task_size(blocks, kGrain / 4), [&](int64_t begin, int64_t end) {
    loops->random_bits(out.data + 16 * begin, end - begin, key, stream, first + begin);
  });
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
