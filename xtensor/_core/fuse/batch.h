// Giving memory to some steps of a plan, and handing them to the back end together.
#pragma once

#include "_core/fuse/plan.h"
#include "_core/fuse/queue.h"

namespace xt::fuse {

// Runs steps from number `done` on, at least one unless it throws, and counts them in `done`.
// Either way, each storage that those steps wrote and that is still needed then has its memory.
void run_batch(Queue& queue, const Graph& graph, const Plan& plan, size_t& done);

}  // namespace xt::fuse
