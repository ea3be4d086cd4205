#include "_core/fuse/batch.h"

#include "_core/fuse/flush.h"

namespace xt::fuse {
namespace {

// This bounds the wait for Ctrl-C.
constexpr int64_t kMostWork = int64_t{1} << 31;
// Blocks of temporaries that are done with, and that no later step has taken over.
constexpr int kMostSpareBlocks = 8;
constexpr size_t kMostSteps = 256;
// Inputs are freed only after a batch, so it allocates at most so many bytes, or large blocks.
constexpr int64_t kMostBytes = 32 << 20, kMostBlocks = 12;

// Within a batch, a temporary takes over the memory of one that is no longer needed.
class Batch {
 public:
  Batch(Queue& queue, const Graph& graph, const Plan& plan, size_t first)
      : queue_(queue),
        graph_(graph),
        plan_(plan),
        backend_(*queue.device->backend),
        first_(first),
        end_(first),
        addresses_(queue.buffers.size(), nullptr) {}
  Batch(const Batch&) = delete;
  ~Batch() {
    for (const Allocation& x : allocations_) {
      if (!x.is_kept) backend_.release(x.block);
    }
  }

  bool is_full() const {
    if (end_ < plan_.steps.size() && plan_.steps[end_].continues) return false;
    return end_ == plan_.steps.size() ||
           end_ - first_ >= std::min(kMostSteps, settings.pause_steps) || work_ > kMostWork ||
           allocated_ > std::max(kMostBytes, kMostBlocks * largest_) ||
           std::ranges::count_if(allocations_, [&](const Allocation& x) { return is_spare(x); }) >
               kMostSpareBlocks;
  }

  void add_step() {
    const Plan::Step& step = plan_.steps[end_];
    const int start = words_.size();
    const int allocations = allocations_.size();
    for (const Plan::Address& address : step.addresses) words_.push_back(find_address(address));
    constexpr Item kZero{};
    const bool zeroes_new_block = step.fills && allocations_.size() > allocations &&
                                  !std::memcmp(words_[start], &kZero, sizeof kZero);
    const Block* block = zeroes_new_block ? &allocations_.back().block : nullptr;
    // The system's zeros cost nothing until they are touched.
    if (!block || !(block->zeroed || backend_.clear(*block))) {
      calls_.push_back({end_, start});
      work_ += step.work;
    }
    ++end_;
  }

  void run(size_t& done) {
    SmallVector<GroupCall, 8> calls;
    for (const Call& call : calls_) {
      calls.push_back({plan_.steps[call.step].kernel.get(), &words_[call.first_word]});
    }
    size_t ran = 0;
    try {
      const KernelScope scope(queue_.device, work_);
      backend_.run_groups({calls.begin(), calls.end()}, ran);
    } catch (...) {
      keep_results(done = ran < size_t(calls_.size()) ? calls_[ran].step : end_);
      throw;
    }
    keep_results(done = end_);
  }

 private:
  struct Allocation {
    Block block;
    int buffer;  // the last to use it
    bool is_kept;
  };

  struct Tenancy {
    int buffer, allocation;
    size_t first_step;
  };

  struct Call {
    size_t step;
    int first_word;
  };

  bool is_needed(int buffer, size_t step) const {
    return graph_.live[buffer] || size_t(plan_.buffer_ends[buffer]) > step;
  }
  bool is_spare(const Allocation& x) const { return !is_needed(x.buffer, end_); }

  char* find_address(Plan::Address address) {
    if (address.buffer == Plan::Address::kNowhere) return nullptr;
    if (address.buffer == Region::kScalar) return queue_.scalars[address.offset].bytes;
    const Storage* storage = queue_.buffers[address.buffer];
    if (is_placed(storage)) return storage->block.data + address.offset;
    char*& start = addresses_[address.buffer];
    if (!start) start = allocate(address.buffer, storage->block.nbytes);
    return start + address.offset;
  }

  char* allocate(int buffer, int64_t nbytes) {
    // A result that stays must have a block of just its size.
    const int64_t most = graph_.live[buffer] ? nbytes : nbytes + nbytes / 2;
    Allocation* found = std::ranges::find_if(allocations_, [&](const Allocation& x) {
      return nbytes <= x.block.nbytes && x.block.nbytes <= most && is_spare(x);
    });
    if (found == allocations_.end()) {
      allocations_.push_back({backend_.allocate(nbytes)});
      found = &allocations_.back();
      allocated_ += nbytes, largest_ = std::max(largest_, nbytes);
    }
    found->buffer = buffer;
    tenancies_.push_back({buffer, int(found - allocations_.begin()), end_});
    return found->block.data;
  }

  void keep_results(size_t done) {
    for (const Tenancy& x : tenancies_) {
      if (x.first_step >= done || !is_needed(x.buffer, done)) continue;
      allocations_[x.allocation].is_kept = true;
      place(queue_.buffers[x.buffer], allocations_[x.allocation].block);
    }
    if (done == plan_.steps.size() || &graph_ != &queue_.graph) return;
    // Memory that has had its last use need not wait for the end of the flush.
    for (size_t buffer = 0; buffer < queue_.buffers.size(); ++buffer) {
      Storage* x = queue_.buffers[buffer];
      if (!x || x->references > 1 || x->owner || !is_placed(x) || is_needed(buffer, done)) continue;
      if (x->is_inline()) continue;
      backend_.release(std::exchange(x->block, {kUnplaced, x->block.nbytes}));
    }
  }

  Queue& queue_;
  const Graph& graph_;
  const Plan& plan_;
  Backend& backend_;
  size_t first_, end_;
  int64_t work_ = 0, allocated_ = 0, largest_ = 0;
  SmallVector<char*, 32> addresses_;  // of the buffers that get their memory in this batch
  SmallVector<char*, 32> words_;      // the addresses of all calls
  SmallVector<Call, 8> calls_;
  SmallVector<Allocation, 8> allocations_;
  SmallVector<Tenancy, 8> tenancies_;
};

}  // namespace

void run_batch(Queue& queue, const Graph& graph, const Plan& plan, size_t& done) {
  Batch batch(queue, graph, plan, done);
  batch.add_step();
  try {
    while (!batch.is_full()) batch.add_step();
  } catch (const Error&) {
    // There may be memory for that step once the earlier ones have given theirs back.
  } catch (const PythonError&) {
    if (!PyErr_ExceptionMatches(PyExc_MemoryError)) throw;
    PyErr_Clear();
  }
  batch.run(done);
}

}  // namespace xt::fuse
