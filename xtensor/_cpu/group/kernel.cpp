#include "_cpu/group/kernel.h"

namespace xt::cpu {

CpuGroupKernel::CpuGroupKernel(const Group& given)
    : group(given),
      geometry(group),
      interpreted(interpreted_schedule(group, geometry)),
      grain_(std::max<int64_t>(1024, 4 * kGrain / (3 + group.weight()))) {
  for (int operand : geometry.arrays)
    bytes_per_position_ += itemsize(group.operands[operand].dtype);
}

// A single op gains nothing from being compiled, but tests want the compiler to see each.
void CpuGroupKernel::prepare_compiled(bool always) {
  compiled_ = compiled_schedule(group, geometry, always ? 1 : 2);
  for (const Schedule::Instruction& x : compiled_->instructions) {
    if (x.compiled && !std::ranges::count(loops_, x.compiled.get()))
      loops_.push_back(x.compiled.get());
  }
  is_prepared_.store(true, std::memory_order_release);
}

bool CpuGroupKernel::is_hot(int64_t scope, bool always) {
  if (is_ready_) return false;
  if (!is_prepared_) prepare_compiled(always);
  hot_ = nullptr;
  bool has_all = true;
  for (CompiledLoop* loop : loops_) {
    if (loop->is_hot(scope, always)) hot_ = loop;
    has_all &= loop->function() != nullptr;
  }
  is_ready_.store(has_all, std::memory_order_release);
  return hot_;
}

void CpuGroupKernel::compile() { hot_->compile(); }

void CpuGroupKernel::count_time(int64_t nanoseconds) const {
  if (!is_prepared_.load(std::memory_order_acquire) || is_ready_) return;
  for (CompiledLoop* loop : loops_) loop->count_wait(nanoseconds);
}

}  // namespace xt::cpu
