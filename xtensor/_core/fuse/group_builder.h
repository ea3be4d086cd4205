// Writing a draft out as Groups, with the casts that `Backend::map` makes on the way.
#pragma once

#include "_core/fuse/grouping.h"
#include "_core/fuse/plan.h"

namespace xt::fuse {

struct BuiltGroup {
  Group group;
  std::vector<Plan::Address> addresses;
};

// One for each cell that the draft's cuts leave.
std::vector<BuiltGroup> build_groups(const Graph& graph, const Grouping& grouping,
                                     const Grouping::Draft& draft);

}  // namespace xt::fuse
