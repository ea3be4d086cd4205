// Waiting for the kernels that other threads run without the GIL.
#include <pthread.h>

#include "_core/device.h"

namespace xt {

// A forked child has none of the threads that were counted.
const int KernelScope::fork_handler_ =
    pthread_atfork(nullptr, nullptr, [] { running_ = waiting_ = 0; });

// Meanwhile new kernels keep the GIL, or a busy program would never have a moment without one.
void KernelScope::suspend() {
  for (++waiting_; running_;) {
    const GilRelease release(true);
    usleep(100);
  }
}

void KernelScope::wait_for_all() {
  suspend();
  resume();
}

}  // namespace xt
