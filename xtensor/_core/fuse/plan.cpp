#include "_core/fuse/plan.h"

#include <bit>
#include <unordered_map>

#include "_core/fuse/grouping.h"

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
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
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
    key.add(x->op, x->dtype, x->axes, std::bit_cast<int64_t>(x->divisor));
    add_tensor(x->out), add_tensor(x->x);
  }
}

// Writes a draft out as a Group, with the casts that `Backend::map` makes on the way.
class GroupBuilder {
 public:
  GroupBuilder(const Graph& graph, const Grouping& grouping, const Grouping::Draft& draft)
      : graph_(graph), grouping_(grouping), term_values_(draft.terms.size()) {
    group.shape = draft.shape;
    const Node& last = graph.nodes[draft.terms[0].node];
    for (int term = draft.terms.size(); term-- > last.reduces;) {
      term_values_[term] = add_term(draft.terms[term]);
    }
    for (int store = draft.stores.size(); store-- > last.reduces;) {
      add_store(find_operand(draft.stores[store].region), term_values_[draft.stores[store].term]);
    }
    if (last.reduces) close(last, grouping.loads[draft.terms[0].loads[0]]);
  }

  Group group;
  std::vector<Plan::Address> addresses;

 private:
  using Kind = Group::Value::Kind;

  static Tensor tensor_of(const Region& x) {
    return {x.is_scalar() ? Layout{} : Layout(x), nullptr, x.dtype, x.is_scalar()};
  }

  int add_operand(const Region& x) {
    group.operands.push_back(tensor_of(x));
    addresses.push_back({x.buffer, x.offset});
    loaded_.push_back(-1);
    return addresses.size() - 1;
  }

  int find_operand(const Region& x) {
    for (size_t k = 0; k < addresses.size() && !x.is_scalar(); ++k) {
      if (addresses[k].buffer == x.buffer && addresses[k].offset == x.offset &&
          group.operands[k].dtype == x.dtype && group.operands[k].strides == x.strides) {
        return k;
      }
    }
    return add_operand(x);
  }

  int add_value(const Group::Value& value) {
    group.values.push_back(value);
    return group.values.size() - 1;
  }

  int cast(int value, DType dtype) {
    return group.values[value].dtype == dtype ? value : add_value({Kind::cast, dtype, {value}});
  }

  int value_of(const Grouping::Load& load) {
    if (load.term >= 0) return term_values_[load.term];
    const int operand = find_operand(load.region);
    if (loaded_[operand] < 0) {
      loaded_[operand] = add_value({Kind::load, load.region.dtype, {operand}});
    }
    return loaded_[operand];
  }

  int add_term(const Grouping::Term& term) {
    const Node& node = graph_.nodes[term.node];
    const DType stored = graph_.regions[node.out].dtype;
    if (node.op == Op::copy) return cast(value_of(grouping_.loads[term.loads[0]]), stored);
    const DType working = working_dtype(node.op, node.dtype);
    Group::Value value{Kind::op, result_dtype(node.op, working), {}, node.op, working};
    for (int k = 0; k < node.arity(); ++k) {
      value.args[k] =
          cast(value_of(grouping_.loads[term.loads[k]]), operand_dtype(node.op, k, working));
    }
    return cast(add_value(value), stored);
  }

  void add_store(int operand, int value) {
    const bool is_taken = std::ranges::count(group.stores, value, &Group::Store::value);
    if (is_taken || group.values[value].kind == Kind::load) {
      value = add_value({Kind::cast, group.values[value].dtype, {value}});
    }
    group.stores.push_back({operand, value});
  }

  void close(const Node& node, const Grouping::Load& load) {
    const Region &x = graph_.regions[node.in[0]], &out = graph_.regions[node.out];
    group.closing = {node.reduction, node.dtype, tensor_of(out),
                     tensor_of(x),   node.axes,  node.divisor};
    const int operand = add_operand(load.region);
    addresses[operand] = {load.term < 0 ? x.buffer : Plan::Address::kNowhere, x.offset};
    if (load.term >= 0) add_store(operand, term_values_[load.term]);
    addresses.push_back({out.buffer, out.offset});
  }

  const Graph& graph_;
  const Grouping& grouping_;
  std::vector<int> term_values_;
  std::vector<int> loaded_;  // the value of each operand, or -1
};

std::shared_ptr<GroupKernel> kernel_for(const Group& group, Backend& backend) {
  static auto& kernels = *new Memo<GroupKernel>;
  static Key key;
  key.clear();
  key.add(reinterpret_cast<intptr_t>(&backend));
  describe(key, group);
  return kernels.get(key, [&] { return backend.plan_group(group); });
}

std::shared_ptr<Plan> make_plan(const Graph& graph, Backend& backend) {
  const Grouping grouping = group_nodes(graph);
  auto plan = std::make_shared<Plan>();
  plan->node_ends.resize(graph.nodes.size());
  plan->buffer_ends.resize(graph.live.size());
  for (auto draft = grouping.groups.rbegin(); draft != grouping.groups.rend(); ++draft) {
    GroupBuilder built(graph, grouping, *draft);
    const int end = plan->steps.size() + 1;
    for (const Grouping::Term& term : draft->terms) plan->node_ends[term.node] = end;
    for (const Plan::Address& address : built.addresses) {
      if (address.buffer >= 0) plan->buffer_ends[address.buffer] = end;
    }
    const Node& last = graph.nodes[draft->terms[0].node];
    const bool fills = draft->terms.size() == 1 && last.defines && last.op == Op::copy &&
                       built.group.operands[0].immediate;
    const int64_t work = Layout{draft->shape}.size() * std::ssize(draft->terms);
    plan->steps.push_back(
        {kernel_for(built.group, backend), std::move(built.addresses), work, fills});
    const std::shared_ptr<GroupKernel>& kernel = plan->steps.back().kernel;
    if (!std::ranges::count(plan->kernels, kernel)) plan->kernels.push_back(kernel);
  }
  return plan;
}

}  // namespace

std::shared_ptr<const Plan> plan_for(const Graph& graph, Backend& backend) {
  static auto& plans = *new Memo<const Plan>;
  static Key key;
  key.clear();
  key.add(reinterpret_cast<intptr_t>(&backend));
  describe(key, graph);
  return plans.get(key, [&] { return make_plan(graph, backend); });
}

}  // namespace xt::fuse
