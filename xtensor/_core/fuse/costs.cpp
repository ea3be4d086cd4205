#include "_core/fuse/costs.h"

#include <numeric>

#include "_core/group.h"

namespace xt::fuse {
namespace {

constexpr int kStoreWeight = 12, kMostWeight = 1000;

int own_weight(const Graph& graph, const Node& node) {
  if (node.op == Op::copy) return graph.regions[node.in[0]].dtype != graph.regions[node.out].dtype;
  if (node.op == Op::real_part || node.op == Op::imaginary_part) return 0;
  return weight_of(node.op);
}

// Disjoint sets of buffers.
class Families {
 public:
  explicit Families(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  int of(int buffer) {
    while (parents_[buffer] != buffer) buffer = parents_[buffer] = parents_[parents_[buffer]];
    return buffer;
  }
  void join(int a, int b) { parents_[of(a)] = of(b); }

 private:
  std::vector<int> parents_;
};

}  // namespace

bool is_cheaper_to_repeat(int weight, int64_t copies) {
  return std::min<int64_t>(copies - 1, kMostWeight) * weight <= kStoreWeight;
}

Costs::Costs(const Graph& graph) : first_write(graph.live.size(), INT32_MAX) {
  for (char is_live : graph.live) is_mosaic.push_back(!is_live);
  std::vector<int> views(graph.live.size());
  for (const Region& region : graph.regions) {
    if (!region.is_scalar()) ++views[region.buffer];
  }
  // What a use of each buffer adds to a weight: nothing if the buffer is likely to be stored.
  std::vector<int> inherited(graph.live.size());
  Families families(graph.live.size());
  for (const Node& node : graph.nodes) {
    const Region& out = graph.regions[node.out];
    int total = own_weight(graph, node) - 1;
    for (int k = 0; k < node.arity(); ++k) {
      const Region& x = graph.regions[node.in[k]];
      if (x.is_scalar()) continue;
      total += 1 + inherited[x.buffer];
      if (x.size() >= out.size()) families.join(x.buffer, out.buffer);
    }
    total = std::clamp(total, int{node.op != Op::copy}, kMostWeight);
    const bool is_repeated = node.defines && !node.reduces && !graph.live[out.buffer] &&
                             is_cheaper_to_repeat(total, views[out.buffer] - 1);
    inherited[out.buffer] = is_repeated ? total : 0;
    first_write[out.buffer] = std::min<int>(first_write[out.buffer], weight.size());
    is_mosaic[out.buffer] &= total == 0 && !node.reduces;
    weight.push_back(total);
  }
  for (const Node& node : graph.nodes) family.push_back(families.of(graph.buffer_of(node.out)));
}

}  // namespace xt::fuse
