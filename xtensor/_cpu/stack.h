// Running code that needs more stack than the calling thread has left.
#pragma once

#include <cstdint>

namespace xt::cpu {

// The bytes left on this thread's stack.
uintptr_t stack_room();

// Calls `task(context)` in a new thread with a large stack, waits, and rethrows its exception.
void run_on_new_stack(void (*task)(const void*), const void* context);

template <class Task>
void run_on_new_stack(const Task& task) {
  run_on_new_stack([](const void* f) { (*static_cast<const Task*>(f))(); }, &task);
}

// Inlined, the kernel would take its buffers before the check.
[[gnu::noinline]] void run_here(const auto& kernel) { kernel(); }

// Runs a kernel on this thread if its stack has the room, and else on a new one.
void with_kernel_stack(const auto& kernel) {
  constexpr uintptr_t kKernelStackBytes = 192 << 10;
  if (stack_room() < kKernelStackBytes) return run_on_new_stack(kernel);
  run_here(kernel);
}

}  // namespace xt::cpu
