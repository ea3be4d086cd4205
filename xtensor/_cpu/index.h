// What the kernels that follow arrays of positions share.
#pragma once

#include "_cpu/backend.h"
#include "_cpu/walk.h"

namespace xt::cpu {

// Operand 0 is the plain side and operand 1 the indexed side; the positions follow.
inline Walk indexed_walk(const Tensor& plain, const Tensor& indexed,
                         std::span<const Index> indices) {
  Operands operands{&plain, &indexed};
  for (const Index& index : indices) operands.push_back(&index.positions);
  Walk walk(plain.shape, operands);
  walk.merge();
  return walk;
}

// Positions are checked as they are used, since another thread may change them at any time.
inline int64_t displacement(const char* at, int64_t extent, int64_t stride, int axis) {
  int64_t given;
  std::memcpy(&given, at, sizeof given);
  const int64_t position = given < 0 ? given + extent : given;
  if (uint64_t(position) >= uint64_t(extent)) [[unlikely]] {
    fail_index(given, axis, extent);
  }
  return position * stride;
}

}  // namespace xt::cpu
