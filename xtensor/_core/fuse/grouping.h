// Deciding which nodes of a graph are stored, and which are computed where they are used.
#pragma once

#include "_core/fuse/graph.h"

namespace xt::fuse {

// Groups are numbered from the one that runs last, and their terms from the last in the program.
struct Grouping {
  // A group's use of some elements.
  struct Load {
    Region region;  // with the group's shape
    int term = -1;  // that computes them, or -1 if they are read from memory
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
    std::vector<Term> terms;  // a closing reduction is the first
    std::vector<Store> stores;
  };

  std::vector<Load> loads;
  std::vector<Draft> groups;
};

Grouping group_nodes(const Graph& graph);

}  // namespace xt::fuse
