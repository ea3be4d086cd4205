// Strided copies, by item size. They feed every other loop with contiguous data.

#include "_cpu/loops/entries.h"
#include "_cpu/loops/transpose.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

Tile transposed(Tile tile) { return {tile.data, tile.column_stride, tile.row_stride}; }

Tile at(Tile tile, int64_t row, int64_t column) {
  tile.data += row * tile.row_stride + column * tile.column_stride;
  return tile;
}

template <class T>
void move_items(Tile to, Tile from, int64_t rows, int64_t columns) {
  if (columns < 8 && rows > columns) {
    return move_items<T>(transposed(to), transposed(from), columns, rows);
  }
  for (int64_t row = 0; row < rows; ++row) {
    char* target = at(to, row, 0).data;
    const char* source = at(from, row, 0).data;
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) {
      store(target + i * to.column_stride, load<T>(source + i * from.column_stride));
    }
  }
}

template <class T, int N>
void transpose_block(Tile to, Tile from) {
  transpose_lines<T, N>([=](int i) { return from.data + i * from.column_stride; },
                        [=](int i, auto line) { store(to.data + i * to.row_stride, line); });
}

// Short axes, as of points or pixels. With K known, the compiler turns these loops into shuffles.
// A dense tile of K columns is split into its columns, joined from them, or filled from just one.
enum class Weave { split, join, repeat };

template <class T, Weave weave, int K>
void weave_items(char* woven, char* lines, int64_t line_stride, int64_t count) {
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    for (int k = 0; k < K; ++k) {
      char* item = woven + (i * K + k) * sizeof(T);
      char* own = lines + (weave == Weave::repeat ? 0 : k * line_stride) + i * sizeof(T);
      weave == Weave::split ? store(own, load<T>(item)) : store(item, load<T>(own));
    }
  }
}

template <class T, Weave weave>
bool try_weave(Tile woven, Tile lines, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  if (woven.column_stride != kSize || woven.row_stride != columns * kSize ||
      lines.row_stride != kSize) {
    return false;
  }
  const auto loop = columns == 2   ? weave_items<T, weave, 2>
                    : columns == 3 ? weave_items<T, weave, 3>
                    : columns == 4 ? weave_items<T, weave, 4>
                    : columns == 8 ? weave_items<T, weave, 8>
                                   : nullptr;
  if (loop) loop(woven.data, lines.data, lines.column_stride, rows);
  return loop;
}

template <class T>
bool try_short_axis(Tile to, Tile from, int64_t rows, int64_t columns) {
  if (rows < columns) return try_short_axis<T>(transposed(to), transposed(from), columns, rows);
  if (rows < 16) return false;
  if (from.column_stride == 0) return try_weave<T, Weave::repeat>(to, from, rows, columns);
  // Rows of one whole vector are better left to `transpose`.
  if (kVectorBytes == 32 && columns == kLanes<T>) return false;
  return try_weave<T, Weave::join>(to, from, rows, columns) ||
         try_weave<T, Weave::split>(from, to, rows, columns);
}

// `to` is contiguous along its rows and `from` along its columns.
template <class T>
void transpose(Tile to, Tile from, int64_t rows, int64_t columns) {
  constexpr int N = kLanes<T> < 16 ? kLanes<T> : 16;
  if (rows < N || columns < N) return move_items<T>(to, from, rows, columns);
  // The last block of a row or column steps back to fit, and copies some items twice.
  for (int64_t column = 0; column < columns; column += N) {
    const int64_t c = column + N < columns ? column : columns - N;
    for (int64_t row = 0; row < rows; row += N) {
      const int64_t r = row + N < rows ? row : rows - N;
      transpose_block<T, N>(at(to, r, c), at(from, r, c));
    }
  }
}

// On AMD processors memcpy is ten times slower if the target lies a few bytes past the source
// within their pages, as it does in `a[1:] = b[:-1]`. Loading a block before storing it avoids
// that.
void copy_bytes(char* to, const char* from, int64_t count) {
  using Bytes = Vector<char>;
  constexpr int64_t kBlock = 8 * kVectorBytes;
  const bool is_close =
      (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) - 1) % 4096 < 63;
  for (; is_close && count >= kBlock; to += kBlock, from += kBlock, count -= kBlock) {
    Bytes block[8];
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) block[k] = load<Bytes>(from + k * kVectorBytes);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) store(to + k * kVectorBytes, block[k]);
  }
  std::memcpy(to, from, count);
}

template <class T>
void move(Tile to, Tile from, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  if (kSize <= 8 && rows > 1 && try_short_axis<T>(to, from, rows, columns)) return;
  if (to.column_stride == kSize && columns >= 8) {
    if (from.column_stride == kSize) {
      for (int64_t row = 0; row < rows; ++row) {
        copy_bytes(at(to, row, 0).data, at(from, row, 0).data, columns * kSize);
      }
      return;
    }
    if (from.column_stride == 0) {
      for (int64_t row = 0; row < rows; ++row) {
        char* target = at(to, row, 0).data;
        const T item = load<T>(at(from, row, 0).data);
        for (int64_t i = 0; i < columns; ++i) store(target + i * kSize, item);
      }
      return;
    }
  }
  if constexpr (kSize <= 8) {
    if (to.column_stride == kSize && from.row_stride == kSize) {
      return transpose<T>(to, from, rows, columns);
    }
    if (to.row_stride == kSize && from.column_stride == kSize) {
      return transpose<T>(transposed(to), transposed(from), columns, rows);
    }
  }
  move_items<T>(to, from, rows, columns);
}

}  // namespace

MoveLoop move_loop(int itemsize) {
  return ops::visit_size(itemsize, []<class T>(T) -> MoveLoop { return move<T>; });
}

}  // namespace xt::cpu::XT_ISA
