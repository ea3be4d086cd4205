// Carries tiles of any layout and dtype to and from the small dense buffers that loops work on.
#pragma once

#include <algorithm>

#include "_cpu/loops.h"

namespace xt::cpu {

// Small enough that the buffers of one op stay in the first-level cache.
constexpr int64_t kBufferBytes = 8192;

struct alignas(64) Buffer {
  Buffer() {}
  char data[kBufferBytes];
};

class Stage {
 public:
  Stage() = default;
  // Between memory that holds `stored` items and a loop that works on `working` ones.
  Stage(DType stored, DType working) : stored_(stored), working_(working) {}

  // How many items a Buffer takes.
  int64_t capacity() const {
    return kBufferBytes / std::max(itemsize(stored_), itemsize(working_));
  }
  // Whether a loop can work on this many rows as one run, where they lie.
  bool is_direct(Tile tile, int64_t rows, int64_t columns) const {
    return stored_ == working_ && is_dense(tile, rows, columns);
  }

  void read(char* buffer, Tile tile, int64_t rows, int64_t columns) const;
  void write(Tile tile, char* buffer, int64_t rows, int64_t columns) const;

  // A run of items as a dense one: where it lies if possible, and else in `buffer`.
  const char* view(Buffer& buffer, char* data, int64_t stride, int64_t count) const {
    if (is_direct({data, 0, stride}, 1, count)) return data;
    read(buffer.data, {data, 0, stride}, 1, count);
    return buffer.data;
  }
  // Has `produce(to)` make a dense run of items, which ends up at `data`.
  template <class Produce>
  void emit(char* data, int64_t stride, int64_t count, const Produce& produce) const {
    if (is_direct({data, 0, stride}, 1, count)) return produce(data);
    Buffer buffer;
    produce(buffer.data);
    write({data, 0, stride}, buffer.data, 1, count);
  }

 private:
  bool is_dense(Tile tile, int64_t rows, int64_t columns) const {
    const int64_t size = itemsize(stored_);
    return (columns == 1 || tile.column_stride == size) &&
           (rows == 1 || tile.row_stride == columns * size);
  }
  Tile dense(char* data, int64_t columns) const {
    return {data, columns * itemsize(stored_), itemsize(stored_)};
  }

  DType stored_, working_;
};

}  // namespace xt::cpu
