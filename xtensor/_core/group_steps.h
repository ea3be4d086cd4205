// A group taken apart into calls of `Backend::map`, for a back end that has not compiled it.
#pragma once

#include "_core/group.h"

namespace xt {

// There is a step for each op, which makes the casts on either side of it, and one for each other
// cast or copy that must be in memory. The group's closing, if any, comes after the steps.
struct GroupSteps {
  // An operand of the group, or else scratch memory at `offset`. The tensor lacks its address.
  struct Place {
    static constexpr int kScratch = -1;
    Tensor tensor;
    int operand = kScratch;
    int64_t offset = 0;
  };

  struct Step {
    Op op;
    DType dtype;
    Place out, in[kMaxArity];
  };

  explicit GroupSteps(const Group& group);

  std::vector<Step> steps;
  Place reduced;  // the input of the closing
  int64_t scratch_bytes = 0;
  // So many steps can be run again. The next overwrites an operand that the group loads.
  size_t repeatable = SIZE_MAX;
};

}  // namespace xt
