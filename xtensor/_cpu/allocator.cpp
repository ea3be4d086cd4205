#include "_cpu/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "_core/error.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef XT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace xt::cpu {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kLargestBlock = int64_t{1} << 56;

// What the cache may hold however little is in use, and what it may when memory is short.
constexpr int64_t kBaseAllowance = 32 << 20, kLeastAllowance = 1 << 20;
// Left for other libraries, since OpenBLAS ends the process if it cannot map its buffers.
constexpr int64_t kReserve = 128 << 20;
// Time is counted in bytes allocated, and a call takes about as long as writing this many.
constexpr int64_t kCallBytes = 4096;
// In multiples of the most that was lately in use: what loops may keep, and how long "lately" is.
constexpr int64_t kLoopShare = 3, kHorizon = 32;

// Sizes round up to a multiple of 64 bytes, and from 1 KiB on to eight steps per doubling.
struct SizeClass {
  int index;
  int64_t nbytes;
};
constexpr int kClassCount = 16 + 8 * 47;

SizeClass classify(int64_t nbytes) {
  const uint64_t last = nbytes ? nbytes - 1 : 0;
  const int shift = std::max<int>(std::bit_width(last), 10) - 4;
  const int64_t steps = last >> shift;
  return {static_cast<int>(8 * (shift - 6) + steps), (steps + 1) << shift};
}

// Tells AddressSanitizer, which cannot see into the cache, how much of a block may be touched.
// Large blocks are left alone, as the marks would take an eighth of their size again.
char* in_use(char* block, [[maybe_unused]] int64_t nbytes, [[maybe_unused]] int64_t capacity) {
#ifdef XT_ADDRESS_SANITIZER
  if (capacity > 32 * kHugePage) return block;
  ASAN_UNPOISON_MEMORY_REGION(block, nbytes);
  ASAN_POISON_MEMORY_REGION(block + nbytes, capacity - nbytes);
#endif
  return block;
}

// The bytes of small blocks, which come from `malloc`, and their most since its heap was trimmed.
std::atomic<int64_t> heap_bytes, most_heap_bytes;

// glibc keeps what is freed below the last block in use, as the weights of a deleted model are.
void count_in_heap(int64_t change) {
  const int64_t now = heap_bytes += change, most = most_heap_bytes;
  if (now <= most && most - now < kBaseAllowance) return;
  most_heap_bytes = now;
#ifdef __GLIBC__
  if (now < most) malloc_trim(0);
#endif
}

