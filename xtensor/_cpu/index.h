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

// What a loop needs of an Index, small enough to stay in registers.
struct IndexedAxis {
  int64_t extent, stride;
  int axis;
  DType dtype;

  static IndexedAxis of(const Index& index) {
    return {index.extent, index.stride, index.axis, index.positions.dtype};
  }

  // Positions are checked as they are used, since another thread may change them at any time.
  int64_t displacement(const char* at) const {
    int64_t position = position_at(at);
    if (uint64_t(position) >= uint64_t(extent)) [[unlikely]] {
      if (position >= 0 || position < -extent) fail_index(position, axis, extent);
      position += extent;
    }
    return position * stride;
  }

  // A prefetch never faults, so it needs no check.
  void prefetch(const char* first, const char* at) const {
    __builtin_prefetch(
        reinterpret_cast<const char*>(uintptr_t(first) + uintptr_t(position_at(at)) * stride));
  }

 private:
  int64_t position_at(const char* at) const {
    const auto read = [at](auto item) -> int64_t {
      std::memcpy(&item, at, sizeof item);
      return item;
    };
    if (dtype == DType::int64) [[likely]] {
      return read(int64_t{});
    }
    return dtype == DType::int32    ? read(int32_t{})
           : dtype == DType::uint32 ? read(uint32_t{})
           : dtype == DType::uint8  ? read(uint8_t{})
           : dtype == DType::uint16 ? read(uint16_t{})
           : dtype == DType::int16  ? read(int16_t{})
           : dtype == DType::int8   ? read(int8_t{})
                                    : read(int64_t{});
  }
};

}  // namespace xt::cpu
