#include "_cpu/stage.h"

namespace xt::cpu {

void Stage::read(char* buffer, Tile tile, int64_t rows, int64_t columns) const {
  const MoveLoop move = loops->move(itemsize(stored_));
  if (stored_ == working_) return move(dense(buffer, columns), tile, rows, columns);
  Buffer packed;
  if (!is_dense(tile, rows, columns)) {
    move(dense(packed.data, columns), tile, rows, columns);
    tile.data = packed.data;
  }
  loops->cast(stored_, working_)(buffer, &tile.data, rows * columns);
}

void Stage::write(Tile tile, char* buffer, int64_t rows, int64_t columns) const {
  Buffer packed;
  if (stored_ != working_) {
    const bool in_place = is_dense(tile, rows, columns);
    loops->cast(working_, stored_)(in_place ? tile.data : packed.data, &buffer, rows * columns);
    if (in_place) return;
    buffer = packed.data;
  }
  loops->move(itemsize(stored_))(tile, dense(buffer, columns), rows, columns);
}

}  // namespace xt::cpu
