#include "_core/group_steps.h"

#include <list>
#include <utility>

namespace xt {
namespace {

using Place = GroupSteps::Place;
using enum Group::Value::Kind;

constexpr int kNone = -1;
constexpr int64_t kScratchAlignment = 256;

// A step whose places are still open. Its sources are values that are, or will be, in memory.
struct Task {
  int value;
  Op op;
  DType dtype;
  SmallVector<int, kMaxArity> sources;
};

class Scheduler {
 public:
  Scheduler(const Group& group, GroupSteps& result)
      : group_(group),
        result_(result),
        values_(group.values.size()),
        loads_(group.operands.size(), kNone) {
    find_uses();
    const int reduced = find_reduced();
    for (int value = 0; value < std::ssize(values_); ++value) add_task(value);
    while (!tasks_.empty()) run_next_task();
    if (!group.closing) return;
    const int last = group.operands.size() - 1;
    result.reduced = reduced == kNone ? Place{{}, last} : *values_[reduced].place;
    result.reduced.tensor = group.closing->x;
  }

 private:
  struct Value {
    int store = kNone;        // the operand that it goes to
    int uses = 0;             // by other values
    bool feeds_cast = false;  // whether one of those is a cast
    bool is_folded = false;   // it is a cast that the steps of its uses make, or one left out
    int readers = 0;          // tasks that have yet to read it
    std::optional<Place> place;
    std::list<Task>::iterator task;  // of an op
  };

  const Group::Value& definition(int value) const { return group_.values[value]; }
  bool has_no_memory(int operand) const {
    return group_.closing && operand == std::ssize(group_.operands) - 1;
  }

  // An axis along which an operand repeats is left at one item, and so is not computed again.
  Place place_of(int operand) const {
    Place place{group_.operands[operand], operand};
    for (int axis = 0; axis < place.tensor.ndim(); ++axis) {
      if (place.tensor.strides[axis] == 0) place.tensor.shape[axis] = 1;
    }
    return place;
  }

  void find_uses() {
    for (const Group::Store& x : group_.stores) values_[x.value].store = x.operand;
    for (int value = 0; const Group::Value& x : group_.values) {
      if (x.kind == load) values_[loads_[x.args[0]] = value].place = place_of(x.args[0]);
      for (int k = 0; k < x.arity(); ++k) {
        ++values_[x.args[k]].uses;
        values_[x.args[k]].feeds_cast |= x.kind == cast;
      }
      ++value;
    }
  }

  // Whether the closing will find a value in an operand that is laid out as its input is.
  bool is_ready_to_reduce(int value) const {
    const bool is_load = definition(value).kind == load;
    const int operand = is_load ? definition(value).args[0] : values_[value].store;
    if (operand == kNone) return false;
    if (is_load && std::ranges::count(group_.stores, operand, &Group::Store::operand)) return false;
    const Tensor &found = group_.operands[operand], &wanted = group_.operands.back();
    return !found.immediate && found.dtype == wanted.dtype && found.strides == wanted.strides;
  }

  // The value that the closing reads, which need not be a copy.
  int find_reduced() {
    if (!group_.closing || group_.values.empty()) return kNone;
    int value = group_.stores.back().value;
    const Group::Value& x = definition(value);
    if (x.kind == cast && !values_[value].uses && is_ready_to_reduce(x.args[0])) {
      values_[std::exchange(value, x.args[0])].is_folded = true;
    }
    ++values_[value].readers;
    return value;
  }

  void add_task(int value) {
    const Group::Value& x = definition(value);
    Value& own = values_[value];
    if (x.kind == load || own.is_folded) return;
    if (x.kind == cast) {
      const Group::Value& source = definition(x.args[0]);
      const Value& from = values_[x.args[0]];
      const bool is_needed = own.store != kNone || own.feeds_cast;
      const bool follows_op = source.kind == op && from.uses == 1 && from.store == kNone;
      if (follows_op && (is_needed || itemsize(x.dtype) < itemsize(source.dtype))) {
        from.task->value = value;
        return;
      }
      own.is_folded = !is_needed;
      if (own.is_folded) return;
    }
    Task task{value, x.op, x.working};
    for (int k = 0; k < x.arity(); ++k) {
      const int arg = x.args[k];
      task.sources.push_back(values_[arg].is_folded ? definition(arg).args[0] : arg);
      ++values_[task.sources.back()].readers;
    }
    own.task = tasks_.insert(tasks_.end(), task);
  }

  // Whether storing its value now would overwrite what another task has yet to load.
  bool is_early(const Task& task) const {
    const int store = values_[task.value].store;
    if (store == kNone || loads_[store] == kNone) return false;
    return values_[loads_[store]].readers > std::ranges::count(task.sources, loads_[store]);
  }

  void run_next_task() {
    const auto is_placed = [&](int value) { return values_[value].place.has_value(); };
    auto next = std::ranges::find_if(tasks_, [&](const Task& x) {
      return std::ranges::all_of(x.sources, is_placed) && !is_early(x);
    });
    // Stores that wait for each other, as in a swap, go by way of scratch memory.
    const bool is_detour = next == tasks_.end();
    if (is_detour) {
      next = std::ranges::find_if(tasks_, [&](const Task& x) {
        return std::ranges::all_of(x.sources, is_placed) && !is_placed(x.value);
      });
    }
    const Task task = *next;
    tasks_.erase(next);

    GroupSteps::Step step{task.op, task.dtype};
    Value& own = values_[task.value];
    const DType dtype = definition(task.value).dtype;
    Dims shape = own.store == kNone ? Dims(group_.shape.size(), 1) : group_.shape;
    for (int k = 0; int source : task.sources) {
      const Place& place = step.in[k++] = *values_[source].place;
      broadcast_into(shape, place.tensor.shape);
      if (--values_[source].readers == 0 && place.operand == Place::kScratch)
        spare_.push_back(place);
    }
    const bool stores = own.store != kNone && !has_no_memory(own.store) && !is_detour;
    own.place = step.out = stores ? place_of(own.store) : scratch(shape, dtype);
    if (stores && loads_[own.store] != kNone) {
      result_.repeatable = std::min(result_.repeatable, result_.steps.size());
    }
    result_.steps.push_back(step);
    if (!is_detour) return;
    tasks_.push_back({task.value, Op::copy, dtype, {task.value}});
    ++own.readers;
  }

  // Memory is used again only in the same layout, so a step may write over its own input.
  Place scratch(const Dims& shape, DType dtype) {
    Place place{{{shape}, nullptr, dtype}};
    set_dense_strides(place.tensor);
    const auto found = std::ranges::find_if(spare_, [&](const Place& x) {
      return x.tensor.shape == shape && itemsize(x.tensor.dtype) == itemsize(dtype);
    });
    if (found != spare_.end()) {
      place.offset = found->offset;
      spare_.erase(found);
    } else {
      place.offset = ceil_div(result_.scratch_bytes, kScratchAlignment) * kScratchAlignment;
      result_.scratch_bytes = place.offset + place.tensor.size() * itemsize(dtype);
    }
    return place;
  }

  const Group& group_;
  GroupSteps& result_;
  std::vector<Value> values_;
  std::vector<int> loads_;  // the value of each operand, or kNone
  std::list<Task> tasks_;
  std::vector<Place> spare_;
};

}  // namespace

GroupSteps::GroupSteps(const Group& group) { Scheduler(group, *this); }

}  // namespace xt
