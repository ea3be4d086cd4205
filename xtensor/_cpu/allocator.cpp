#include "_cpu/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "_core/error.h"

#ifdef XT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace xt::cpu {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kLargestBlock = int64_t{1} << 56;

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

char* system_allocate(int64_t nbytes) {
  if (nbytes < kHugePage) return static_cast<char*>(std::aligned_alloc(kAlignment, nbytes));
  void* mapped =
      mmap(nullptr, nbytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const int64_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* block = static_cast<char*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(block + nbytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(block, nbytes, MADV_HUGEPAGE);
#endif
  return block;
}

void system_release(char* block, int64_t nbytes) {
  in_use(block, nbytes, nbytes);
  if (nbytes < kHugePage) return std::free(block);
  munmap(block, nbytes);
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

// Free blocks of one size, linked through their first bytes. The newest is reused first, as it
// is the likeliest to be in a processor's cache.
struct FreeList {
  char* head;
  int64_t block_bytes;
  uint64_t last_used;
};

SpinLock lock;
FreeList lists[kClassCount];
int64_t cached = 0;
uint64_t ticks = 0;
const int64_t limit =
    std::min<int64_t>(int64_t{1} << 30, sysconf(_SC_PHYS_PAGES) / 8 * sysconf(_SC_PAGESIZE));

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, [] { lock.unlock(); });

char* pop(FreeList& list) {
  char* block = in_use(list.head, sizeof(char*), list.block_bytes);
  list.head = *reinterpret_cast<char**>(block);
  cached -= list.block_bytes;
  return block;
}

// Returns blocks to the system, the sizes unused for longest first. The lock is held.
void shrink_to(int64_t nbytes) {
  while (cached > nbytes) {
    FreeList* oldest = nullptr;
    for (FreeList& list : lists) {
      if (list.head && (!oldest || list.last_used < oldest->last_used)) oldest = &list;
    }
    while (oldest->head && cached > nbytes) system_release(pop(*oldest), oldest->block_bytes);
  }
}

}  // namespace

char* allocate(int64_t nbytes, bool* zeroed) {
  if (nbytes <= kLargestBlock) {
    const SizeClass size = classify(nbytes);
    if (zeroed) *zeroed = false;
    if (std::lock_guard guard(lock); lists[size.index].head) {
      return in_use(pop(lists[size.index]), nbytes, size.nbytes);
    }
    if (zeroed) *zeroed = size.nbytes >= kHugePage;
    if (char* block = system_allocate(size.nbytes)) return in_use(block, nbytes, size.nbytes);
    empty_cache();
    if (char* block = system_allocate(size.nbytes)) return in_use(block, nbytes, size.nbytes);
  }
  fail(ErrorType::memory, "cannot allocate ", nbytes, " bytes on device cpu");
}

void release(char* block, int64_t nbytes) {
  const SizeClass size = classify(nbytes);
  if (size.nbytes > limit) return system_release(block, size.nbytes);
  std::lock_guard guard(lock);
  shrink_to(limit - size.nbytes);
  FreeList& list = lists[size.index];
  *reinterpret_cast<char**>(in_use(block, sizeof(char*), size.nbytes)) = list.head;
  in_use(block, 0, size.nbytes);
  list = {block, size.nbytes, ++ticks};
  cached += size.nbytes;
}

void empty_cache() {
  std::lock_guard guard(lock);
  shrink_to(0);
}

int64_t cached_bytes() {
  std::lock_guard guard(lock);
  return cached;
}

int64_t cache_limit() { return limit; }

}  // namespace xt::cpu
