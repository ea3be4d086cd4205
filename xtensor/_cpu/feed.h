// Reductions of arrays that are computed piece by piece and never stored.
#pragma once

#include <span>

#include "_core/layout.h"
#include "_cpu/allocator.h"
#include "_cpu/range_watch.h"
#include "_cpu/stage.h"

namespace xt::cpu {

// Computes one array, or a few of one layout side by side.
class Feed {
 public:
  // Items are numbered as they would lie in memory. Each run starts `step` after the one before.
  struct Runs {
    int64_t first, length, count, step;
  };

  // Writes the runs one after another, and those of each further array `pitch` bytes on. Any thread
  // may ask for any item, and more than once.
  virtual void produce(char* to, int64_t pitch, Runs runs) const = 0;

 protected:
  ~Feed() = default;
};

// Array number `chosen` of a feed that computes `count`.
class OneOfFeed final : public Feed {
 public:
  OneOfFeed(const Feed& all, int chosen, int count, int itemsize)
      : all_(all), chosen_(chosen), count_(count), itemsize_(itemsize) {}

  void produce(char* to, int64_t, Runs runs) const override {
    const int64_t nbytes = runs.length * runs.count * itemsize_;
    const Scratch<char> items(count_ * nbytes);
    all_.produce(items.data(), nbytes, runs);
    std::memcpy(to, &items[chosen_ * nbytes], nbytes);
  }

 private:
  const Feed& all_;
  int chosen_, count_, itemsize_;
};

// As `Backend::reduce` for each array of the feed, and with the same rounding. `out` and `x` give
// only layouts, and the latter is dense. Of a variance there can be only one.
void reduce_fed(Reduction op, DType dtype, const Tensor& out, std::span<char* const> results,
                Tensor x, Axes axes, double divisor, const Feed& feed);

// Hands the runs of a reduction to its loops, in pieces that a feed has just computed.
class FedRuns {
 public:
  // The address that the array is taken to have.
  static inline char* const kNoMemory = reinterpret_cast<char*>(64);

  // Each further array has its totals `totals_pitch` bytes on, and its results kBufferBytes.
  struct Setup {
    const Feed& feed;
    int arrays;
    const RangeWatch& watch;
    Stage input;
    int stored_itemsize, itemsize, result_itemsize;
    int64_t items, totals_pitch;
    bool across;
    bool is_in_order;  // consecutive runs lie near each other
  };

  explicit FedRuns(const Setup& setup) : setup_(setup) {}

  // What a task has lately computed. Tiny runs are served from it, many at a time.
  class Window {
    friend FedRuns;
    std::optional<Scratch<char>> memory_;
    const char *begin_ = nullptr, *end_ = nullptr;
  };

  // `run` has a line for each total, and `tile` is the same as the loops take it.
  void fold(const ReduceLoops& steps, char* totals, const Lines& run, Tile tile,
            Window& window) const;

  // Computes a tile of each array, and says where the first lies in `to`.
  Tile fetch(char* to, int64_t pitch, Tile tile, int64_t rows, int64_t columns) const;

 private:
  Tile look_through(Window& window, Tile tile, int64_t nbytes) const;

  Setup setup_;
};

}  // namespace xt::cpu
