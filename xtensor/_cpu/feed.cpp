#include "_cpu/feed.h"

namespace xt::cpu {
namespace {

// A block of lines that are folded across is about as large as the second-level cache. A smaller
// one would read memory in runs that are too short to stream.
constexpr int64_t kAcrossBytes = 512 << 10;
// A run that spans a small part of a window is taken from one.
constexpr int64_t kWindowBytes = 16 << 10, kTinyBytes = kWindowBytes / 8;

}  // namespace

Tile FedRuns::fetch(char* to, int64_t pitch, Tile tile, int64_t rows, int64_t columns) const {
  const int64_t size = setup_.stored_itemsize;
  if (rows > 1 && tile.row_stride == size && (tile.column_stride != size || columns == 1)) {
    fetch(to, pitch, {tile.data, tile.column_stride, tile.row_stride}, columns, rows);
    return {to, size, rows * size};
  }
  const int64_t first = (tile.data - kNoMemory) / size, step = tile.row_stride / size;
  setup_.watch.ignore([&] {
    if (columns == 1 || tile.column_stride == size) {
      return step == columns ? setup_.feed.produce(to, pitch, {first, rows * columns, 1, 0})
                             : setup_.feed.produce(to, pitch, {first, columns, rows, step});
    }
    for (int64_t row = 0; row < rows; ++row) {
      setup_.feed.produce(to + row * columns * size, pitch,
                          {first + row * step, 1, columns, tile.column_stride / size});
    }
  });
  return {to, columns * size, size};
}

// Where a tile that spans so many bytes lies in the window, which is moved on if it must be.
Tile FedRuns::look_through(Window& window, Tile tile, int64_t nbytes) const {
  if (!window.memory_) window.memory_.emplace(kWindowBytes * setup_.arrays);
  if (tile.data < window.begin_ || tile.data + nbytes > window.end_) {
    const int64_t size = setup_.stored_itemsize;
    const int64_t count =
        std::min(kWindowBytes / size, setup_.items - (tile.data - kNoMemory) / size);
    fetch(window.memory_->data(), kWindowBytes, {tile.data, 0, size}, 1, count);
    window.begin_ = tile.data, window.end_ = tile.data + count * size;
  }
  tile.data = window.memory_->data() + (tile.data - window.begin_);
  return tile;
}

// A run is cut only where it would be without a feed, or where the loops start a new block anyway.
void FedRuns::fold(const ReduceLoops& steps, char* totals, const Lines& run, Tile tile,
                   Window& window) const {
  const bool across = setup_.across;
  const bool direct = setup_.input.is_direct(tile, 1, across ? run.lines : run.length);
  const int64_t block = across ? kBlockLines : kBlockItems;
  const int64_t length = std::min(run.length, direct ? block : setup_.input.capacity() / run.lines);
  const int64_t line_bytes = length * setup_.stored_itemsize * setup_.arrays;
  const int64_t lines = std::min(run.lines, !direct  ? run.lines
                                            : across ? ceil_div(kAcrossBytes, 64 * line_bytes) * 64
                                                     : kBlockItems / length);
  const int64_t line_step = across ? tile.column_stride : tile.row_stride;
  const int64_t item_step = across ? tile.row_stride : tile.column_stride;
  const int64_t span =
      (run.lines - 1) * line_step + (run.length - 1) * item_step + setup_.stored_itemsize;
  // Windows would overlap without end if the runs that follow did not lie close by too.
  const bool is_tiny = span <= kTinyBytes && setup_.is_in_order;
  const int64_t pitch =
      is_tiny ? kWindowBytes : ceil_div(lines * length * setup_.stored_itemsize, 64) * 64 + 64;
  std::optional<Scratch<char>> memory;
  if (!is_tiny) memory.emplace(pitch * setup_.arrays);
  const auto fold_piece = [&](int64_t line, int64_t done) {
    Lines in = run;
    in.lines = std::min(lines, run.lines - line);
    in.length = std::min(length, run.length - done);
    if (across) std::swap(in.lines, in.length);
    in.position += done;
    in.centre += line * sizeof(double);
    const Tile wanted{tile.data + line * line_step + done * item_step, tile.row_stride,
                      tile.column_stride};
    Tile items = is_tiny ? look_through(window, wanted, span - (wanted.data - tile.data))
                         : fetch(memory->data(), pitch, wanted, in.lines, in.length);
    in.stride = direct && is_tiny ? items.row_stride : in.length * setup_.itemsize;
    Buffer buffer;
    for (int k = 0; k < setup_.arrays; ++k, items.data += pitch) {
      if (!direct) setup_.input.read(buffer.data, items, in.lines, in.length);
      in.data = direct ? items.data : buffer.data;
      if (run.results) in.results = run.results + k * kBufferBytes + line * setup_.result_itemsize;
      (across ? steps.fold_across : steps.fold_along)(
          totals + k * setup_.totals_pitch + line * steps.total_bytes, in);
    }
  };
  // In the order of memory.
  for (int64_t outer = 0; outer < (across ? run.length : run.lines);
       outer += across ? length : lines) {
    for (int64_t inner = 0; inner < (across ? run.lines : run.length);
         inner += across ? lines : length) {
      across ? fold_piece(inner, outer) : fold_piece(outer, inner);
    }
  }
}

}  // namespace xt::cpu
