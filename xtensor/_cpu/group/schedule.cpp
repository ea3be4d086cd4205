#include "_cpu/group/schedule.h"

#include <cstdlib>

#include "_cpu/group/stages.h"
#include "_cpu/group/trace.h"
#include "_cpu/map.h"

namespace xt::cpu {
namespace {

using Kind = Group::Value::Kind;
using Place = Schedule::Place;

// The buffers of a tile should fit the first-level cache beside its operands, unless that would
// make the loops so short that their calls count.
constexpr int64_t kTileBytes = 16 << 10, kLeastItems = 256, kMostItems = 2048;
constexpr int64_t kLeastTransposedItems = 1024;
// The processor fetches only a little ahead while a costly op runs. So where that much comes from
// memory, tiles are smaller.
constexpr int64_t kStreamedBytes = 16 << 20, kStreamedItems = 128;
// A loop of up to so many ops takes two vectors at a time.
constexpr size_t kUnrolledOps = 80;

Operands varying_operands(const Group& group) {
  Operands found;
  for (const Tensor& x : group.operands) {
    const auto moves = [](int64_t stride) { return stride != 0; };
    if (!x.immediate && (group.shape.empty() || std::ranges::any_of(x.strides, moves))) {
      found.push_back(&x);
    }
  }
  return found;
}

int widest_item(const Group& group) {
  int widest = 1;
  for (const Group::Value& x : group.values) widest = std::max(widest, itemsize(x.dtype));
  return widest;
}

class Scheduler {
 public:
  Scheduler(const Group& group, const Geometry& geometry, const Stages& stages, size_t least_ops)
      : group_(group), geometry_(geometry), values_(group.values.size()) {
    const auto is_compiled = [&](const std::vector<int>& stage) {
      return stage.size() >= least_ops && is_compilable(group, group.values[stage[0]]);
    };
    loads_.resize(group.operands.size(), -1);
    for (size_t v = 0; v < group.values.size(); ++v) {
      if (group.values[v].kind == Kind::load) loads_[group.values[v].args[0]] = v;
    }
    for (const Group::Store& store : group.stores) values_[store.value].store = store.operand;
    for (int s = 0; s < std::ssize(stages); ++s) {
      if (is_compiled(stages[s])) result_.lanes = std::max(result_.lanes, lanes_of(stages[s]));
      for (int v : stages[s]) {
        values_[v].stage = s;
        for (int arg : args_of(v)) values_[arg].last_use = s;
      }
    }
    const Walk& walk = geometry.walk;
    // Short rows waste part of their last vector, and a row that repeats need be packed only once.
    const auto packs_freely = [&](int operand) {
      return is_dense(place_of(operand)) || place_of(operand).row_stride == 0;
    };
    result_.is_packed =
        walk.extent(0) < result_.lanes ||
        (walk.extent(0) < kLongRow && std::ranges::all_of(geometry.arrays, packs_freely));
    result_.is_padded = walk.size() < result_.lanes;

    for (stage_ = 0; stage_ < std::ssize(stages); ++stage_) {
      const std::vector<int>& stage = stages[stage_];
      is_compiled(stage) ? add_compiled(stage) : add_call(stage[0]);
      finish_stage(stage);
    }
    for (int v : late_stores_) add_move(place_of(values_[v].store), *values_[v].place);
    choose_tile();
  }

  Schedule& result() { return result_; }

 private:
  struct State {
    int stage = -1, last_use = -1;
    int store = -1;  // the operand that it has yet to be written to
    std::optional<Place> place;
    bool is_kept = false;  // its buffer is never given to another value
  };

  std::span<const int> args_of(int v) const {
    return {group_.values[v].args, size_t(group_.values[v].arity())};
  }

  int lanes_of(const std::vector<int>& stage) const {
    int widest = 1;
    for (int v : stage) {
      widest = std::max(widest, itemsize(real_part(group_.values[v].dtype)));
      for (int arg : args_of(v)) {
        widest = std::max(widest, itemsize(real_part(group_.values[arg].dtype)));
      }
    }
    const int lanes = loops->vector_bytes / widest;
    return stage.size() <= kUnrolledOps && lanes <= 8 ? 2 * lanes : lanes;
  }

  Place place_of(int operand) const {
    const int size = itemsize(group_.operands[operand].dtype), number = geometry_.numbers[operand];
    if (number < 0) return {Place::Kind::uniform, operand, size};
    const Walk& walk = geometry_.walk;
    return {Place::Kind::array, number, size, walk.stride(geometry_.row_axis, number),
            walk.ndim() ? walk.stride(0, number) : size};
  }

