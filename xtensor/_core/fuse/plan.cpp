#include "_core/fuse/plan.h"

#include <bit>
#include <unordered_map>

#include "_core/fuse/group_builder.h"

namespace xt::fuse {
namespace {

// All that something remembered depends on.
class Key {
 public:
  void clear() { words_.clear(); }
  template <class... Words>
  void add(Words... words) {
    (words_.push_back(static_cast<int64_t>(words)), ...);
  }
  void add_layout(const Layout& x) {
    add(x.ndim());
    for (int axis = 0; axis < x.ndim(); ++axis) add(x.shape[axis], x.strides[axis]);
  }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(int64_t)};
  }

 private:
  std::vector<int64_t> words_;
};

// It forgets everything once its keys pass a bound. Used under the GIL.
template <class T>
class Memo {
 public:
  std::shared_ptr<T> get(const Key& key, const auto& make) {
    if (const auto found = known_.find(key.bytes()); found != known_.end()) return found->second;
    std::string bytes(key.bytes());
    std::shared_ptr<T> made = make();
    if ((nbytes_ += bytes.size() + kOverhead) > kMostBytes) known_.clear(), nbytes_ = 0;
    return known_[std::move(bytes)] = made;
  }

 private:
  static constexpr size_t kMostBytes = 2 << 20, kOverhead = 512;
  // A few samples of a long key are enough to tell it from the others, and then it is compared.
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view key) const {
      constexpr size_t kSample = 256;
      const std::hash<std::string_view> hash;
      if (key.size() <= 2 * kSample) return hash(key);
      return hash(key.substr(0, kSample)) + 3 * hash(key.substr(key.size() - kSample)) + key.size();
    }
  };
  std::unordered_map<std::string, std::shared_ptr<T>, Hash, std::equal_to<>> known_;
  size_t nbytes_ = 0;
};

void describe(Key& key, const Graph& graph) {
  key.add(graph.regions.size(), graph.nodes.size());
  for (const Region& x : graph.regions) {
    key.add(int64_t{x.buffer} << 8 | int(x.dtype), x.offset);
    key.add_layout(x);
  }
  for (int64_t nbytes : graph.nbytes) key.add(nbytes);
  for (const Node& node : graph.nodes) {
    key.add(int64_t{node.out} << 32 | int(node.op) << 16 | int(node.dtype) << 8 |
                node.defines << 2 | node.reduces << 1 | graph.live[graph.buffer_of(node.out)],
            int64_t{node.in[0]} << 40 | int64_t{node.in[1]} << 20 | node.in[2]);
    if (node.reduces) key.add(node.reduction, node.axes, std::bit_cast<int64_t>(node.divisor));
  }
}

void describe(Key& key, const Group& group) {
  const auto add_tensor = [&](const Tensor& x) {
    key.add(int(x.dtype) << 1 | x.immediate);
    key.add_layout(x);
  };
  key.add(group.operands.size(), group.values.size(), group.stores.size());
  std::ranges::for_each(group.operands, add_tensor);
  for (const Group::Value& x : group.values) {
    key.add(int(x.kind) << 24 | int(x.op) << 16 | int(x.dtype) << 8 | int(x.working),
            int64_t{x.args[0]} << 40 | int64_t{x.args[1]} << 20 | x.args[2]);
  }
  for (const Group::Store& x : group.stores) key.add(x.operand, x.value);
  if (const auto& x = group.closing) {
    key.add(x->op, x->count, x->dtype, x->axes, std::bit_cast<int64_t>(x->divisor));
    add_tensor(x->out), add_tensor(x->x);
  }
}

std::shared_ptr<GroupKernel> kernel_for(const Group& group, Backend& backend) {
  static auto& kernels = *new Memo<GroupKernel>;
  static Key key;
  key.clear();
  key.add(reinterpret_cast<intptr_t>(&backend));
  describe(key, group);
  return kernels.get(key, [&] { return backend.plan_group(group); });
}

std::shared_ptr<Plan> make_plan(const Graph& given, Backend& backend, Liberties liberties) {
  Grouping grouping = group_nodes(given, liberties);
  auto plan = std::make_shared<Plan>();
  plan->rewritten = std::move(grouping.rewritten);
  const Graph& graph = plan->rewritten ? *plan->rewritten : given;
  plan->node_ends.resize(graph.nodes.size());
  plan->store_ends.resize(graph.nodes.size(), INT32_MAX);
  plan->buffer_ends.resize(graph.live.size());
  for (auto draft = grouping.groups.rbegin(); draft != grouping.groups.rend(); ++draft) {
    std::vector<BuiltGroup> cells = build_groups(graph, grouping, *draft);
    const size_t first = plan->steps.size(), end = first + cells.size();
    for (const Grouping::Term& term : draft->terms) plan->node_ends[term.node] = end;
    for (const Grouping::Store& x : draft->stores)
      plan->store_ends[draft->terms[x.term].node] = end;
    for (auto& [group, addresses] : cells) {
      for (const Plan::Address& address : addresses) {
        if (address.buffer >= 0) plan->buffer_ends[address.buffer] = end;
      }
      const Node& last = graph.nodes[draft->terms[0].node];
      const bool fills = draft->terms.size() == 1 && last.defines && last.op == Op::copy &&
                         group.operands[0].immediate;
      const std::shared_ptr<GroupKernel> kernel = kernel_for(group, backend);
      plan->steps.push_back({kernel, std::move(addresses),
                             Layout{group.shape}.size() * group.weight(), fills,
                             plan->steps.size() > first});
      if (!std::ranges::count(plan->kernels, kernel)) plan->kernels.push_back(kernel);
    }
  }
  return plan;
}

}  // namespace

std::shared_ptr<const Plan> plan_for(const Graph& graph, Backend& backend, Liberties liberties) {
  static auto& plans = *new Memo<const Plan>;
  static Key key;
  key.clear();
  key.add(reinterpret_cast<intptr_t>(&backend), liberties.splits, liberties.rewrites);
  describe(key, graph);
  return plans.get(key, [&] { return make_plan(graph, backend, liberties); });
}

}  // namespace xt::fuse
