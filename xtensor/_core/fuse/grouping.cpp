// One sweep from the last node to the first, so that all uses of a node are known when it is met.
// Each use is an open load of some group. The node then takes the place of those loads, or is
// stored by a group that runs no later than they do, or is dropped if nothing needs it.
#include "_core/fuse/grouping.h"

#include <tuple>

#include "_core/fuse/costs.h"
#include "_core/fuse/renaming.h"

namespace xt::fuse {
namespace {

// A node that no group uses joins one of so many next ones, unless that has so many stores.
constexpr int kNeighbours = 8, kMostStores = 8, kMostClosings = 4;
constexpr int kTransposedCopies = 12;
constexpr int kMostSweeps = 4;
// A variance over fewer items reads its input in too small pieces to compute it on the way.
constexpr int64_t kLeastCentredItems = 256;

class Sweep {
 public:
  // Nodes that are `apart` are stored before any group that uses them.
  Sweep(const Graph& graph, const Costs& costs, const std::vector<char>& apart, bool splits)
      : graph_(graph),
        costs_(costs),
        apart_(apart),
        splits_(splits),
        buffers_(graph.live.size()),
        conflicts_(graph.nodes.size()),
        in_the_way_(graph.nodes.size()) {
    result_.loads.reserve(2 * graph.nodes.size());
    for (now_ = graph.nodes.size(); now_--;) visit(graph.nodes[now_]);
  }

  Grouping& result() { return result_; }

  // For each node, how many below it were stored only because the group that computes it
  // overwrites their inputs, as in `a[1:-1] = f(a[:-2], a[2:])`.
  const std::vector<int>& conflicts() const { return conflicts_; }
  // For each node, whether a large one had to be stored because this one overwrites its inputs.
  const std::vector<char>& in_the_way() const { return in_the_way_; }

 private:
  // What the sweep knows of each of the result's loads.
  struct Demand {
    int group;
    int time;  // the first node that needs it
    int top;   // the node right under the store that it serves, or -1 if it is that far up itself
  };

  struct Write {
    int region, time;
    int group = -1, store;  // the first to run that stores the region, if any does
  };

  // What the nodes met so far do to a buffer.
  struct Buffer {
    SmallVector<int, 4> open;   // loads that none of those nodes writes to
    SmallVector<int, 4> fixed;  // loads from memory, of which a part is still to be accounted for
    SmallVector<Write, 2> writes;
  };

  enum class Conflict { none, earlier_group, same_group };

  using Loads = SmallVector<int, 8>;

  const Region& region_of(int load) const { return result_.loads[load].region; }
  bool is_closed_by_reduction(int group) const {
    return graph_.nodes[result_.groups[group].terms[0].node].reduces;
  }

  void visit(const Node& node) {
    const Region& out = graph_.regions[node.out];
    Buffer& buffer = buffers_[out.buffer];
    const int overwritten = time_overwritten(node);
    Loads loads;
    for (int i = buffer.open.size(); i--;) {
      if (!meets(node, region_of(buffer.open[i]))) continue;
      loads.push_back(buffer.open[i]);
      buffer.open.erase(i);
    }
    if (splits_ && costs_.is_mosaic[out.buffer] && !node.defines) {
      for (int load : Loads(std::exchange(loads, {}))) split_off(load, out, loads);
    }
    // The first group, by number, that may store the node. It is -1 while none has to.
    int first = graph_.live[out.buffer] && overwritten == INT32_MAX ? 0 : -1;
    for (int load : buffer.fixed) {
      const Demand& demand = demands_[load];
      if (demand.time <= overwritten && demand.group >= first && meets(node, region_of(load))) {
        first = demand.group + 1;
      }
    }
    Write& write = record_write(node);
    if (first < 0 && loads.empty()) return;
    if (node.reduces) return add_reduction(node, loads, std::max(first, 0), write);

    const Region* regions[1 + kMaxArity] = {&out};
    for (int k = 0; k < node.arity(); ++k) regions[k + 1] = &graph_.regions[node.in[k]];
    const Space space = common_space(regions, 1 + node.arity());
    if (!apart_[now_]) compute_in_place_of(loads, space, first >= 0);
    if (first >= 0 || !loads.empty()) store(node, space, loads, std::max(first, 0), write);
  }

