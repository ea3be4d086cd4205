// Cutting the values of a group into stages, each of which is one loop over a tile.
#pragma once

#include "_core/group.h"

namespace xt::cpu {

// The values of each stage, in the order in which to compute them. Loads are in none.
using Stages = std::vector<std::vector<int>>;

// One for each value.
Stages single_stages(const Group& group);

// Values that the compiler can express share stages. Each other one keeps a stage of its own, and
// so the loop that it has without `fuse`.
Stages joined_stages(const Group& group);

bool is_compilable(const Group& group, const Group::Value& value);

}  // namespace xt::cpu
