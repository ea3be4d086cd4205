// The groups that carry out a graph, in the order in which they run.
#pragma once

#include <memory>

#include "_core/backend.h"
#include "_core/fuse/grouping.h"

namespace xt::fuse {

struct Plan {
  // As in a Region. An operand without memory has the buffer kNowhere.
  struct Address {
    static constexpr int kNowhere = -2;
    int buffer;
    int64_t offset;
  };

  struct Step {
    std::shared_ptr<GroupKernel> kernel;
    std::vector<Address> addresses;
    int64_t work;    // positions times their weight
    bool fills;      // all it does is to fill a new buffer, the second address, with a scalar
    bool continues;  // it is a further cell of the group before, and no pause may come between
  };

  std::optional<Graph> rewritten;  // the graph that it is for, if not the given one
  std::vector<Step> steps;
  std::vector<std::shared_ptr<GroupKernel>> kernels;  // those of the steps, each once
  // After how many steps each node has been computed for the last time, and has been stored if it
  // ever is, and each buffer is no longer needed.
  std::vector<int> node_ends, store_ends, buffer_ends;
};

// Plans and their kernels are remembered, up to a bound.
std::shared_ptr<const Plan> plan_for(const Graph& graph, Backend& backend, Liberties liberties);

}  // namespace xt::fuse
