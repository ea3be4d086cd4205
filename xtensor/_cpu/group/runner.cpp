#include "_cpu/group/runner.h"

#include <thread>

namespace xt::cpu {
namespace {

// A transposed operand is read in strips of a few cache lines.
constexpr int64_t kStripRows = 16;
// Prefetching so much of a run sets the processor going on the rest.
constexpr int64_t kLeadBytes = 512;

int64_t in_lines(int64_t nbytes) { return ceil_div(nbytes, 64) * 64; }

// The parts of the scratch memory, in order.
int64_t pointer_bytes(const Job& job) {
  return in_lines(job.kernel.geometry.arrays.size() * sizeof(char*));
}
int64_t tile_bytes(const Job& job) { return in_lines(job.schedule.places.size() * sizeof(Tile)); }
int64_t scalar_bytes(const Job& job) {
  return in_lines(job.schedule.scalars.size() * CompiledLoop::kScalarBytes);
}
int64_t buffer_bytes(const Schedule& schedule) { return schedule.buffers * schedule.buffer_bytes; }

}  // namespace

int64_t Runner::scratch_bytes(const Job& job) {
  return pointer_bytes(job) + tile_bytes(job) + scalar_bytes(job) +
         std::max(buffer_bytes(job.schedule), buffer_bytes(job.kernel.interpreted));
}

Workspaces::Workspaces(int64_t nbytes)
    : count_(thread_count()), pitch_(64 + in_lines(nbytes)), memory_(count_ * pitch_) {
  for (int k = 0; k < count_; ++k) new (&memory_[k * pitch_]) std::atomic_flag();
}

Workspaces::Claim::Claim(const Workspaces& all) {
  thread_local int last = 0;  // which is likely to be in this core's cache
  for (int tries = 1;; ++last, ++tries) {
    if (last >= all.count_) last = 0;
    flag_ = reinterpret_cast<std::atomic_flag*>(&all.memory_[last * all.pitch_]);
    if (!flag_->test_and_set(std::memory_order_acquire)) return;
    if (tries > all.count_) std::this_thread::yield();  // the pool has just been made larger
  }
}

Runner::Runner(const Job& job, char* scratch)
    : job_(job),
      walk_(job.kernel.geometry.walk),
      at_(reinterpret_cast<char**>(scratch)),
      tiles_(reinterpret_cast<Tile*>(scratch + pointer_bytes(job))),
      scalars_(scratch + pointer_bytes(job) + tile_bytes(job)),
      buffers_(scalars_ + scalar_bytes(job)) {
  for (char* to = scalars_; int operand : job.schedule.scalars) {
    const Tensor& x = job.kernel.group.operands[operand];
    x.immediate ? std::memcpy(to, job.addresses[operand], CompiledLoop::kScalarBytes)
                : std::memcpy(to, job.addresses[operand], itemsize(x.dtype));
    to += CompiledLoop::kScalarBytes;
  }
}

void Runner::produce(int64_t begin, int64_t end, char* to, int64_t pitch) {
  sink_pitch_ = pitch;
  const int64_t before = begin * itemsize(job_.kernel.group.operands.back().dtype);
  sink_ = reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(to) - before);
  run(begin, end);
}

void Runner::prefetch(int64_t begin, int64_t count) const {
  const std::vector<int>& arrays = job_.kernel.geometry.arrays;
  for (size_t k = 0; k < arrays.size(); ++k) {
    const char* data = job_.addresses[arrays[k]];
    const int64_t step = walk_.stride(0, k);
    if (!data || step <= 0 || step > 16) continue;
    for (int64_t axis = 0, rest = begin; rest; rest /= walk_.extent(axis++)) {
      data += rest % walk_.extent(axis) * walk_.stride(axis, k);
    }
    for (int64_t at = 0; at < std::min<int64_t>(count * step, kLeadBytes); at += 64)
      __builtin_prefetch(data + at, 0, 2);
  }
}

void Runner::advance(int axis, int64_t steps) {
  if (steps == 0) return;
  for (size_t k = 0; k < job_.kernel.geometry.arrays.size(); ++k)
    at_[k] += steps * walk_.stride(axis, k);
}

// A range is cut into boxes, each of which takes a part of one axis and all of those within it.
void Runner::run(int64_t begin, int64_t end) {
  const std::vector<int>& arrays = job_.kernel.geometry.arrays;
  while (begin < end) {
    for (size_t k = 0; k < arrays.size(); ++k) at_[k] = job_.addresses[arrays[k]];
    const int sinks = sink_ ? job_.kernel.group.closing->count : 0;
    for (int k = 0; k < sinks; ++k) at_[arrays.size() - sinks + k] = sink_ + k * sink_pitch_;
    int top = -1;
    int64_t inner = 1, count = 0;
    for (int64_t axis = 0, rest = begin; top < 0 || rest; ++axis) {
      const int64_t extent = walk_.extent(axis), index = rest < extent ? rest : rest % extent;
      rest = rest < extent ? 0 : rest / extent;
      advance(axis, index);
      if (top >= 0) continue;
      if (index == 0 && axis + 1 < walk_.ndim() && inner * extent <= end - begin) {
        inner *= extent;
      } else {
        top = axis;
        count = std::min((end - begin) / inner, extent - index);
      }
    }
    run_box(top, top, count);
    begin += count * inner;
  }
}

