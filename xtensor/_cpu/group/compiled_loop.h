// Loops that are compiled at run time, and when it pays to compile one.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "_core/group.h"
#include "_cpu/loops.h"

namespace xt::cpu {

// Gives the address of the code for a description, or null. `_cpu/compiler` has the format.
inline void* (*compile_loop)(const std::string& description);

class CompiledLoop {
 public:
  // A row has no fewer columns than the loop has lanes. Scalars lie kScalarBytes apart.
  using Function = void (*)(const Tile* tiles, const char* scalars, int64_t rows, int64_t columns);
  static constexpr int kScalarBytes = 16;

  // There is one for each description, whatever sizes and scalars it is used with. Under the GIL.
  static std::shared_ptr<CompiledLoop> find(const std::string& description, int ops);
  CompiledLoop(std::string description, int ops)
      : description_(std::move(description)), ops_(ops) {}

  Function function() const { return function_.load(std::memory_order_acquire); }

  // As in a GroupKernel.
  bool is_hot(int64_t scope, bool always);
  void compile();

  // Counts time that would have been shorter with this loop, and any time spent in groups.
  void count_wait(int64_t nanoseconds) {
    waited_.fetch_add(nanoseconds, std::memory_order_relaxed);
  }
  static void count_work(int64_t nanoseconds);

 private:
  const std::string description_;
  const int ops_;
  std::atomic<Function> function_ = nullptr;
  std::atomic<int64_t> waited_ = 0;
  Repeats repeats_;
  bool was_tried_ = false;
};

}  // namespace xt::cpu