  // Whether each tile is one contiguous run.
  bool is_dense(const Place& x) const {
    const Walk& walk = geometry_.walk;
    return x.column_stride == x.itemsize &&
           (walk.ndim() < 2 || x.row_stride == walk.extent(0) * x.itemsize);
  }

  // Whether a loop had better use an operand where it lies.
  bool suits(const Place& x, bool compiled) const {
    if (x.kind == Place::Kind::uniform) return compiled;
    if (result_.is_padded) return false;
    if (is_dense(x)) return true;
    if (!compiled) return x.column_stride == x.itemsize && geometry_.walk.extent(0) >= kLongRow;
    const bool is_transposed = geometry_.is_transposed && x.row_stride &&
                               std::abs(x.row_stride) < std::abs(x.column_stride);
    return !result_.is_packed && !is_transposed;
  }

  Place new_buffer(int itemsize, bool is_kept = false) {
    if (free_.empty() || is_kept) {
      widths_.push_back(itemsize);
      return {Place::Kind::buffer, result_.buffers++, itemsize};
    }
    const int number = free_.back();
    free_.pop_back();
    widths_[number] = std::max(widths_[number], itemsize);
    return {Place::Kind::buffer, number, itemsize};
  }

  Schedule::Instruction& add(std::span<const Place> places) {
    Schedule::Instruction& added = result_.instructions.emplace_back();
    added.first_place = result_.places.size();
    added.places = places.size();
    result_.places.insert(result_.places.end(), places.begin(), places.end());
    return added;
  }

  Schedule::Instruction& add_move(const Place& to, const Place& from) {
    Schedule::Instruction& added = add(std::array{to, from});
    added.move = loops->move(to.itemsize);
    return added;
  }

  // Where this stage reads a value. A load that does not suit it is first moved to a buffer.
  Place input(int v, bool compiled) {
    State& state = values_[v];
    if (group_.values[v].kind != Kind::load) return *state.place;
    const Place memory = place_of(group_.values[v].args[0]);
    if (suits(memory, compiled)) return memory;
    if (!state.place) {
      // A broadcast operand shows the same tile again and again, and is moved only once.
      const bool repeats = memory.kind == Place::Kind::uniform ||
                           (geometry_.walk.ndim() > 1 && memory.row_stride == 0);
      state.is_kept = repeats && kept_ < Schedule::kMostKept;
      state.place = new_buffer(memory.itemsize, state.is_kept);
      add_move(*state.place, memory).keeps = state.is_kept ? kept_++ : -1;
    }
    return *state.place;
  }

  bool is_read_later(int operand) const {
    return loads_[operand] >= 0 && values_[loads_[operand]].last_use > stage_;
  }

  // Where this stage writes a value: if it can, where that is to be stored.
  Place output(int v, bool suits_this_stage(const Scheduler&, const Place&)) {
    State& state = values_[v];
    if (state.store >= 0 && !is_read_later(state.store)) {
      const Place memory = place_of(state.store);
      // A later stage of either kind can read a dense tile.
      const bool suits_later =
          state.last_use <= stage_ || (suits(memory, false) && suits(memory, true));
      if (suits_later && suits_this_stage(*this, memory)) {
        state.store = -1;
        return *(state.place = memory);
      }
    }
    return *(state.place = new_buffer(itemsize(group_.values[v].dtype)));
  }

  void add_call(int v) {
    const Group::Value& value = group_.values[v];
    const Group::Value& first = group_.values[value.args[0]];
    if (value.kind == Kind::cast && value.dtype == first.dtype) {
      const Place from =
          first.kind == Kind::load ? place_of(first.args[0]) : input(value.args[0], false);
      add_move(output(v, [](const Scheduler&, const Place&) { return true; }), from);
      return;
    }
    SmallVector<Place, 1 + kMaxArity> places(1, {});
    for (int arg : args_of(v)) places.push_back(input(arg, false));
    places[0] =
        output(v, [](const Scheduler& self, const Place& x) { return self.suits(x, false); });
    add({places.begin(), places.end()}).loop = value.kind == Kind::cast
                                                   ? loops->cast(first.dtype, value.dtype)
                                                   : loop_of(value.op, value.working);
  }

  static const char* access_of(const Place& x) {
    if (x.kind == Place::Kind::uniform) return "scalar";
    if (x.kind == Place::Kind::buffer || x.column_stride == x.itemsize) return "contiguous";
    return x.column_stride ? "strided" : "repeated";
  }

