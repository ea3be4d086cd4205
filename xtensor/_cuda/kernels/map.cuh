// Elementwise ops, casts and copies.
#pragma once

#include "operand.cuh"

namespace xt::cuda {
namespace {

// A row of the op table, as a function of just the operands that it uses.
template <class Op, class Result>
struct Tabled {
  static Result apply(auto a) { return apply(a, a, a); }
  static Result apply(auto a, auto b) { return apply(a, b, b); }
  static Result apply(auto a, auto b, auto c) { return Result(Op::apply(a, b, c)); }
};

// NumPy's letter for the kind of a dtype, which for bfloat16 is 'V', and its item size.
constexpr int type_code(char kind, int itemsize) { return kind << 8 | itemsize; }

// Calls `visitor` with a value of the type that has this code.
template <class Visitor>
auto visit(int code, Visitor visitor) {
  using Int8 = signed char;
  // clang-format off
  switch (code) {
    case type_code('b', 1): return visitor(bool{});
    case type_code('i', 1): return visitor(Int8{});
    case type_code('u', 1): return visitor(Bits<1>{});
    case type_code('i', 2): return visitor(short{});
    case type_code('u', 2): return visitor(Bits<2>{});
    case type_code('i', 4): return visitor(int{});
    case type_code('u', 4): return visitor(unsigned{});
    case type_code('i', 8): return visitor(i64{});
    case type_code('u', 8): return visitor(u64{});
    case type_code('f', 2): return visitor(Float16{});
    case type_code('V', 2): return visitor(BFloat16{});
    case type_code('f', 4): return visitor(float{});
    case type_code('f', 8): return visitor(double{});
    case type_code('c', 8): return visitor(Complex<float>{});
    default:                return visitor(Complex<double>{});
  }
  // clang-format on
}

template <class T>
__noinline__ T load_any(int code, const char* from) {
  return visit(code, [=]<class Stored>(Stored) { return convert<T>(load<Stored>(from)); });
}

// The map for small arrays, which is bound by its launch. It reads dtypes at run time, so that an
// op is compiled once for each type that it works in, whatever it is given.
template <class Function, class Space, class... In>
struct SmallMap {
  static constexpr int kOperands = 1 + sizeof...(In);
  Source operands[kOperands];
  i64 count;
  i64 code[kOperands], immediate[kOperands];
  Space walk;

  template <class T, int K>
  T fetch(i64 offset) const {
    const auto bits = bit_cast<Pack<i64, 2>>(operands[K]);
    return load_any<T>(
        code[K], immediate[K] ? reinterpret_cast<const char*>(&bits) : operands[K].data + offset);
  }

  void operator()() const {
    if (first_thread() >= count) return;
    const auto place = walk.at(first_thread());
    const auto result =
        Function::apply(fetch<typename In::Item, In::kIndex>(place.offset[In::kIndex])...);
    char* out = operands[0].data + place.offset[0];
    visit(code[0], [=]<class Out>(Out) { store(out, convert<Out>(result)); });
  }
};

// A thread takes `Batch` packs of `Count` neighbours, which are contiguous in the output.
//
// Where an operand is transposed the map is `Tiled`: the walk then counts tiles, and a block's
// threads cover a few packs in each of many rows. So whole cache lines are used on either side.
template <class Function, int Count, int Batch, bool Tiled, class Space, class Out, class... In>
struct Map : Function {
  static constexpr int kOperands = 1 + sizeof...(In);
  static constexpr int kTilePacks = 8, kTileRows = kThreads / kTilePacks;
  Source operands[kOperands];
  i64 positions;      // of the walk
  i64 columns, rows;  // items along its first two axes
  i64 pack_step[kOperands], row_step[kOperands];
  Space walk;

  struct Spot {
    i64 offset[kOperands];
    int count;  // of the pack's items that lie within the array
  };

  Spot spot(i64 index) const {
    const i64 position = Tiled ? index / kThreads : index;
    const int across = Tiled ? threadIdx.x % kTilePacks : 0;
    const int down = Tiled ? threadIdx.x / kTilePacks : 0;
    const auto place = walk.at(position);
    const i64 left = columns - (place.column * (Tiled ? kTilePacks : 1) + across) * Count;
    const bool inside = position < positions && (!Tiled || place.row * kTileRows + down < rows);
    Spot found{{}, inside ? int(smaller<i64>(left, Count)) : 0};
#pragma unroll
    for (int k = 0; k < kOperands; ++k) {
      found.offset[k] = place.offset[k] + across * pack_step[k] + down * row_step[k];
    }
    return found;
  }

  // The recursion makes all loads before any store, which a compiler may not do by itself.
  template <int N, int Spots>
  void compute(const Spot* at, int skip) const {
    const auto finish = [&](auto&&... packs) {
      if constexpr (Spots > 1) compute<N, Spots - 1>(at + 1, skip);
      Pack<Out, N> result;
#pragma unroll
      for (int i = 0; i < N; ++i) {
        result.items[i] = convert<Out>(this->apply(In::item(packs, i)...));
      }
      char* out = operands[0].data + at->offset[0] + skip * sizeof(Out);
      *reinterpret_cast<Pack<Out, N>*>(out) = result;
      (In::finish(packs), ...);
    };
    finish(In::template fetch<N>(operands[In::kIndex], at->offset[In::kIndex], skip)...);
  }

  void operator()() const {
    const i64 first = i64{blockIdx.x} * (Batch * kThreads) + threadIdx.x;
    Spot spots[Batch];
    bool whole = true;
#pragma unroll
    for (int j = 0; j < Batch; ++j) {
      spots[j] = spot(first + j * kThreads);
      whole &= spots[j].count == Count;
    }
    if (whole) return compute<Count, Batch>(spots, 0);
    if constexpr (Count * Batch == 1) return;
#pragma unroll 1
    for (int j = 0; j < Batch; ++j) {
      const Spot at = spot(first + j * kThreads);
#pragma unroll 1
      for (int i = 0; i < at.count; ++i) compute<1, 1>(&at, i);
    }
  }
};

}  // namespace
}  // namespace xt::cuda
