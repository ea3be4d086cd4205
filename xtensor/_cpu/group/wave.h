// Consecutive groups that sweep the same memory, run together a band at a time.
//
// Each group is cut into slices along its outermost axis, and each slice has a position between 0
// and 1. A group lags behind the earlier ones by as much as its slices reach into theirs, so it
// finds its inputs ready and still in the cache. Each thread sweeps a range of positions, which
// narrows from group to group by that lag. The wedges between the ranges are filled in afterwards.
#pragma once

#include "_cpu/group/runner.h"

namespace xt::cpu {

class Wave {
 public:
  // Takes as many of the first jobs as gain from it. That may be none.
  explicit Wave(std::span<const Job> jobs);

  size_t size() const { return members_.size(); }
  void run(const Workspaces& workspaces) const;

 private:
  // Slice i of an operand lies within [low + i * step, high + i * step), and all within [low, end).
  struct Footprint {
    int64_t low, high, step, end;
    bool is_written;
  };

  struct Member {
    const Job* job;
    int64_t slices, slice_size;  // the latter in the group's positions
    double start, pitch;         // slice i is at `start + i * pitch`
    double lag;
    int first_footprint, footprints;
  };

  Member describe(const Job& job);
  std::span<const Footprint> footprints_of(const Member& x) const {
    return {&footprints_[x.first_footprint], size_t(x.footprints)};
  }
  void align(Member& x, std::span<const Member> large) const;
  double reach(const Member& earlier, const Member& later) const;
  void run_between(const Member& x, double from, double to, char* scratch) const;

  std::vector<Footprint> footprints_;
  std::vector<Member> members_;
  int ranges_ = 1;
  double band_ = 1;
};

}  // namespace xt::cpu
