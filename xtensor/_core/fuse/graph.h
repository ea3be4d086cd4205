// Deferred work as plain data, with no address, scalar or Python object in it.
#pragma once

#include <vector>

#include "_core/fuse/region.h"
#include "_ops/ops.h"
#include "_ops/reductions.h"

namespace xt::fuse {

// A call of `Backend::map` or `Backend::reduce` that has been put off.
struct Node {
  int out, in[kMaxArity];  // regions
  DType dtype;
  Op op = Op::copy;
  bool defines = false;  // it writes all of a new buffer
  bool reduces = false;  // and then the rest applies, in place of `op`
  Reduction reduction{};
  Axes axes = 0;
  double divisor = 1;

  int arity() const { return info(op).arity; }
};

struct Graph {
  std::vector<Region> regions;
  std::vector<Node> nodes;  // in the order of the program
  // For each buffer, whether anything can read it afterwards, and its size.
  std::vector<char> live;
  std::vector<int64_t> nbytes;

  int buffer_of(int region) const { return regions[region].buffer; }
};

}  // namespace xt::fuse
