#include "_cpu/pool.h"

#include <pthread.h>
#include <signal.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace xt::cpu {
namespace {

// Long enough to bridge the Python code between two ops, short enough to leave the core to
// another library's pool.
constexpr auto kSpinTime = std::chrono::microseconds(100);

std::atomic<int> wanted_threads{1};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Polls until `ready` or for kSpinTime, and says which.
template <class Ready>
bool spin_until(const Ready& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
      relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

class Pool {
 public:
  // False if the pool is busy with another job.
  bool try_run(int64_t count, void (*task)(const void*, int64_t), const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const int wanted = static_cast<int>(std::min<int64_t>(wanted_threads, count));
    if (workers_ + 1 < wanted) hire(wanted - 1);
    const int threads = std::min(wanted, workers_ + 1);
    task_ = task;
    context_ = context;
    std::fegetenv(&arithmetic_);
    threads_.store(threads, std::memory_order_relaxed);
    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(count * i / threads, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / threads;
    }
    ++job_;
    wake_sleepers();
    work(0);
    ++job_;
    // Only workers that hold a task are waited for; one that arrives later finds the job closed.
    while (!spin_until([&] { return inside_ == 0; })) std::this_thread::yield();
    std::exception_ptr error;
    std::swap(error, error_);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

  // To the workers, this is a job that came and went.
  void rouse() {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    job_ += 2;
    wake_sleepers();
    busy_.store(false, std::memory_order_release);
  }

 private:
  void wake_sleepers() {
    if (sleepers_ == 0) return;
    std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void hire(int count) {
    // Workers inherit a full mask, which leaves signals to Python's own threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ < count; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give; those that exist do the work.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void work(int self) {
    const int threads = threads_.load(std::memory_order_relaxed);
    try {
      for (int k = 0; k < threads; ++k) {
        Share& share = shares_[(self + k) % threads];
        for (int64_t i; (i = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
          task_(context_, i);
        }
      }
    } catch (...) {
      std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  void serve(int self) {
    uint64_t seen = 0;
    // A job that came and went while this worker woke counts too: more are likely to follow.
    const auto news = [&] { return job_ != seen && self < threads_; };
    for (;;) {
      if (!spin_until(news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, news);
        --sleepers_;
      }
      seen = job_;
      if (seen % 2 == 0) continue;
      ++inside_;
      if (job_ == seen && self < threads_) {
        std::fesetenv(&arithmetic_);
        work(self);
      }
      --inside_;
    }
  }

  alignas(64) std::atomic<uint64_t> job_{0};  // odd while a job is open
  std::atomic<int> threads_{0};
  void (*task_)(const void*, int64_t) = nullptr;
  const void* context_ = nullptr;
  std::fenv_t arithmetic_;  // the caller's, since other libraries switch subnormals off and on
  alignas(64) std::atomic<int> inside_{0};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};
  int workers_ = 0;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Share shares_[kMaxThreads];
};

// Never destroyed, as workers outlive static destructors. A forked child has none of the workers
// and may inherit held locks, so it starts over with a new pool.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() { return wanted_threads; }
void set_thread_count(int64_t count) {
  wanted_threads = std::clamp<int64_t>(count, 1, kMaxThreads);
}

void rouse_workers() {
  if (wanted_threads > 1) pool->rouse();
}

void run_tasks(int64_t count, void (*task)(const void*, int64_t), const void* context) {
  if (count > 1 && wanted_threads > 1 && pool->try_run(count, task, context)) return;
  for (int64_t i = 0; i < count; ++i) task(context, i);
}

}  // namespace xt::cpu