  // Cuts a load where it enters and leaves `piece`. Parts that meet that join `loads`, and the
  // others stay open.
  void split_off(int load, const Region& piece, Loads& loads) {
    const auto set_aside = [&](int part) {
      intersect(region_of(part), piece) ? loads.push_back(part)
                                        : buffers_[piece.buffer].open.push_back(part);
    };
    Dims begin, end;
    const bool is_box = !is_closed_by_reduction(demands_[load].group) &&
                        find_common_box(region_of(load), piece, begin, end);
    for (int axis = 0; is_box && axis < begin.size(); ++axis) {
      if (end[axis] < region_of(load).shape[axis] && split(load, axis, end[axis])) {
        set_aside(result_.loads[load].upper);
        load = result_.loads[load].lower;
      }
      if (begin[axis] > 0 && split(load, axis, begin[axis])) {
        set_aside(result_.loads[load].lower);
        load = result_.loads[load].upper;
      }
    }
    set_aside(load);
  }

  bool split(int load, int axis, int64_t count) {
    if (!result_.split(load, demands_[load].group, axis, count)) return false;
    demands_.resize(result_.loads.size(), Demand(demands_[load]));
    return true;
  }

  bool meets(const Node& node, const Region& region) const {
    return node.defines || intersect(graph_.regions[node.out], region);
  }

  // The first later node that overwrites all that this one writes.
  int time_overwritten(const Node& node) const {
    const Region& out = graph_.regions[node.out];
    int time = INT32_MAX;
    for (const Write& write : buffers_[out.buffer].writes) {
      if (write.time > time) continue;
      const Region& later = graph_.regions[write.region];
      if (write.region == node.out || (later.size() >= out.size() && covers(later, out))) {
        time = write.time;
      }
    }
    return time;
  }

  Write& record_write(const Node& node) {
    auto& writes = buffers_[graph_.buffer_of(node.out)].writes;
    Write* write = std::ranges::find(writes, node.out, &Write::region);
    if (write == writes.end()) writes.push_back({node.out}), write = &writes.back();
    write->time = now_;
    return *write;
  }

  const Region& stored_region(const Write& write) const {
    return result_.groups[write.group].stores[write.store].region;
  }

  // The first group to run that stores into `region`, or -1.
  int first_to_store(const Region& region) const {
    int group = -1;
    if (region.is_scalar()) return group;
    for (const Write& write : buffers_[region.buffer].writes) {
      if (write.group > group && intersect(stored_region(write), region)) group = write.group;
    }
    return group;
  }

  // Whether `group` would find the inputs of a node overwritten by later nodes.
  // With `blame`, those are marked.
  Conflict conflict(const Space& space, int group, bool blame = false) {
    // A reduction may compute an item twice, so not even an update in place is safe in its group.
    const bool reduces = is_closed_by_reduction(group);
    Conflict found = Conflict::none;
    for (int k = 1; k < space.count; ++k) {
      if (space[k].is_scalar()) continue;
      for (const Write& write : buffers_[space[k].buffer].writes) {
        if (write.group < group) continue;
        if (write.group == group && !reduces && stored_region(write) == space[k]) continue;
        if (!intersect(stored_region(write), space[k])) continue;
        const Grouping::Draft& draft = result_.groups[write.group];
        if (blame && 2 * space[k].size() > stored_region(write).size()) {
          in_the_way_[draft.terms[draft.stores[write.store].term].node] = true;
        }
        if (found != Conflict::earlier_group) {
          found = write.group > group ? Conflict::earlier_group : Conflict::same_group;
        }
      }
    }
    return found;
  }

  // Has the groups of `loads` compute the node themselves, if that spares storing it or costs
  // nothing. Those that do are struck off.
  void compute_in_place_of(Loads& loads, const Space& space, bool is_stored) {
    const bool is_free = costs_.weight[now_] == 0;
    int64_t demand = 0;
    // Each input of a node that is computed in another order would have to be transposed.
    for (int load : loads) {
      demand += region_of(load).size() *
                (loads.size() > 1 && is_transposed(region_of(load)) ? kTransposedCopies : 1);
    }
    const int64_t size = space[0].size(), copies = (demand + size / 2) / size;
    if (!is_free && (is_stored || !is_cheaper_to_repeat(costs_.weight[now_], copies))) return;

    Space part;
    bool is_counted = is_stored;
    const auto fits = [&](int load) {
      const int group = demands_[load].group;
      // The last test keeps the queue valid as it stands, wherever a flush is interrupted.
      if (!restrict_to(space, region_of(load), part) || first_to_store(part[0]) > group) {
        return false;
      }
      const Conflict found = conflict(part, group, !is_stored);
      if (found == Conflict::same_group && demands_[load].top >= 0 && !is_counted) {
        ++conflicts_[demands_[load].top];
        is_counted = true;
      }
      return found == Conflict::none;
    };
    if (!is_free && loads.size() > 1 && !std::ranges::all_of(loads, fits)) return;
    for (int i = loads.size(); i--;) {
      if (!fits(loads[i])) continue;
      const Demand demand = demands_[loads[i]];
      const int term = add_term(demand.group, part, demand.top < 0 ? now_ : demand.top,
                                result_.loads[loads[i]].box);
      result_.loads[loads[i]].term = term;
      loads.erase(i);
    }
  }

