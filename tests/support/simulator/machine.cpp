// Runs a kernel's blocks on the host, a fiber for each thread, and checks every access it makes.
//
// Blocks, warps and lanes run in shuffled order, and a warp runs as far ahead as barriers allow, so
// code that relies on an order goes wrong. Kernels are compiled with -fsanitize=thread only so that
// the compiler reports each load and store, to the __tsan functions below.
#undef _FORTIFY_SOURCE  // it forbids a jump to another stack

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr int kThreads = 256, kWarp = 32, kStackBytes = 128 << 10;

constexpr int kEveryLane = -1;
constexpr int kPinned = -2;  // in place of a device, for host memory that all can reach

enum class State { ready, at_shuffle, at_barrier, done };

struct Fiber {
  jmp_buf resume;
  State state;
  unsigned offered, received;
  int source;  // the lane that it reads, or kEveryLane for a vote
};

struct Range {
  uintptr_t begin, end;
  int device;
  bool holds(uintptr_t address, size_t size) const {
    return begin <= address && address + size <= end;
  }
};

Fiber fibers[kThreads];
alignas(64) char stacks[kThreads][kStackBytes];
jmp_buf scheduler;
std::map<uintptr_t, Range> allocations;
std::minstd_rand shuffler;
char fault[200];

// Of the launch in progress.
void (*entry)(const void*);
const void* arguments;
Range own_ranges[2];  // the arguments, and the kernel's image with its shared memory
Range recent[4];
int device;

}  // namespace

extern "C" {
struct {
  unsigned x;
} threadIdx, blockIdx, gridDim;
}

namespace {

void pause(State state) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state;
  if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

unsigned trade(unsigned value, int source) {
  Fiber& self = fibers[threadIdx.x];
  self.offered = value;
  self.source = source;
  pause(State::at_shuffle);
  return self.received;
}

void resume(int thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

void serve() {
  for (;;) {
    pause(State::done);
    entry(arguments);
  }
}

// makecontext gives each fiber its stack. Switching is by _longjmp, which makes no system call.
void create_fibers() {
  for (int thread = 0; thread < kThreads; ++thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, kStackBytes};
    makecontext(&context, serve, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
  }
}

bool fail(const char* problem) {
  std::snprintf(fault, sizeof fault, "%s in block %u", problem, blockIdx.x);
  return false;
}

// Until each lane is at a barrier or done.
bool run_warp(int warp) {
  Fiber* lanes = fibers + warp * kWarp;
  for (;;) {
    const int start = shuffler() % kWarp, step = shuffler() % kWarp | 1;
    int ready = 0, shuffling = 0;
    for (int i = 0; i < kWarp; ++i) {
      const int lane = (start + i * step) % kWarp;
      if (lanes[lane].state == State::ready) resume(warp * kWarp + lane);
      if (*fault) return false;
      ready += lanes[lane].state == State::ready;
      shuffling += lanes[lane].state == State::at_shuffle;
    }
    if (ready) continue;
    if (!shuffling) return true;
    if (shuffling != kWarp) return fail("only part of a warp reached a shuffle");
    unsigned votes = 0;
    for (int i = 0; i < kWarp; ++i) votes |= (lanes[i].offered & 1) << i;
    for (int i = 0; i < kWarp; ++i) {
      lanes[i].received = lanes[i].source == kEveryLane ? votes : lanes[lanes[i].source].offered;
    }
    for (int i = 0; i < kWarp; ++i) lanes[i].state = State::ready;
  }
}

bool run_block() {
  int warps[kThreads / kWarp];
  std::iota(std::begin(warps), std::end(warps), 0);
  for (;;) {
    for (Fiber& fiber : fibers) fiber.state = State::ready;
    std::shuffle(std::begin(warps), std::end(warps), shuffler);
    if (!std::all_of(std::begin(warps), std::end(warps), run_warp)) return false;
    int done = 0;
    for (const Fiber& fiber : fibers) done += fiber.state == State::done;
    if (done) return done == kThreads || fail("only part of a block reached a barrier");
  }
}

const Range* find_allocation(uintptr_t address, size_t size) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const Range& range = (--after)->second;
  return range.holds(address, size) ? &range : nullptr;
}

void check(const void* pointer, size_t size, size_t alignment, const char* verb) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  if (address - reinterpret_cast<uintptr_t>(stacks) < sizeof stacks) return;
  if (own_ranges[0].holds(address, size) || own_ranges[1].holds(address, size)) return;
  if (pointer == &threadIdx || pointer == &blockIdx || pointer == &gridDim) return;
  const char* problem = address % alignment ? "misaligned" : nullptr;
  if (std::none_of(recent, recent + 4, [=](const Range& r) { return r.holds(address, size); })) {
    const Range* range = find_allocation(address, size);
    if (!range) {
      problem = "out of bounds";
    } else if (range->device != device && range->device != kPinned) {
      problem = "on another device";
    } else {
      std::rotate(recent, recent + 3, recent + 4);
      recent[0] = *range;
    }
  }
  if (!problem) return;
  std::snprintf(fault, sizeof fault, "%s of %zu bytes %s, by thread %u of block %u", verb, size,
                problem, threadIdx.x, blockIdx.x);
  pause(State::done);
}

