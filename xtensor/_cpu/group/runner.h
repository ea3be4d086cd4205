// Taking a part of a group through its schedule, a tile at a time.
#pragma once

#include "_cpu/allocator.h"
#include "_cpu/group/job.h"

namespace xt::cpu {

// Scratch memory for each thread. It is taken beforehand, since a group that writes in place must
// not fail halfway.
class Workspaces {
 public:
  explicit Workspaces(int64_t nbytes);

  class Claim {
   public:
    explicit Claim(const Workspaces& all);
    Claim(const Claim&) = delete;
    ~Claim() { flag_->clear(std::memory_order_release); }
    char* data() const { return reinterpret_cast<char*>(flag_) + 64; }

   private:
    std::atomic_flag* flag_;
  };

 private:
  int count_;
  int64_t pitch_;
  Scratch<char> memory_;
};

class Runner {
 public:
  static int64_t scratch_bytes(const Job& job);

  // The inputs must not change while it lives.
  Runner(const Job& job, char* scratch);

  // Positions count in row-major order.
  void run(int64_t begin, int64_t end);
  // The same, for a group that closes with reductions. The items of the first go to `to`, and those
  // of each further one `pitch` bytes on.
  void produce(int64_t begin, int64_t end, char* to, int64_t pitch);
  void prefetch(int64_t begin, int64_t count) const;

 private:
  struct Window {
    int64_t row, column, rows, columns;
  };

  void run_box(int axis, int top, int64_t count);
  void run_window(const Schedule& schedule, Window window);
  void run_tile(const Schedule& schedule, const Window& tile);
  Tile locate(const Schedule& schedule, const Schedule::Place& place, const Window& tile) const;
  void advance(int axis, int64_t steps);

  struct Kept {
    const char* data;
    int64_t rows, columns;
    bool operator==(const Kept&) const = default;
  };

  const Job& job_;
  const Walk& walk_;
  char** at_;  // of each array
  Tile* tiles_;
  char *scalars_, *buffers_;
  char* sink_ = nullptr;  // where the first item of the first reduction would be
  int64_t sink_pitch_ = 0;
  const Schedule* last_schedule_ = nullptr;
  Kept kept_[Schedule::kMostKept] = {};
};

}  // namespace xt::cpu
