// The CPU back end as the core sees it. Kernels keep their buffers on the stack, so those of a
// thread that has too little left run in another.
#pragma once

#include "_cpu/backend.h"
#include "_cpu/stack.h"

namespace xt::cpu {

class StackGuardedBackend final : public CpuBackend {
 public:
  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override {
    with_kernel_stack([&] { CpuBackend::map(op, dtype, out, in); });
  }
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              double divisor) override {
    with_kernel_stack([&] { CpuBackend::reduce(op, dtype, out, x, axes, divisor); });
  }
  void scan(Reduction op, const Tensor& out, const Tensor& x) override {
    with_kernel_stack([&] { CpuBackend::scan(op, out, x); });
  }
  void argsort(const Tensor& out, const Tensor& x, bool descending) override {
    with_kernel_stack([&] { CpuBackend::argsort(out, x, descending); });
  }
  void sort(const Tensor& out, const Tensor& x, bool descending) override {
    with_kernel_stack([&] { CpuBackend::sort(out, x, descending); });
  }
  void top_k(const Tensor& out, const Tensor& x, bool largest) override {
    with_kernel_stack([&] { CpuBackend::top_k(out, x, largest); });
  }
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override {
    with_kernel_stack([&] { CpuBackend::search(out, sorted, values, right); });
  }
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override {
    with_kernel_stack([&] { CpuBackend::gather(out, x, indices, trusted); });
  }
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override {
    with_kernel_stack([&] { CpuBackend::scatter(x, indices, values); });
  }
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override {
    with_kernel_stack([&] { CpuBackend::accumulate(op, x, indices, values, trusted); });
  }
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override {
    with_kernel_stack([&] { CpuBackend::compact(out, x, mask); });
  }
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override {
    with_kernel_stack([&] { CpuBackend::matmul(out, a, b); });
  }
  void fused(const char* name, const FusedCall& call) override {
    with_kernel_stack([&] { CpuBackend::fused(name, call); });
  }
  void run_groups(std::span<const GroupCall> calls, size_t& done) override {
    with_kernel_stack([&] { CpuBackend::run_groups(calls, done); });
  }
};

}  // namespace xt::cpu
