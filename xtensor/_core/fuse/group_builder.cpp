#include "_core/fuse/group_builder.h"

#include "_core/fuse/cells.h"

namespace xt::fuse {
namespace {

class GroupBuilder {
 public:
  GroupBuilder(const Graph& graph, const Grouping& grouping, const Grouping::Draft& draft,
               const Cell& cell)
      : graph_(graph), grouping_(grouping), cell_(cell), term_values_(draft.terms.size()) {
    for (int64_t extent : cell.shape) {
      if (extent > 1) group.shape.push_back(extent);
    }
    group.values.reserve(2 * draft.terms.size() + 2);
    group.operands.reserve(8), addresses.reserve(8), loaded_.reserve(8);
    const auto reduces = [&](int term) { return graph.nodes[draft.terms[term].node].reduces; };
    const std::vector<char> is_needed = find_needed_terms(draft);
    std::vector<Grouping::Term> reductions;
    for (int term = draft.terms.size(); term--;) {
      if (reduces(term)) {
        reductions.push_back(draft.terms[term]);
      } else if (is_needed[term]) {
        term_values_[term] = add_term(draft.terms[term]);
      }
    }
    for (const Grouping::Store& store : std::vector(draft.stores.rbegin(), draft.stores.rend())) {
      if (reduces(store.term)) continue;
      add_store(find_operand(within_cell(store.region, 0)), term_values_[store.term]);
    }
    if (!reductions.empty()) close(reductions);
  }

  Group group;
  std::vector<Plan::Address> addresses;

 private:
  using Kind = Group::Value::Kind;

  static Tensor tensor_of(const Region& x) {
    return {x.is_scalar() ? Layout{} : Layout(x), nullptr, x.dtype, x.is_scalar()};
  }

  const Grouping::Load& part_of(int load) const { return part_for(cell_, grouping_, load); }
  Region within_cell(const Region& x, int box) const {
    return within(cell_, x, grouping_.corners[box]);
  }

  std::vector<char> find_needed_terms(const Grouping::Draft& draft) const {
    std::vector<char> is_needed(draft.terms.size());
    for (const Grouping::Store& store : draft.stores) is_needed[store.term] = true;
    for (size_t k = 0; k < draft.terms.size(); ++k) {
      const Grouping::Term& term = draft.terms[k];
      for (int i = 0; is_needed[k] && i < graph_.nodes[term.node].arity(); ++i) {
        if (const int source = part_of(term.loads[i]).term; source >= 0) is_needed[source] = true;
      }
    }
    return is_needed;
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
    const int operand = find_operand(within_cell(load.region, load.box));
    if (loaded_[operand] < 0) {
      loaded_[operand] = add_value({Kind::load, load.region.dtype, {operand}});
    }
    return loaded_[operand];
  }

  int add_term(const Grouping::Term& term) {
    const Node& node = graph_.nodes[term.node];
    const DType stored = graph_.regions[node.out].dtype;
    if (node.op == Op::copy) return cast(value_of(part_of(term.loads[0])), stored);
    const DType working = working_dtype(node.op, node.dtype);
    Group::Value value{Kind::op, result_dtype(node.op, working), {}, node.op, working};
    for (int k = 0; k < node.arity(); ++k) {
      value.args[k] = cast(value_of(part_of(term.loads[k])), operand_dtype(node.op, k, working));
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

  void close(const std::vector<Grouping::Term>& reductions) {
    const Node& node = graph_.nodes[reductions[0].node];
    const Region& x = graph_.regions[node.in[0]];
    group.closing = {node.reduction,        node.dtype, tensor_of(graph_.regions[node.out]),
                     tensor_of(x),          node.axes,  node.divisor,
                     int(reductions.size())};
    const Grouping::Load& first = grouping_.loads[reductions[0].loads[0]];
    if (first.term < 0 && reductions.size() == 1) {
      addresses[add_operand(first.region)] = {x.buffer, x.offset};
    } else {
      std::vector<int> values;
      for (const Grouping::Term& term : reductions)
        values.push_back(value_of(part_of(term.loads[0])));
      for (int value : values) {
        const int operand = add_operand(first.region);
        addresses[operand].buffer = Plan::Address::kNowhere;
        add_store(operand, value);
      }
    }
    for (const Grouping::Term& term : reductions) {
      const Region& out = graph_.regions[graph_.nodes[term.node].out];
      addresses.push_back({out.buffer, out.offset});
    }
  }

  const Graph& graph_;
  const Grouping& grouping_;
  const Cell& cell_;
  std::vector<int> term_values_;
  std::vector<int> loaded_;  // the value of each operand, or -1
};

}  // namespace

std::vector<BuiltGroup> build_groups(const Graph& graph, const Grouping& grouping,
                                     const Grouping::Draft& draft) {
  std::vector<BuiltGroup> groups;
  for (const Cell& cell : cells_of(draft)) {
    GroupBuilder built(graph, grouping, draft, cell);
    groups.push_back({std::move(built.group), std::move(built.addresses)});
  }
  return groups;
}

}  // namespace xt::fuse
