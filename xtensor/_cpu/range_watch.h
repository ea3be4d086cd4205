// Tells whether plain loops overflowed or underflowed, by the processor's own flags, which cost
// the loops nothing. Those that did are run again in the slower form of _ops/ranged.h.
#pragma once

#include <atomic>
#include <cfenv>

namespace xt::cpu {

class RangeWatch {
 public:
  explicit RangeWatch(bool on) : on_(on) {}

  // Any thread may call this, as each has flags of its own. The arithmetic of `work` must lie
  // behind a function pointer, or the compiler may move it past the look at them.
  void run(const auto& work) {
    if (on_ && std::fetestexcept(kFlags)) std::feclearexcept(kFlags);
    work();
    if (on_ && std::fetestexcept(kFlags)) left_range_.store(true, std::memory_order_relaxed);
  }
  // For other arithmetic within `work`, whose flags do not count.
  void ignore(const auto& other) const {
    const int before = on_ ? std::fetestexcept(kFlags) : 0;
    other();
    if (const int raised = on_ ? std::fetestexcept(kFlags) & ~before : 0)
      std::feclearexcept(raised);
  }
  bool left_range() const { return left_range_.load(std::memory_order_relaxed); }

 private:
  static constexpr int kFlags = FE_OVERFLOW | FE_UNDERFLOW;
  const bool on_;
  std::atomic<bool> left_range_ = false;
};

}  // namespace xt::cpu
