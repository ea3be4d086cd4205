// A group on the CPU.
#pragma once

#include "_cpu/group/schedule.h"

namespace xt::cpu {

class CpuGroupKernel final : public GroupKernel {
 public:
  explicit CpuGroupKernel(const Group& group);

  bool is_hot(int64_t scope, bool always) override;
  void compile() override;

  // The compiled one once all its loops are there.
  const Schedule& schedule() const {
    return is_ready_.load(std::memory_order_acquire) ? *compiled_ : interpreted;
  }
  void count_time(int64_t nanoseconds) const;

  // Positions that repay a task of their own.
  int64_t grain() const { return grain_; }

  int64_t bytes_per_position() const { return bytes_per_position_; }

  const Group group;
  const Geometry geometry;
  const Schedule interpreted;

 private:
  void prepare_compiled(bool always);

  // These are set under the GIL, while other threads may be running the kernel.
  std::optional<Schedule> compiled_;
  std::vector<CompiledLoop*> loops_;
  std::atomic<bool> is_prepared_ = false, is_ready_ = false;
  CompiledLoop* hot_ = nullptr;
  int64_t grain_, bytes_per_position_ = 0;
};

}  // namespace xt::cpu
