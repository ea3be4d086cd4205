// The groups of `fuse` on a back end that is written in Python.
//
// A cold group runs on the back end's maps and reductions. For a hot one, the back end plans
// `group(operands, values, stores, weight)`, or if it has a closing `reduce_group`, which takes the
// arguments of `reduce` and then those four. The weight is the size of its code, in additions.
// Either may give None, and the group stays cold.
//
// Deferred work gets its memory from `allocate_deferred`, and is started by
// `issue(functions, words, issued)`. That appends to the list `issued` as each function returns,
// with no chance for a signal's handler to run in between.
#pragma once

#include <unordered_map>

#include "_core/python_plans.h"

namespace xt::python {

// Whether this thread is running deferred work of that back end.
bool is_flushing(const Backend* backend);

class Groups {
 public:
  // What the groups of one structure, whatever their sizes, have lost by not being compiled.
  struct Heat;

  explicit Groups(const Planner& planner) : planner_(planner) {}

  std::shared_ptr<GroupKernel> plan(const Group& group);
  // Adds one to `done` unless the group can be run again, also if this throws.
  void run(GroupCall call, size_t& done) const;
  Ref allocate(int64_t nbytes) const;

 private:
  const Planner& planner_;
  std::unordered_map<std::string, std::shared_ptr<Heat>> heats_;
};

}  // namespace xt::python