// The box has `count` positions on the axis `top`. Those outside `axis` have been chosen.
void Runner::run_box(int axis, int top, int64_t count) {
  const auto extent_of = [&](int axis) {
    return axis > top ? 1 : axis == top ? count : walk_.extent(axis);
  };
  const int row_axis = job_.kernel.geometry.row_axis;
  if (axis == row_axis) --axis;
  if (axis == 0) return run_window(job_.schedule, {0, 0, extent_of(row_axis), extent_of(0)});
  const int64_t extent = extent_of(axis);
  for (int64_t i = 0; i < extent; ++i, advance(axis, 1)) run_box(axis - 1, top, count);
  advance(axis, -extent);
}

void Runner::run_window(const Schedule& schedule, Window window) {
  const int64_t widest = job_.kernel.geometry.is_transposed
                             ? schedule.tile_items / std::min(window.rows, kStripRows)
                             : schedule.tile_items;
  // Long rows are cut evenly, so that the last piece is not too narrow.
  int64_t columns = window.columns;
  if (columns > widest)
    columns = std::min(widest, ceil_div(columns, 64 * ceil_div(columns, widest)) * 64);
  const int64_t rows = window.rows == 1 ? 1 : schedule.tile_items / columns;
  for (int64_t row = 0; row < window.rows; row += rows) {
    for (int64_t column = 0; column < window.columns; column += columns) {
      const Window tile{window.row + row, window.column + column, std::min(rows, window.rows - row),
                        std::min(columns, window.columns - column)};
      const int64_t length = schedule.is_packed ? tile.rows * tile.columns : tile.columns;
      length >= schedule.lanes || schedule.is_padded ? run_tile(schedule, tile)
                                                     : run_window(job_.kernel.interpreted, tile);
    }
  }
}

Tile Runner::locate(const Schedule& schedule, const Schedule::Place& x, const Window& tile) const {
  using enum Schedule::Place::Kind;
  if (x.kind == buffer) {
    return {buffers_ + x.number * schedule.buffer_bytes, tile.columns * x.itemsize, x.itemsize};
  }
  if (x.kind == uniform) return {job_.addresses[x.number], 0, 0};
  return {at_[x.number] + tile.row * x.row_stride + tile.column * x.column_stride, x.row_stride,
          x.column_stride};
}

void Runner::run_tile(const Schedule& schedule, const Window& tile) {
  const int64_t rows = tile.rows, columns = tile.columns;
  if (std::exchange(last_schedule_, &schedule) != &schedule) std::ranges::fill(kept_, Kept{});
  for (const Schedule::Instruction& instruction : schedule.instructions) {
    const Schedule::Place* places = &schedule.places[instruction.first_place];
    Tile own[1 + kMaxArity];
    Tile* tiles = instruction.compiled ? tiles_ : own;
    bool is_dense = true;
    for (int k = 0; k < instruction.places; ++k) {
      tiles[k] = locate(schedule, places[k], tile);
      is_dense &= tiles[k].column_stride == places[k].itemsize &&
                  (rows == 1 || tiles[k].row_stride == columns * places[k].itemsize);
    }
    if (instruction.compiled) {
      const char* scalars = scalars_ + instruction.first_scalar * CompiledLoop::kScalarBytes;
      const int64_t length = std::max<int64_t>(rows * columns, schedule.lanes);
      is_dense ? instruction.compiled->function()(tiles, scalars, 1, length)
               : instruction.compiled->function()(tiles, scalars, rows, columns);
    } else if (instruction.loop) {
      for (int64_t row = 0; row < (is_dense ? 1 : rows); ++row) {
        const char* inputs[kMaxArity];
        for (int k = 1; k < instruction.places; ++k)
          inputs[k - 1] = tiles[k].data + row * tiles[k].row_stride;
        instruction.loop(tiles[0].data + row * tiles[0].row_stride, inputs,
                         is_dense ? rows * columns : columns);
      }
    } else if (const Kept shown{tiles[1].data, rows, columns};
               instruction.keeps < 0 || std::exchange(kept_[instruction.keeps], shown) != shown) {
      if (tiles[0].data == tiles[1].data) continue;
      const bool is_run = is_dense || (places[1].kind == Schedule::Place::Kind::uniform &&
                                       places[0].kind == Schedule::Place::Kind::buffer);
      is_run ? instruction.move(tiles[0], tiles[1], 1, rows * columns)
             : instruction.move(tiles[0], tiles[1], rows, columns);
    }
  }
}

}  // namespace xt::cpu
