// The cells of a group: the boxes that are left between the cuts of its loads.
#pragma once

#include "_core/fuse/grouping.h"

namespace xt::fuse {

struct Cell {
  Dims corner, shape;
};

std::vector<Cell> cells_of(const Grouping::Draft& draft);

// The part of a load that serves a cell.
const Grouping::Load& part_for(const Cell& cell, const Grouping& grouping, int load);

// The elements in a cell of a region that starts at `corner`, without the axes of extent 1.
Region within(const Cell& cell, const Region& x, const Dims& corner);

}  // namespace xt::fuse
