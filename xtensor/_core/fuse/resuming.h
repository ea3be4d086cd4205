// What is left of a graph when its flush stops part of the way.
//
// A node that a later group computes for itself stays in the queue, though a write that follows it
// in the program may be done. Were the node then stored, it would undo that write. So what such
// writes have left in memory is copied aside, and written again in their place.
#pragma once

#include "_core/fuse/queue.h"

namespace xt::fuse {

// The done nodes whose results an earlier one that is not done would overwrite.
std::vector<int> endangered_writes(const Queue& queue, const std::vector<char>& is_done);

// The nodes that are not done, with copies that keep the `endangered` results.
Graph remainder_of(const Graph& graph, const std::vector<char>& is_done,
                   const std::vector<int>& endangered);

}  // namespace xt::fuse
