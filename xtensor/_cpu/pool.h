// The one thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

namespace xt::cpu {

constexpr int kMaxThreads = 256;

int thread_count();
void set_thread_count(int64_t count);

// Keeps the workers from sleeping a little longer, as tasks are soon to come.
void rouse_workers();

void run_tasks(int64_t count, void (*task)(const void*, int64_t), const void* context);

// Calls `task(i)` for each i in [0, count) and returns when all are done. A thread starts on its
// own consecutive share, so that repeated calls find their data in its cache, and then helps the
// others. While the pool is busy, as in a nested call, the caller runs every task itself. Tasks
// must therefore never wait for each other. The first exception of a task is rethrown.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  if (count == 1) return task(0);
  run_tasks(count, [](const void* f, int64_t i) { (*static_cast<const Task*>(f))(i); }, &task);
}

// Calls `task(begin, end)` on pieces of [0, count) that hold `grain` items, or fewer at the end.
template <class Task>
void parallel_ranges(int64_t count, int64_t grain, const Task& task) {
  if (count <= grain) return task(int64_t{0}, count);
  parallel_for((count + grain - 1) / grain,
               [&](int64_t i) { task(i * grain, std::min(count, (i + 1) * grain)); });
}

}  // namespace xt::cpu
