#include "_core/fuse/resuming.h"

#include "_core/fuse/pending.h"

namespace xt::fuse {
namespace {

// Adds a dense temporary with the shape and dtype of `x`, and gives its region.
int add_temporary(Graph& graph, Region x) {
  int64_t nbytes = itemsize(x.dtype);
  for (int axis = x.ndim(); axis--; nbytes *= x.shape[axis]) x.strides[axis] = nbytes;
  x.buffer = graph.live.size(), x.offset = 0;
  graph.live.push_back(false), graph.nbytes.push_back(nbytes), graph.regions.push_back(x);
  return graph.regions.size() - 1;
}

}  // namespace

std::vector<int> endangered_writes(const Queue& queue, const std::vector<char>& is_done) {
  const Graph& graph = queue.graph;
  std::vector<std::vector<int>> still_written(queue.buffers.size());  // regions, by buffer
  std::vector<int> found;
  for (size_t k = 0; k < graph.nodes.size(); ++k) {
    const Region& out = graph.regions[graph.nodes[k].out];
    const auto meets = [&](int region) { return intersect(graph.regions[region], out); };
    if (!is_done[k]) {
      still_written[out.buffer].push_back(graph.nodes[k].out);
    } else if (std::ranges::any_of(still_written[out.buffer], meets) &&
               is_placed(queue.buffers[out.buffer])) {
      found.push_back(k);
    }
  }
  return found;
}

Graph remainder_of(const Graph& graph, const std::vector<char>& is_done,
                   const std::vector<int>& endangered) {
  Graph rest{graph.regions, {}, graph.live, graph.nbytes};
  std::vector<int> copies(graph.nodes.size(), -1);
  std::vector<char> is_copied(graph.live.size());
  for (int k : endangered) {
    const Region& out = graph.regions[graph.nodes[k].out];
    copies[k] = add_temporary(rest, out), is_copied[out.buffer] = true;
    rest.nodes.push_back({copies[k], {graph.nodes[k].out}, out.dtype, Op::copy, true});
  }
  for (size_t k = 0; Node node : graph.nodes) {
    node.defines &= !is_copied[graph.buffer_of(node.out)];
    if (!is_done[k]) rest.nodes.push_back(node);
    if (copies[k] >= 0)
      rest.nodes.push_back({node.out, {copies[k]}, graph.regions[node.out].dtype});
    ++k;
  }
  return rest;
}

}  // namespace xt::fuse
