#include "_core/fuse/renaming.h"

namespace xt::fuse {
namespace {

constexpr int64_t kStagger = 1280;

// Whether a node writes nearly all of its buffer, which holds only items of that size.
bool writes_most(const Graph& graph, const Node& node) {
  const Region& out = graph.regions[node.out];
  const int64_t size = itemsize(out.dtype), nbytes = graph.nbytes[out.buffer];
  int64_t bits = out.offset | nbytes;
  for (int64_t stride : out.strides) bits |= stride;
  return !node.reduces && !node.defines && bits % size == 0 && out.size() * size > nbytes / 4 * 3;
}

// The items of a buffer that lie before, after and between those of an ordered region.
std::vector<Region> complement(const Region& x, int64_t nbytes) {
  const int64_t size = itemsize(x.dtype);
  std::vector<Region> gaps;
  const auto add = [&](Layout outer, int64_t offset, int64_t length) {
    outer.add_axis(length / size, size);
    if (length) gaps.push_back({outer, x.buffer, x.dtype, offset});
  };
  int64_t reach = size;
  for (Layout outer = x; outer.ndim(); outer.erase_axis(outer.ndim() - 1)) {
    --outer.shape.back();
    add(outer, x.offset + reach, outer.strides.back() - reach);
    reach += outer.shape.back() * outer.strides.back();
  }
  add({}, 0, x.offset);
  add({}, x.offset + reach, nbytes - x.offset - reach);
  return gaps;
}

class Renamer {
 public:
  explicit Renamer(const Graph& graph)
      : result{graph.regions, {}, graph.live, graph.nbytes},
        twins_(graph.live.size()),
        twin_regions_(graph.regions.size(), -1) {}

  void add(Node node, bool switches) {
    for (int k = 0; k < node.arity(); ++k) node.in[k] = present(node.in[k]);
    Twin& twin = twins_[result.buffer_of(node.out)];
    if (switches) switch_buffers(twin, node.out);
    twin.switched_at = switches ? node.out : -1;
    node.out = present(node.out);
    result.nodes.push_back(node);
  }

  Graph result;

 private:
  struct Twin {
    int buffer = -1;
    int64_t shift;            // of its elements
    bool is_present = false;  // it has the present values
    int switched_at = -1;     // the region outside which the two buffers are equal, if any
    int borders_of = -1;      // the last region whose `borders` were worked out
    std::vector<int> borders;
  };

  int add_region(const Region& region) {
    result.regions.push_back(region);
    twin_regions_.push_back(-1);
    return result.regions.size() - 1;
  }

  // Where a region of the original buffer has its present values.
  int present(int region) {
    const int buffer = result.buffer_of(region);
    if (buffer == Region::kScalar || !twins_[buffer].is_present) return region;
    if (twin_regions_[region] < 0) {
      Region moved = result.regions[region];
      moved.buffer = twins_[buffer].buffer;
      moved.offset += twins_[buffer].shift;
      const int added = add_region(moved);
      twin_regions_[region] = added;
    }
    return twin_regions_[region];
  }

  // The other buffer gets all the values but those in `written`, and becomes the present one.
  void switch_buffers(Twin& twin, int written) {
    const int64_t nbytes = result.nbytes[result.buffer_of(written)];
    if (twin.buffer < 0) {
      twin.buffer = result.live.size();
      result.live.push_back(false);
      // Large blocks start on a page, so without this the two would compete for the sets of a
      // cache.
      twin.shift = kStagger * (1 + (twin.buffer - twins_.size()) % 3);
      result.nbytes.push_back(nbytes + twin.shift);
    }
    if (std::exchange(twin.borders_of, written) != written) {
      const Region* region = &result.regions[written];
      twin.borders.clear();
      for (const Region& gap : complement(common_space(&region, 1)[0], nbytes)) {
        twin.borders.push_back(add_region(gap));
      }
    }
    const size_t first = result.nodes.size();
    for (int border : twin.switched_at == written ? std::vector<int>() : twin.borders) {
      result.nodes.push_back({border, {present(border)}, result.regions[border].dtype});
    }
    twin.is_present = !twin.is_present;
    for (size_t k = first; k < result.nodes.size(); ++k) {
      result.nodes[k].out = present(result.nodes[k].out);
    }
  }

  std::vector<Twin> twins_;        // of each original buffer
  std::vector<int> twin_regions_;  // for each region, the same on the twin, or -1
};

}  // namespace

std::optional<Graph> with_twin_buffers(const Graph& graph, std::vector<char> switches) {
  // A buffer that is still to be read must end up with its own values.
  std::vector<int> unpaired(graph.live.size(), -1);
  for (int k = graph.nodes.size(); k--;) {
    switches[k] = switches[k] && writes_most(graph, graph.nodes[k]);
    const int buffer = graph.buffer_of(graph.nodes[k].out);
    if (switches[k] && graph.live[buffer]) unpaired[buffer] = unpaired[buffer] < 0 ? k : -1;
  }
  for (int node : unpaired) {
    if (node >= 0) switches[node] = false;
  }
  if (std::ranges::count(switches, true) == 0) return std::nullopt;
  Renamer renamer(graph);
  for (size_t k = 0; k < graph.nodes.size(); ++k) renamer.add(graph.nodes[k], switches[k]);
  return std::move(renamer.result);
}

}  // namespace xt::fuse
