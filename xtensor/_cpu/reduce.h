// Reductions of an array that is computed piece by piece and never stored.
#pragma once

#include "_core/layout.h"
#include "_ops/reductions.h"

namespace xt::cpu {

class Feed {
 public:
  // Writes `runs` runs of `length` items, one after another. Items are numbered as they would lie
  // in memory, and each run starts `step` after the one before. Any thread may ask for any item,
  // and more than once.
  virtual void produce(char* to, int64_t first, int64_t length, int64_t runs,
                       int64_t step) const = 0;

 protected:
  ~Feed() = default;
};

// As `Backend::reduce`, and with the same rounding. `x` is a dense layout, whose address is unused.
void reduce_fed(Reduction op, DType dtype, const Tensor& out, Tensor x, Axes axes, double divisor,
                const Feed& feed);

}  // namespace xt::cpu
