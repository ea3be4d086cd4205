// Double buffering for updates such as `u[1:-1] = f(u[:-2], u[2:])`.
//
// In place, that takes a pass to compute a temporary and another to copy it back. But two such
// updates can go from `u` to a twin and from the twin to `u`, in one pass each.
#pragma once

#include <optional>

#include "_core/fuse/graph.h"

namespace xt::fuse {

// A graph with the same effect, whose further buffers are the twins, or nothing if no update gains.
// `is_in_the_way` marks the nodes that overwrite what is still to be read.
std::optional<Graph> with_twin_buffers(const Graph& graph, std::vector<char> is_in_the_way);

}  // namespace xt::fuse