// What the compiler passes to a handler begins with this.
struct Location {
  const char* file;
  unsigned line;
};

void overflow(const Location* where) {
  const char* slash = std::strrchr(where->file, '/');
  std::snprintf(fault, sizeof fault, "signed overflow at %s:%u, by thread %u of block %u",
                slash ? slash + 1 : where->file, where->line, threadIdx.x, blockIdx.x);
  pause(State::done);
}

}  // namespace

extern "C" {

void __syncthreads() { pause(State::at_barrier); }
void simulator_yield() { pause(State::ready); }

unsigned __shfl_sync(unsigned, unsigned value, int source) {
  return trade(value, source & (kWarp - 1));
}
unsigned __ballot_sync(unsigned, int vote) { return trade(vote != 0, kEveryLane); }

#define ACCESSES(size)                                                         \
  void __tsan_read##size(void* at) { check(at, size, size, "a read"); }        \
  void __tsan_write##size(void* at) { check(at, size, size, "a write"); }      \
  void __tsan_unaligned_read##size(void* at) { check(at, size, 1, "a read"); } \
  void __tsan_unaligned_write##size(void* at) { check(at, size, 1, "a write"); }
ACCESSES(1)
ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16) void __tsan_read_range(void* at, size_t size) {
  check(at, size, 1, "a read");
}
void __tsan_write_range(void* at, size_t size) { check(at, size, 1, "a write"); }
// The optimiser may narrow a wide access before it is reported, so alignment is checked by type
// too.
void __ubsan_handle_type_mismatch_v1(void*, void* at) { check(at, 1, UINTPTR_MAX, "an access"); }
void __ubsan_handle_add_overflow(const Location* where) { overflow(where); }
void __ubsan_handle_sub_overflow(const Location* where) { overflow(where); }
void __ubsan_handle_mul_overflow(const Location* where) { overflow(where); }
void __ubsan_handle_negate_overflow(const Location* where) { overflow(where); }
void __ubsan_handle_divrem_overflow(const Location* where) { overflow(where); }
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}

void add_allocation(uintptr_t address, size_t size, int owner) {
  allocations[address] = {address, address + size, owner};
}
void remove_allocation(uintptr_t address) { allocations.erase(address); }

// The device that holds all of these bytes, or -1.
int device_of(uintptr_t address, size_t size) {
  const Range* range = find_allocation(address, size);
  return range ? range->device : -1;
}

// Returns what went wrong, or an empty string. `image` is the range of the kernel's library.
const char* launch(int index, void (*kernel)(const void*), const uintptr_t* image, unsigned blocks,
                   const char* bytes, size_t size) {
  // A fault leaves fibers in the middle of a kernel.
  if (!entry || *fault) create_fibers();
  *fault = 0;
  entry = kernel;
  arguments = bytes;
  device = index;
  own_ranges[0] = {reinterpret_cast<uintptr_t>(bytes), reinterpret_cast<uintptr_t>(bytes) + size};
  own_ranges[1] = {image[0], image[1]};
  std::fill(recent, recent + 4, Range{});
  std::vector<unsigned> order(gridDim.x = blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), shuffler);
  for (unsigned block : order) {
    blockIdx.x = block;
    if (!run_block()) break;
  }
  return fault;
}

}  // extern "C"
