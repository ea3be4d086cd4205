#include "_core/fuse/cells.h"

namespace xt::fuse {
namespace {

// Enough for the faces, edges and corners of a cube.
constexpr int kMostCells = 27;

}  // namespace

bool Grouping::split(int load, int group, int axis, int64_t count) {
  Load lower = loads[load], upper = lower;
  Dims corner = corners[lower.box];
  corner.resize(lower.region.ndim());
  const std::pair cut{axis, corner[axis] += count};
  auto& cuts = groups[group].cuts;
  if (!std::ranges::count(cuts, cut)) {
    Layout cells{Dims(corner.size(), 1)};
    for (const auto& known : cuts) ++cells.shape[known.first];
    if (++cells.shape[axis]; cells.size() > kMostCells) return false;
    cuts.push_back(cut);
  }
  lower.region.shape[axis] = count;
  upper.region.shape[axis] -= count;
  upper.region.offset += count * upper.region.strides[axis];
  upper.box = std::ranges::find(corners, corner) - corners.begin();
  if (upper.box == std::ssize(corners)) corners.push_back(corner);
  loads[load].axis = axis;
  loads[load].lower = loads.size();
  loads[load].upper = loads.size() + 1;
  loads.insert(loads.end(), {lower, upper});
  return true;
}

std::vector<Cell> cells_of(const Grouping::Draft& draft) {
  std::vector<Cell> cells{{Dims(draft.shape.size(), 0), draft.shape}};
  for (const auto& [axis, position] : draft.cuts) {
    for (size_t k = cells.size(); k--;) {
      Cell upper = cells[k];
      const int64_t count = position - upper.corner[axis];
      if (count <= 0 || count >= upper.shape[axis]) continue;
      cells[k].shape[axis] = count;
      upper.corner[axis] = position;
      upper.shape[axis] -= count;
      cells.push_back(upper);
    }
  }
  // Those that run the length of the outermost axis come last and the largest of them first, so
  // that a back end can sweep them together.
  const auto rank = [](const Cell& x) { return std::pair(x.shape[0], -Layout{x.shape}.size()); };
  if (cells.size() > 1) std::ranges::sort(cells, {}, rank);
  return cells;
}

const Grouping::Load& part_for(const Cell& cell, const Grouping& grouping, int number) {
  const Grouping::Load& load = grouping.loads[number];
  if (load.axis < 0) return load;
  const int64_t cut = grouping.corners[grouping.loads[load.upper].box][load.axis];
  return part_for(cell, grouping, cell.corner[load.axis] < cut ? load.lower : load.upper);
}

Region within(const Cell& cell, const Region& x, const Dims& corner) {
  Region part{{}, x.buffer, x.dtype, x.offset};
  for (int axis = 0; axis < x.ndim(); ++axis) {
    part.offset += (cell.corner[axis] - corner[axis]) * x.strides[axis];
    if (cell.shape[axis] > 1) part.add_axis(cell.shape[axis], x.strides[axis]);
  }
  return part;
}

}  // namespace xt::fuse
