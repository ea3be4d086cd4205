#include "_core/fuse/region.h"

#include <cstdlib>

namespace xt::fuse {
namespace {

// Whether some sum of multiples of the strides, each up to its count, falls in a range. Past a few
// steps the search gives up, and says that one may.
class StrideSums {
 public:
  void add(int64_t stride, int64_t count) {
    if (stride == 0 || count == 0) return;
    reach_ += stride * count;
    int at = 0;
    while (at < terms_.size() && terms_[at].stride > stride) ++at;
    if (at < terms_.size() && terms_[at].stride == stride) {
      terms_[at].count += count;
    } else {
      terms_.insert(at, {stride, count});
    }
  }

  bool may_reach(int64_t low, int64_t high) { return search(0, reach_, low, high); }

 private:
  struct Term {
    int64_t stride, count;
  };

  // `reach` is the largest sum of the terms from `first` on.
  bool search(int first, int64_t reach, int64_t low, int64_t high) {
    if (high < 0 || low > reach) return false;
    if (first == terms_.size() || --steps_left_ < 0) return true;
    const auto [stride, count] = terms_[first];
    reach -= stride * count;
    const int64_t most = std::min(count, high / stride);
    for (int64_t n = low > reach ? ceil_div(low - reach, stride) : 0; n <= most; ++n) {
      if (search(first + 1, reach, low - n * stride, high - n * stride)) return true;
    }
    return false;
  }