// A large block has a small page in front of it, for the cache's link.
char* system_allocate(int64_t nbytes) {
  if (nbytes < kHugePage) {
    void* block = std::aligned_alloc(kAlignment, nbytes);
    if (block) count_in_heap(nbytes);
    return static_cast<char*>(block);
  }
  const int64_t page = getpagesize(), kept = page + nbytes;
  void* mapped =
      mmap(nullptr, kept + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64_t lead = -(reinterpret_cast<uintptr_t>(mapped) + page) % kHugePage;
  char* start = static_cast<char*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(start + kept, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(start, kept, MADV_HUGEPAGE);
#endif
  return start + page;
}

void system_release(char* block, int64_t nbytes) {
  in_use(block, nbytes, nbytes);
  if (nbytes >= kHugePage) return void(munmap(block - getpagesize(), getpagesize() + nbytes));
  std::free(block);
  count_in_heap(-nbytes);
}

// Where a free block points to the next. Within a large one that was never written to, the link
// would bring in a whole huge page.
char*& link_of(char* block, int64_t nbytes) {
  char** first = reinterpret_cast<char**>(in_use(block, sizeof(char*), nbytes));
  return nbytes < kHugePage ? first[0] : first[-1];
}

// False near a limit on the address space, such as `ulimit -v` sets.
bool system_would_grant(int64_t nbytes) {
  void* mapped = mmap(nullptr, nbytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mapped != MAP_FAILED && munmap(mapped, nbytes) == 0;
}

// Held for a few instructions on every allocation, where a mutex would cost twice as much.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

// Free blocks of one size, linked through themselves. The newest is reused first, as it
// is the likeliest to be in a processor's cache.
struct FreeList {
  char* head;
  int64_t block_bytes;
  int64_t last_used;
  int64_t evicted;  // blocks given back to the system, and not asked for since
};

// It holds as much as is in use, plus kBaseAllowance, plus what loops have earned. A loop shows
// itself by asking again for a size that was lately evicted, which an array that grows never does.
class Cache {
 public:
  // Null if there is no such block.
  char* take(SizeClass size) {
    FreeList& list = lists_[size.index];
    if (!list.head) return nullptr;
    char* block = pop(list);
    count_in_use(size.nbytes);
    return block;
  }

  // For a block that had to come from the system.
  void count_miss(SizeClass size) {
    FreeList& list = lists_[size.index];
    if (now_ - list.last_used > horizon()) list.evicted = 0;
    count_in_use(size.nbytes);
    if (list.evicted) {
      --list.evicted;
      earned_ = std::min(earned_ + size.nbytes, kLoopShare * std::max(peak_, previous_peak_));
    }
    fit();
  }

  // False if the block is too large to keep, and so the caller's to release.
  bool put(char* block, SizeClass size) {
    FreeList& list = lists_[size.index];
    allocated_ -= size.nbytes;
    list.last_used = ++now_;
    const int64_t allowed = allowance();
    const bool kept = size.nbytes <= allowed;
    if (cached_ + size.nbytes > allowed) shrink_to(kept ? allowed - size.nbytes : allowed);
    if (!kept) {
      ++list.evicted;
      return false;
    }
    link_of(block, size.nbytes) = list.head;
    in_use(block, 0, size.nbytes);
    list.head = block;
    list.block_bytes = size.nbytes;
    cached_ += size.nbytes;
    return true;
  }

  void empty() {
    shrink_to(0);
    for (FreeList& list : lists_) list.evicted = 0;
    earned_ = previous_peak_ = highest_peak_ = 0;
    peak_ = allocated_;
    period_end_ = now_ + horizon();
  }

  void set_limit(int64_t nbytes) {
    limit_ = nbytes;
    fit();
  }
  void set_memory_size(int64_t nbytes) { memory_size_ = nbytes; }
  void set_cramped(bool cramped) { cramped_ = cramped; }

  MemoryStats stats() const {
    return {allocated_, cached_, std::max(peak_, highest_peak_), limit_};
  }

 private:
  int64_t horizon() const { return kHorizon * std::max({peak_, previous_peak_, kBaseAllowance}); }

  int64_t allowance() const { return std::min(ceiling_, kBaseAllowance + allocated_ + earned_); }

  // Only a miss makes the process larger, so other calls need not look at how much is spare.
  void fit() {
    const int64_t spare = cramped_ ? 0 : (memory_size_ - allocated_) / 2;
    ceiling_ = std::min(limit_, std::max(spare, kLeastAllowance));
    shrink_to(allowance());
  }

  void count_in_use(int64_t nbytes) {
    allocated_ += nbytes;
    peak_ = std::max(peak_, allocated_);
    now_ += nbytes + kCallBytes;
    if (now_ > period_end_) start_period();
  }

  // What a loop earned lapses once the program has moved on to smaller work.
  [[gnu::noinline]] void start_period() {
    earned_ = std::min(earned_, kLoopShare * peak_);
    highest_peak_ = std::max(highest_peak_, peak_);
    previous_peak_ = peak_;
    peak_ = allocated_;
    period_end_ = now_ + horizon();
  }

  char* pop(FreeList& list) {
    char* block = list.head;
    list.head = link_of(block, list.block_bytes);
    cached_ -= list.block_bytes;
    return block;
  }

  // Returns blocks to the system, the sizes unused for longest first.
  [[gnu::noinline]] void shrink_to(int64_t nbytes) {
    while (cached_ > nbytes) {
      FreeList* oldest = nullptr;
      for (FreeList& list : lists_) {
        if (list.head && (!oldest || list.last_used < oldest->last_used)) oldest = &list;
      }
      for (; oldest->head && cached_ > nbytes; ++oldest->evicted) {
        system_release(pop(*oldest), oldest->block_bytes);
      }
    }
  }

  int64_t allocated_ = 0, cached_ = 0, earned_ = 0, ceiling_ = 0;
  int64_t limit_ = int64_t{1} << 30, memory_size_ = kLargestBlock;
  bool cramped_ = false;
  int64_t now_ = 0, period_end_ = 0;
  // The most allocated in this period, in the one before, and in any before.
  int64_t peak_ = 0, previous_peak_ = 0, highest_peak_ = 0;
  FreeList lists_[kClassCount] = {};
};

SpinLock lock;
constinit Cache cache;

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, [] { lock.unlock(); });

// Null if the system has no such block, even with the cache given back.
char* allocate_fresh(SizeClass size) {
  char* block = system_allocate(size.nbytes);
  if (!block) {
    empty_cache();
    block = system_allocate(size.nbytes);
    if (!block) return nullptr;
  }
  // Only beside the page faults of a large block is the question cheap.
  const bool large = size.nbytes >= kHugePage, cramped = large && !system_would_grant(kReserve);
  std::lock_guard guard(lock);
  if (large) cache.set_cramped(cramped);
  cache.count_miss(size);
  return block;
}

}  // namespace

char* allocate(int64_t nbytes, bool* zeroed, bool* fresh) {
  if (nbytes <= kLargestBlock) {
    const SizeClass size = classify(nbytes);
    if (zeroed) *zeroed = false;
    if (std::lock_guard guard(lock); char* block = cache.take(size)) {
      return in_use(block, nbytes, size.nbytes);
    }
    if (zeroed) *zeroed = size.nbytes >= kHugePage;
    if (fresh) *fresh = true;
    if (char* block = allocate_fresh(size)) return in_use(block, nbytes, size.nbytes);
  }
  fail(ErrorType::memory, "cannot allocate ", nbytes, " bytes on device cpu");
}

void release(char* block, int64_t nbytes) {
  const SizeClass size = classify(nbytes);
  if (std::lock_guard guard(lock); cache.put(block, size)) return;
  system_release(block, size.nbytes);
}

bool clear_if_unused([[maybe_unused]] char* block, [[maybe_unused]] int64_t nbytes,
                     [[maybe_unused]] bool fresh) {
#ifdef __linux__  // elsewhere such pages need not come back as zeros
  constexpr int64_t kPage = 4096, kSamples = 4;
  // Asking the system takes as long as filling a small block, and one from the cache is seldom
  // unused.
  if (nbytes < (fresh ? 8 * kPage : 2 * kHugePage)) return false;
  char* const first = block + -reinterpret_cast<uintptr_t>(block) % kPage;
  char* const end = first + (block + nbytes - first) / kPage * kPage;
  const int64_t step = (end - first) / (2 * kSamples) / kPage * kPage;
  for (int64_t k = 0; k < kSamples; ++k) {
    char* page = first + (2 * k + 1) * step;
    unsigned char is_resident;
    if (mincore(page, kPage, &is_resident) || is_resident & 1) return false;
  }
  std::fill(block, first, 0);
  std::fill(end, block + nbytes, 0);
  return madvise(first, end - first, MADV_DONTNEED) == 0;
#else
  return false;
#endif
}

MemoryStats memory_stats() {
  std::lock_guard guard(lock);
  return cache.stats();
}

void empty_cache() {
  std::lock_guard guard(lock);
  cache.empty();
}

void set_cache_limit(int64_t nbytes) {
  std::lock_guard guard(lock);
  cache.set_limit(nbytes);
}

void set_memory_size(int64_t nbytes) {
  std::lock_guard guard(lock);
  cache.set_memory_size(nbytes);
}

}  // namespace xt::cpu
