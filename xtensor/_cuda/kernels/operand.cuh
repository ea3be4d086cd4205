// How maps and reductions read and write their operands, `Count` neighbours at a time.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

enum class Access {
  packed,     // the neighbours are contiguous and aligned: accesses of up to 16 bytes
  repeated,   // they are one broadcast item
  strided,    // one access each
  immediate,  // a scalar, whose bits stand in place of its Source
};

struct Source {
  char* data;
  i64 step;  // bytes between neighbours
};

// Operand number `K` of a kernel, which is stored as `Stored` and computed with as `T`. One that is
// `Still` is the same all through a reduction.
template <int K, class Stored, class T, Access How, bool Still = false>
struct Operand {
  using Item = Stored;
  static constexpr int kIndex = K;
  static constexpr bool kStill = Still;

  // The items are converted later, so that several loads can be in flight.
  template <int Count>
  static auto fetch(const Source& from, i64 offset, i64 skip) {
    if constexpr (How == Access::immediate) {
      return bit_cast<Pack<Stored, 1>>(from);
    } else if constexpr (How == Access::repeated) {
      return load_pack<Stored, 1>(from.data + offset);
    } else if constexpr (How == Access::packed) {
      return load_pack<Stored, Count>(from.data + offset + skip * sizeof(Stored));
    } else {
      Pack<Stored, Count> pack;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        pack.items[i] = load_pack<Stored, 1>(from.data + offset + (skip + i) * from.step).items[0];
      }
      return pack;
    }
  }

  template <int Count>
  static T item(const Pack<Stored, Count>& pack, int i) {
    return convert<T>(Stored(pack.items[Count > 1 ? i : 0]));
  }

  static void finish(const auto&) {}
};

// An operand that the kernel's function assigns to. Its items are stored by `finish`.
template <int K, class Stored, Access How>
struct Output {
  static constexpr int kIndex = K;
  static constexpr bool kStill = false;

  template <int Count>
  struct Draft {
    Source to;
    Pack<Stored, Count> pack;
  };

  template <int Count>
  static Draft<Count> fetch(const Source& to, i64 offset, i64 skip) {
    return {{to.data + offset + skip * to.step, to.step}};
  }

  template <int Count>
  static auto& item(Draft<Count>& draft, int i) {
    return draft.pack.items[i];
  }

  template <int Count>
  static void finish(const Draft<Count>& draft) {
    if constexpr (How == Access::packed) {
      *reinterpret_cast<Pack<Stored, Count>*>(draft.to.data) = draft.pack;
    } else {
#pragma unroll
      for (int i = 0; i < Count; ++i) store(draft.to.data + i * draft.to.step, draft.pack.items[i]);
    }
  }
};

}  // namespace
}  // namespace xt::cuda
