// What the grouping must know of a node's past: what it costs to repeat, and what it is akin to.
// Nothing here depends on sizes, so that other sizes give the same groups.
#pragma once

#include "_core/fuse/graph.h"

namespace xt::fuse {

// Whether computing a value so many times beats storing it.
bool is_cheaper_to_repeat(int weight, int64_t copies);

struct Costs {
  explicit Costs(const Graph& graph);

  // For each node. Its weight is what computing it costs beyond loading it, in additions.
  std::vector<int> weight;
  std::vector<int> family;  // equal for nodes that data flows between, by whatever way

  // For each buffer. A mosaic is a temporary that is made only of copies, as by `roll` or `pad`.
  std::vector<int> first_write;
  std::vector<char> is_mosaic;
};

}  // namespace xt::fuse
