// Drives the pool and the allocator from many threads, for ThreadSanitizer. See .ci/sanitize.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "_core/error.h"
#include "_cpu/allocator.h"
#include "_cpu/pool.h"

namespace {

using namespace xt::cpu;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "races: %s\n", what);
  std::abort();
}

// Plain reads and writes on both sides of a job, so that a missing barrier is a reported race.
void every_task_runs_once(int64_t count) {
  std::vector<int64_t> runs(count, 1);
  parallel_for(count, [&](int64_t i) {
    const Scratch<int64_t> inner(3);
    parallel_for(3, [&](int64_t k) { inner[k] = k; });
    runs[i] += inner[0] + inner[1] + inner[2];
  });
  for (int64_t total : runs) require(total == 4, "a task did not run exactly once");
}

void an_exception_reaches_the_caller(int64_t count) {
  try {
    parallel_for(count, [](int64_t i) {
      if (i % 3 == 0) throw std::range_error("task");
    });
  } catch (const std::range_error&) {
    return;
  }
  require(false, "an exception was lost");
}

void a_block_has_one_user(int64_t nbytes, char mark) {
  bool zeroed;
  char* block = allocate(nbytes, &zeroed);
  require(!zeroed || (block[0] == 0 && block[nbytes - 1] == 0), "a fresh block is not zero");
  const int64_t marked = std::min<int64_t>(nbytes, 256);
  std::memset(block, mark, marked);
  std::this_thread::yield();
  require(std::count(block, block + marked, mark) == marked, "a block was handed out twice");
  release(block, nbytes);
  const MemoryStats stats = memory_stats();
  require(stats.cached <= stats.cache_limit, "the cache is past its limit");
}

void a_request_past_memory_fails() {
  try {
    allocate(int64_t{1} << 60);
  } catch (const xt::Error&) {
    return;
  }
  require(false, "an impossible request was granted");
}

void act(int seed, int rounds) {
  std::mt19937 random(seed);
  for (int round = 0; round < rounds; ++round) {
    every_task_runs_once(1 + random() % 40);
    a_block_has_one_user(1 + random() % (round % 16 ? 2000 : 5 << 20), char(seed));
    switch (random() % 32) {
      case 0:
        set_thread_count(1 + random() % 6);
        break;
      case 1:
        an_exception_reaches_the_caller(2 + random() % 20);
        break;
      case 2:
        empty_cache();
        break;
      case 3:
        a_request_past_memory_fails();
        break;
      // Long enough for the workers to fall asleep.
      case 4:
        std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
  }
}

}  // namespace

int main(int, char** arguments) {
  const int rounds = std::atoi(arguments[1]);
  set_thread_count(4);
  act(1, rounds);
  std::vector<std::thread> callers;
  for (int seed = 2; seed < 8; ++seed) callers.emplace_back(act, seed, rounds);
  for (std::thread& caller : callers) caller.join();
  std::printf("The pool and the allocator ran %d rounds on each of 7 threads.\n", rounds);
}
