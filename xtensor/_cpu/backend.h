// The CPU back end. Each group of kernels has a file of its own.
#pragma once

#include "_core/backend.h"

namespace xt::cpu {

class CpuBackend : public Backend {
 public:
  Block allocate(int64_t nbytes) override;
  void release(const Block& block) noexcept override;
  bool clear(const Block& block) override;
  void upload(char* to, const char* host, int64_t nbytes) override;
  void download(char* host, const char* from, int64_t nbytes) override;
  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override;
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              double divisor) override;
  void scan(Reduction op, const Tensor& out, const Tensor& x) override;
  void argsort(const Tensor& out, const Tensor& x, bool descending) override;
  void top_k(const Tensor& out, const Tensor& x, bool largest) override;
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override;
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override;
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override;
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override;
  void random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) override;
  int64_t count(const Tensor& mask) override;
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override;
  bool has_matmul(DType dtype) override;
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override;
  bool has_sort(const Tensor& x) override;
  void sort(const Tensor& out, const Tensor& x, bool descending) override;
  bool has_fused(const char* name, DType dtype) override;
  void fused(const char* name, const FusedCall& call) override;
  bool fuses() override { return true; }
  std::shared_ptr<GroupKernel> plan_group(const Group& group) override;
  void run_groups(std::span<const GroupCall> calls, size_t& done) override;
  void expect_groups(int64_t size) override;
  bool are_equal(const char* a, const char* b, int64_t nbytes) override;
};

}  // namespace xt::cpu
