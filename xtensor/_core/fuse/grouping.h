// Deciding which nodes of a graph are stored, and which are computed where they are used.
#pragma once

#include "_core/fuse/graph.h"

namespace xt::fuse {

// Groups are numbered from the one that runs last, and their terms from the last in the program.
struct Grouping {
  // A group's use of some elements, in all of its positions or in a box of them.
  struct Load {
    Region region;  // with the shape of the box
    int box = 0;    // the number of its corner
    int term = -1;  // that computes the elements, or -1 if they are read from memory
    // If it has been split, as where it reads across the seam of a `roll`, the loads of the parts.
    int axis = -1, lower, upper;
  };

  // A node as one group computes it.
  struct Term {
    int node;
    int loads[kMaxArity];
  };

  struct Store {
    Region region;
    int term;
  };

  struct Draft {
    Dims shape;
    std::vector<Term> terms;  // if any is a reduction, the first is
    std::vector<Store> stores;
    std::vector<std::pair<int, int64_t>> cuts;  // the axes and positions at which loads are split
  };

  // Parts a load of a group after `count` positions along an axis, and adds the two parts to
  // `loads`. False if the group would fall into too many cells.
  bool split(int load, int group, int axis, int64_t count);

  std::vector<Load> loads;
  std::vector<Draft> groups;
  std::vector<Dims> corners{Dims(kMaxDims, 0)};
  // The graph that all this refers to, if that is not the given one.
  std::optional<Graph> rewritten;
};

struct Liberties {
  bool splits;    // a group may run as several calls, some of them small, or close several times
  bool rewrites;  // the graph may be replaced by one with the same effect
};

Grouping group_nodes(const Graph& graph, Liberties liberties);

}  // namespace xt::fuse
