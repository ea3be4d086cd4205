// The CPU back end as the core sees it. Kernels keep their buffers on the stack, so those of a
// thread that has too little left run in another.
#pragma once

#include "_cpu/backend.h"
#include "_cpu/stack.h"

namespace xt::cpu {

class StackGuardedBackend final : public CpuBackend {
 public:
  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override {
    run([&] { CpuBackend::map(op, dtype, out, in); });
  }
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              double divisor) override {
    run([&] { CpuBackend::reduce(op, dtype, out, x, axes, divisor); });
  }
  void scan(Reduction op, const Tensor& out, const Tensor& x) override {
    run([&] { CpuBackend::scan(op, out, x); });
  }
  void argsort(const Tensor& out, const Tensor& x, bool descending) override {
    run([&] { CpuBackend::argsort(out, x, descending); });
  }
  void top_k(const Tensor& out, const Tensor& x, bool largest) override {
    run([&] { CpuBackend::top_k(out, x, largest); });
  }
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override {
    run([&] { CpuBackend::search(out, sorted, values, right); });
  }
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override {
    run([&] { CpuBackend::gather(out, x, indices, trusted); });
  }
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override {
    run([&] { CpuBackend::scatter(x, indices, values); });
  }
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override {
    run([&] { CpuBackend::accumulate(op, x, indices, values, trusted); });
  }
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override {
    run([&] { CpuBackend::compact(out, x, mask); });
  }
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override {
    run([&] { CpuBackend::matmul(out, a, b); });
  }
  void fused(const char* name, const FusedCall& call) override {
    run([&] { CpuBackend::fused(name, call); });
  }
  void run_groups(std::span<const GroupCall> calls, size_t& done) override {
    run([&] { CpuBackend::run_groups(calls, done); });
  }

 private:
  static constexpr uintptr_t kKernelStackBytes = 192 << 10;

  // Inlined, the kernel would take its buffers before the check.
  template <class Kernel>
  [[gnu::noinline]] static void run_here(const Kernel& kernel) {
    kernel();
  }

  template <class Kernel>
  static void run(const Kernel& kernel) {
    if (stack_room() < kKernelStackBytes) return run_on_new_stack(kernel);
    run_here(kernel);
  }
};

}  // namespace xt::cpu