  void add_compiled(const std::vector<int>& stage) {
    std::string text = "lanes " + std::to_string(lanes_of(stage)) + "\n";
    std::vector<int> lines;  // the value that each line after the first defines
    const auto line_of = [&](int v) {
      return " " +
             std::to_string(std::find(lines.rbegin(), lines.rend(), v).base() - lines.begin() - 1);
    };
    std::vector<Place> places;
    const int first_scalar = result_.scalars.size();
    for (int v : stage) {
      for (int arg : args_of(v)) {
        if (values_[arg].stage == stage_ || std::ranges::count(lines, arg)) continue;
        const Place x = input(arg, true);
        x.kind == Place::Kind::uniform ? result_.scalars.push_back(x.number) : places.push_back(x);
        text +=
            std::string("load ") + info(group_.values[arg].dtype).name + " " + access_of(x) + "\n";
        lines.push_back(arg);
      }
      const Group::Value& value = group_.values[v];
      text += std::string(value.kind == Kind::cast ? "cast " : "op ") + info(value.working).name;
      for (int arg : args_of(v)) text += line_of(arg);
      if (value.kind == Kind::op) text += " = " + formula_of(value.op, value.working);
      text += "\n";
      lines.push_back(v);
    }
    const size_t inputs = places.size();
    for (int v : stage) {
      if (values_[v].store < 0 && values_[v].last_use <= stage_) continue;
      const Place x =
          output(v, [](const Scheduler& self, const Place& x) { return self.suits(x, true); });
      const bool is_update = std::any_of(
          places.begin(), places.begin() + inputs,
          [&](const Place& other) { return other.kind == x.kind && other.number == x.number; });
      text += (is_update ? "update" : "store") + line_of(v) + " " + access_of(x) + "\n";
      places.push_back(x);
    }
    Schedule::Instruction& added = add(places);
    added.compiled = CompiledLoop::find(text, stage.size());
    added.first_scalar = first_scalar;
  }

  void finish_stage(const std::vector<int>& stage) {
    for (int v : stage) {
      State& state = values_[v];
      if (state.store < 0) continue;
      if (is_read_later(state.store)) {
        state.is_kept = true;
        late_stores_.push_back(v);
      } else {
        add_move(place_of(state.store), *state.place);
      }
    }
    for (int v : stage) {
      free_if_done(v);
      for (int arg : args_of(v)) free_if_done(arg);
    }
  }

  void free_if_done(int v) {
    State& state = values_[v];
    if (!state.place || state.is_kept || state.last_use > stage_) return;
    if (state.place->kind == Place::Kind::buffer) free_.push_back(state.place->number);
    state.place.reset();
  }

  void choose_tile() {
    int64_t bytes = 0;
    for (int width : widths_) bytes += width;
    // Operands that a later loop reads again should still be in the cache too.
    const int widest = widest_item(group_);
    const int64_t least = geometry_.is_transposed ? kLeastTransposedItems : kLeastItems;
    result_.tile_items = std::clamp(kTileBytes / (bytes + widest) / 64 * 64, least, kMostItems);
    const auto is_costly = [](const Group::Value& x) {
      return info(x.op).category.costly && !info(x.op).category.traced;
    };
    const int64_t streamed = geometry_.walk.size() * geometry_.arrays.size() * widest;
    if (streamed > kStreamedBytes && !geometry_.is_transposed &&
        std::ranges::any_of(group_.values, is_costly) && result_.instructions.size() < 8) {
      result_.tile_items = std::min(result_.tile_items, kStreamedItems * std::max(8 / widest, 1));
    }
    // The odd line keeps the buffers from sharing the sets of a cache.
    result_.buffer_bytes = result_.tile_items * widest + 64;
    if (result_.instructions.size() == 1 && !geometry_.is_transposed) result_.tile_items = 1 << 20;
  }

  const Group& group_;
  const Geometry& geometry_;
  Schedule result_;
  std::vector<State> values_;
  std::vector<int> loads_;          // the value that loads each operand, or -1
  std::vector<int> free_, widths_;  // of the buffers
  std::vector<int> late_stores_;    // values whose operand is still to be read when they are made
  int stage_ = 0, kept_ = 0;
};

}  // namespace

Geometry::Geometry(const Group& group)
    : numbers(group.operands.size(), -1), walk(group.shape, varying_operands(group)) {
  for (const Tensor* x : varying_operands(group)) {
    numbers[x - group.operands.data()] = arrays.size();
    arrays.push_back(x - group.operands.data());
  }
  walk.merge();
  std::tie(row_axis, is_transposed) = walk.choose_rows();
}

Schedule interpreted_schedule(const Group& group, const Geometry& geometry) {
  return std::move(Scheduler(group, geometry, single_stages(group), SIZE_MAX).result());
}

Schedule compiled_schedule(const Group& group, const Geometry& geometry, size_t least_ops) {
  return std::move(Scheduler(group, geometry, joined_stages(group), least_ops).result());
}

}  // namespace xt::cpu
