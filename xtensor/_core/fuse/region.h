// Elements of a buffer that may have no address yet, and how two such sets relate.
#pragma once

#include "_core/layout.h"

namespace xt::fuse {

struct Region : Layout {
  static constexpr int kScalar = -1;  // in place of a buffer; `offset` is then the scalar's number

  int buffer;
  DType dtype;
  int64_t offset;  // of the first element, in bytes

  bool is_scalar() const { return buffer == kScalar; }
  bool operator==(const Region& other) const {
    return buffer == other.buffer && offset == other.offset && dtype == other.dtype &&
           strides == other.strides && shape == other.shape;
  }
};

// Whether two regions of one buffer may share a byte. It tells interleaved slices apart.
bool intersect(const Region& a, const Region& b);

// Whether the strides are positive and each steps over all that the later axes reach.
bool is_ordered(const Region& x);
// Whether they also leave no gap.
bool is_gapless(const Region& x);

// Whether an outer axis takes shorter steps than the innermost.
bool is_transposed(const Region& x);

// The regions of one elementwise op, broadcast to one shape. The first is ordered.
struct Space {
  Region regions[4];
  int count = 0;

  const Dims& shape() const { return regions[0].shape; }
  const Region& operator[](int k) const { return regions[k]; }
};

// Broadcasts the regions to the first, drops the axes of extent 1 and sorts the rest by its
// strides. Axes on which it runs backwards are turned round.
Space common_space(const Region* const* regions, int count);

// The same op, on just the elements that `part` names and in their order. False unless they all
// lie in the first region of `whole`, evenly spaced along its axes.
bool restrict_to(const Space& whole, const Region& part, Space& result);

// The positions of `x` at which it lies in `piece`, if both are boxes in one array. This is a guess
// that the caller must not rely on.
bool find_common_box(const Region& x, const Region& piece, Dims& begin, Dims& end);

// Whether each element of `part` is known to be one of `whole`.
bool covers(const Region& whole, const Region& part);

}  // namespace xt::fuse