  // Stores the node in a group numbered `first` or higher, which `loads` then read.
  void store(const Node& node, const Space& space, Loads& loads, int first, Write& write) {
    first = std::max(first, first_to_store(space[0]) + 1);
    for (int k = 1; k < space.count; ++k) first = std::max(first, first_to_store(space[k]));
    int nearest = -1, rivals = 0;
    for (int i = 0; i < loads.size(); ++i) {
      const int group = demands_[loads[i]].group;
      if (nearest >= 0 && group == demands_[loads[nearest]].group) ++rivals;
      if (nearest < 0 || group > demands_[loads[nearest]].group) nearest = i, rivals = 0;
    }
    if (nearest >= 0 && demands_[loads[nearest]].group >= first) {
      const int load = loads[nearest];
      const Demand demand = demands_[load];
      if (Space part; !rivals && can_pass_on(space, load, part)) {
        loads.erase(nearest);
        leave_in_memory(node, loads);
        const int top = !node.defines ? -1 : demand.top < 0 ? now_ : demand.top;
        const int term = add_store(demand.group, part, top, write);
        result_.loads[load].term = term;
        return;
      }
      first = demand.group + 1;
    }
    leave_in_memory(node, loads);
    add_store(find_group(space, first), space, -1, write);
  }

  // Whether the group of `load` can store the node, and hand each element on as it does.
  bool can_pass_on(const Space& space, int load, Space& part) {
    const Region& region = region_of(load);
    const int group = demands_[load].group;
    if (apart_[now_] || region.shape != result_.groups[group].shape ||
        region.size() != space[0].size() || !is_ordered(region) ||
        !restrict_to(space, region, part) || conflict(part, group) != Conflict::none) {
      return false;
    }
    const Node& closing = graph_.nodes[result_.groups[group].terms[0].node];
    if (!closing.reduces) return true;
    const auto is_updated = [&](const Region& x) { return x == part[0]; };
    return !is_centred(closing.reduction) &&
           std::none_of(part.regions + 1, part.regions + part.count, is_updated);
  }

  // A group that is likely to share values with the node, or else a new one that runs first.
  int find_group(const Space& space, int first) {
    const int count = result_.groups.size();
    for (int group = count - 1; group >= std::max(first, count - kNeighbours); --group) {
      const Grouping::Draft& draft = result_.groups[group];
      if (draft.shape == space.shape() && draft.stores.size() < kMostStores &&
          costs_.family[draft.terms[0].node] == costs_.family[now_] &&
          !is_closed_by_reduction(group) && conflict(space, group) == Conflict::none) {
        return group;
      }
    }
    result_.groups.push_back({space.shape()});
    return count;
  }

  // These loads read what the node stores, and what earlier nodes store where it does not.
  void leave_in_memory(const Node& node, const Loads& loads) {
    for (int load : loads) {
      if (!node.defines && !covers(graph_.regions[node.out], region_of(load))) fix(load);
    }
  }

  void fix(int load) {
    auto& fixed = buffers_[region_of(load).buffer].fixed;
    for (int other : fixed) {
      if (region_of(other) != region_of(load)) continue;
      demands_[other].group = std::max(demands_[other].group, demands_[load].group);
      demands_[other].time = std::min(demands_[other].time, demands_[load].time);
      return;
    }
    fixed.push_back(load);
  }

