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

}  // namespace xt::cpu