  SmallVector<Term, 12> terms_;
  int64_t reach_ = 0;
  int steps_left_ = 64;
};

// Joins neighbouring axes that every region steps through evenly.
void merge_axes(Space& space) {
  for (int axis = space.shape().size() - 1; axis > 0; --axis) {
    const int64_t extent = space.shape()[axis];
    const auto is_even = [&](const Region& x) {
      return x.strides[axis - 1] == x.strides[axis] * extent;
    };
    if (!std::all_of(space.regions, space.regions + space.count, is_even)) continue;
    for (int k = 0; k < space.count; ++k) {
      space.regions[k].shape[axis] *= space.regions[k].shape[axis - 1];
      space.regions[k].erase_axis(axis - 1);
    }
  }
}

// The index of the element of an ordered region that starts at `offset`, if there is one.
bool find_index(const Region& x, int64_t offset, Dims& index) {
  offset -= x.offset;
  if (offset < 0) return false;
  index.resize(x.ndim());
  for (int axis = 0; axis < x.ndim(); ++axis) {
    index[axis] = offset / x.strides[axis];
    if (index[axis] >= x.shape[axis]) return false;
    offset %= x.strides[axis];
  }
  return offset == 0;
}

int64_t dot(const Dims& index, const Dims& strides) {
  int64_t sum = 0;
  for (int axis = 0; axis < index.size(); ++axis) sum += index[axis] * strides[axis];
  return sum;
}

}  // namespace

bool intersect(const Region& a, const Region& b) {
  // They meet if a's lowest element plus some steps comes close to b's highest less some steps.
  StrideSums sums;
  int64_t gap = b.offset - a.offset;
  for (const Region* x : {&a, &b}) {
    for (int axis = 0; axis < x->ndim(); ++axis) {
      const int64_t stride = x->strides[axis], count = x->shape[axis] - 1;
      if ((stride < 0) == (x == &a)) gap += std::abs(stride) * count;
      sums.add(std::abs(stride), count);
    }
  }
  return sums.may_reach(gap - itemsize(a.dtype) + 1, gap + itemsize(b.dtype) - 1);
}

bool is_ordered(const Region& x) {
  int64_t reach = itemsize(x.dtype);
  for (int axis = x.ndim(); axis--; reach += (x.shape[axis] - 1) * x.strides[axis]) {
    if (x.strides[axis] < reach) return false;
  }
  return true;
}

bool is_gapless(const Region& x) {
  int64_t reach = itemsize(x.dtype);
  for (int axis = x.ndim(); axis--; reach *= x.shape[axis]) {
    if (x.strides[axis] != reach) return false;
  }
  return true;
}

bool is_transposed(const Region& x) {
  return std::ranges::any_of(x.strides, [&](int64_t stride) {
    return stride && std::abs(stride) < std::abs(x.strides.back());
  });
}

Space common_space(const Region* const* regions, int count) {
  const Region& first = *regions[0];
  SmallVector<int, 8> axes;
  for (int axis = 0; axis < first.ndim(); ++axis) {
    if (first.shape[axis] == 1) continue;
    int at = axes.size();
    while (at && std::abs(first.strides[axes[at - 1]]) < std::abs(first.strides[axis])) --at;
    axes.insert(at, axis);
  }
  Space space;
  space.count = count;
  for (int k = 0; k < count; ++k) {
    Region& x = space.regions[k];
    x.buffer = regions[k]->buffer;
    x.dtype = regions[k]->dtype;
    x.offset = regions[k]->offset;
    for (int axis : axes) {
      const int64_t stride = regions[k]->broadcast_stride(axis, first.ndim());
      const bool turned = first.strides[axis] < 0;
      if (turned) x.offset += (first.shape[axis] - 1) * stride;
      x.add_axis(first.shape[axis], turned ? -stride : stride);
    }
  }
  return space;
}

bool restrict_to(const Space& given, const Region& part, Space& result) {
  if (part.dtype != given[0].dtype) return false;
  if (part == given[0]) return result = given, true;
  Space whole = given;
  merge_axes(whole);
  Dims start, next;
  if (!find_index(whole[0], part.offset, start)) return false;
  result.count = whole.count;
  for (int k = 0; k < whole.count; ++k) {
    result.regions[k] = {{part.shape, part.shape},
                         whole[k].buffer,
                         whole[k].dtype,
                         whole[k].offset + dot(start, whole[k].strides)};
  }
  Dims lowest = start, highest = start;
  for (int axis = 0; axis < part.ndim(); ++axis) {
    const int64_t steps = part.shape[axis] - 1;
    if (!find_index(whole[0], part.offset + (steps ? part.strides[axis] : 0), next)) return false;
    for (int own = 0; own < next.size(); ++own) {
      next[own] -= start[own];
      (next[own] < 0 ? lowest : highest)[own] += steps * next[own];
      if (lowest[own] < 0 || highest[own] >= whole.shape()[own]) return false;
    }
    for (int k = 0; k < whole.count; ++k) {
      result.regions[k].strides[axis] = dot(next, whole[k].strides);
    }
  }
  return true;
}

bool find_common_box(const Region& x, const Region& piece, Dims& begin, Dims& end) {
  Dims strides;  // of the array
  for (const Region* part : {&x, &piece}) {
    for (int axis = 0; axis < part->ndim(); ++axis) {
      if (part->strides[axis] < 0) return false;
      if (part->strides[axis]) strides.push_back(part->strides[axis]);
    }
  }
  const auto index_along = [&](int64_t offset, int64_t stride) {
    int64_t outer = INT64_MAX;
    for (int64_t other : strides) outer = other > stride ? std::min(outer, other) : outer;
    return offset % outer / stride;
  };
  begin = Dims(x.ndim(), 0), end = x.shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const int64_t stride = x.strides[axis];
    if (stride == 0) continue;
    int64_t extent = 1;
    for (int own = 0; own < piece.ndim(); ++own) {
      if (piece.strides[own] == stride) extent = std::max(extent, piece.shape[own]);
    }
    const int64_t first = index_along(piece.offset, stride) - index_along(x.offset, stride);
    begin[axis] = std::max<int64_t>(first, 0);
    end[axis] = std::min(first + extent, x.shape[axis]);
    if (begin[axis] >= end[axis]) return false;
  }
  return true;
}

bool covers(const Region& whole, const Region& part) {
  const Region* only = &whole;
  Space result;
  return restrict_to(common_space(&only, 1), part, result);
}

}  // namespace xt::fuse
