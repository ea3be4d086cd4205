#include "_cpu/stack.h"

#include <pthread.h>

#include <exception>

#include "_core/error.h"

namespace xt::cpu {
namespace {

constexpr size_t kNewStackBytes = 16 << 20;

// The lowest address of this thread's stack, or 1 where the system cannot tell.
[[gnu::noinline]] uintptr_t find_stack_end() {
#ifdef __APPLE__
  return reinterpret_cast<uintptr_t>(pthread_get_stackaddr_np(pthread_self())) -
         pthread_get_stacksize_np(pthread_self());
#else
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes)) return 1;
  void* end;
  size_t size;
  pthread_attr_getstack(&attributes, &end, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(end);
#endif
}

struct Job {
  void (*task)(const void*);
  const void* context;
  std::exception_ptr error;
};

void* run(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  try {
    job.task(job.context);
  } catch (...) {
    job.error = std::current_exception();
  }
  return nullptr;
}

}  // namespace

uintptr_t stack_room() {
  static thread_local uintptr_t known_end = 0;
  uintptr_t end = known_end;
  if (!end) known_end = end = find_stack_end();
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - end;
}

void run_on_new_stack(void (*task)(const void*), const void* context) {
  Job job{task, context};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kNewStackBytes);
  pthread_t thread;
  const int failed = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (failed) {
    fail(ErrorType::memory, "this thread's stack is too small, and no other thread can be started");
  }
  pthread_join(thread, nullptr);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace xt::cpu