  void add_reduction(const Node& node, const Loads& loads, int first, Write& write) {
    const Region &x = graph_.regions[node.in[0]], &out = graph_.regions[node.out];
    first = std::max(first, first_to_store(out) + 1);
    for (int load : loads) first = std::max(first, demands_[load].group + 1);
    leave_in_memory(node, loads);
    const Region* regions[] = {&x, &x};
    const Space space = common_space(regions, 2);
    const bool is_fed =
        is_gapless(space[0]) && space[0].offset == x.offset &&
        (!is_positional(node.reduction) || Tensor{x, {}, x.dtype}.is_contiguous()) &&
        (!is_centred(node.reduction) || x.size() >= kLeastCentredItems * out.size());

    const int count = result_.groups.size();
    int group = count - 1;
    if (!is_fed || !splits_ || group < first || !can_close_too(node, group) ||
        conflict(space, group) != Conflict::none) {
      result_.groups.push_back({space.shape()});
      group = count;
    }
    const int term = add_term(group, space, -1);
    write.group = group, write.store = result_.groups[group].stores.size();
    result_.groups[group].stores.push_back({out, term});
    if (is_fed) return;
    auto& open = buffers_[x.buffer].open;
    fix(open.back());
    open.pop_back();
  }

  // Whether a group closes with reductions just like this one, of temporaries that may share values
  // with its own, as in the sums of `w * x` and `w * y`.
  bool can_close_too(const Node& node, int group) const {
    const Grouping::Draft& draft = result_.groups[group];
    const Node& other = graph_.nodes[draft.terms[0].node];
    const Region &x = graph_.regions[node.in[0]], &y = graph_.regions[other.in[0]];
    const auto how = [&](const Node& n) {
      return std::tuple(n.reduces, n.reduction, n.dtype, n.axes, n.divisor,
                        graph_.regions[n.out].dtype);
    };
    return how(node) == how(other) && !is_centred(node.reduction) && x.dtype == y.dtype &&
           x.shape == y.shape && x.strides == y.strides && !graph_.live[x.buffer] &&
           !graph_.live[y.buffer] && draft.stores.size() < kMostClosings &&
           costs_.family[now_] == costs_.family[draft.terms[0].node];
  }

  int add_store(int group, const Space& space, int top, Write& write) {
    const int term = add_term(group, space, top);
    auto& stores = result_.groups[group].stores;
    write.group = group, write.store = stores.size();
    stores.push_back({space[0], term});
    return term;
  }

  int add_term(int group, const Space& space, int top, int box = 0) {
    Grouping::Term term{now_};
    for (int k = 1; k < space.count; ++k) term.loads[k - 1] = add_load(group, space[k], top, box);
    auto& terms = result_.groups[group].terms;
    terms.push_back(term);
    return terms.size() - 1;
  }

  int add_load(int group, const Region& region, int top, int box) {
    if (!region.is_scalar()) {
      auto& open = buffers_[region.buffer].open;
      for (int i = open.size(); i--;) {
        if (demands_[open[i]].group != group || result_.loads[open[i]].box != box ||
            region_of(open[i]) != region)
          continue;
        demands_[open[i]].time = now_;
        return open[i];
      }
      // No node can take the place of a load from a buffer that none has written by then.
      if (costs_.first_write[region.buffer] < now_ || graph_.nodes[now_].reduces) {
        open.push_back(demands_.size());
      }
    }
    demands_.push_back({group, now_, top});
    result_.loads.push_back({region, box});
    return demands_.size() - 1;
  }

  const Graph& graph_;
  const Costs& costs_;
  const std::vector<char>& apart_;
  const bool splits_;
  int now_;  // the node being visited
  Grouping result_;
  std::vector<Demand> demands_;
  std::vector<Buffer> buffers_;
  std::vector<int> conflicts_;
  std::vector<char> in_the_way_;
};

}  // namespace

Grouping group_nodes(const Graph& graph, Liberties liberties) {
  const Costs costs(graph);
  std::vector<char> apart(graph.nodes.size());
  for (int sweeps = 1;; ++sweeps) {
    Sweep sweep(graph, costs, apart, liberties.splits);
    if (std::exchange(liberties.rewrites, false)) {
      if (std::optional<Graph> renamed = with_twin_buffers(graph, sweep.in_the_way())) {
        Grouping result = group_nodes(*renamed, liberties);
        result.rewritten = std::move(renamed);
        return result;
      }
    }
    // One stored result is cheaper than several of its parts.
    bool changed = false;
    for (size_t node = 0; node < apart.size(); ++node) {
      if (sweep.conflicts()[node] > 1 && !apart[node]) apart[node] = changed = true;
    }
    if (!changed || sweeps == kMostSweeps) return std::move(sweep.result());
  }
}

}  // namespace xt::fuse
