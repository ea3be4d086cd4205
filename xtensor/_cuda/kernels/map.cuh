// Elementwise ops, casts and copies. A thread takes `Count` neighbours along the innermost axis.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

enum class Access {
  packed,     // the neighbours are contiguous and aligned: one access of up to 16 bytes
  repeated,   // they are one broadcast item
  strided,    // one access each
  immediate,  // a scalar, whose bits stand in place of the address
  unused,
};

template <class T, Access How>
struct Operand {
  using Stored = T;
  static constexpr Access kAccess = How;
};

// Calls `visitor` with a value of the type that tensor.py numbers `code`.
template <class Visitor>
auto visit(int code, Visitor visitor) {
  using Int8 = signed char;
  // clang-format off
  switch (code) {
    case 0:  return visitor(bool{});
    case 1:  return visitor(Int8{});
    case 2:  return visitor(Bits<1>{});
    case 3:  return visitor(short{});
    case 4:  return visitor(Bits<2>{});
    case 5:  return visitor(int{});
    case 6:  return visitor(unsigned{});
    case 7:  return visitor(i64{});
    case 8:  return visitor(u64{});
    case 9:  return visitor(Float16{});
    case 10: return visitor(BFloat16{});
    case 11: return visitor(float{});
    case 12: return visitor(double{});
    case 13: return visitor(Complex<float>{});
    default: return visitor(Complex<double>{});
  }
  // clang-format on
}

template <class Working>
__noinline__ Working load_any(int code, const char* from) {
  return visit(code, [=]<class T>(T) { return convert<Working>(load<T>(from)); });
}

// The map for small arrays, which is bound by its launch. It reads dtypes at run time, so that an
// op is compiled once for each type that it works in, whatever it is given.
template <class Function, class First, class T, class Result, int Arity, class Space>
struct SmallMap {
  char* data[8];  // as for Map
  i64 count;
  i64 code[4];
  i64 immediate[4];
  Space walk;

  template <class Working, int K>
  Working fetch(i64 offset) const {
    if constexpr (K > Arity) return Working{};
    const Pack<char*, 2> bits = {{data[2 * K], data[2 * K + 1]}};
    const char* from = immediate[K] ? reinterpret_cast<const char*>(&bits) : data[2 * K] + offset;
    return load_any<Working>(code[K], from);
  }

  void operator()() const {
    const i64 index = first_thread();
    if (index >= count) return;
    const auto [offset, column] = walk.at(index);
    const Result result = Result(Function::apply(fetch<First, 1>(offset[1]), fetch<T, 2>(offset[2]),
                                                 fetch<T, 3>(offset[3])));
    char* out = data[0] + offset[0];
    visit(code[0], [=]<class Out>(Out) { store(out, convert<Out>(result)); });
  }
};

// The keys that argsort hands to the library's sort.
template <Order Direction>
struct SortKey {
  template <class T>
  static auto apply(T a, T, T) {
    return order_key<T>(bit_cast<Bits<sizeof(T)>>(a), Direction);
  }
};

// `Function` takes a `First` and two `T`s, and gives a `Result`.
template <class Function, class First, class T, class Result, int Count, class Space, class Out,
          class A, class B, class C>
struct Map {
  char* data[8];  // for each operand its address, and the upper half of a 16-byte immediate
  i64 packs;
  i64 columns;  // items along the innermost axis
  i64 step[4];  // bytes between them
  Space walk;

  template <class In, int K, class Working>
  void fetch(Working (&items)[Count], i64 offset, int valid) const {
    using Stored = typename In::Stored;
    if constexpr (In::kAccess == Access::immediate || In::kAccess == Access::repeated) {
      const struct {
        char *low, *high;
      } bits = {data[2 * K], data[2 * K + 1]};
      const Stored item = In::kAccess == Access::repeated ? load<Stored>(bits.low + offset)
                                                          : bit_cast<Stored>(bits);
#pragma unroll
      for (int i = 0; i < Count; ++i) items[i] = convert<Working>(item);
    } else if (In::kAccess == Access::packed && valid == Count) {
      const auto pack = load_pack<Stored, Count>(data[2 * K] + offset);
#pragma unroll
      for (int i = 0; i < Count; ++i) items[i] = convert<Working>(Stored(pack.items[i]));
    } else if (In::kAccess != Access::unused) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (i < valid)
          items[i] = convert<Working>(load<Stored>(data[2 * K] + offset + i * step[K]));
      }
    }
  }

  void operator()() const {
    using Stored = typename Out::Stored;
    for (i64 index = first_thread(); index < packs; index += all_threads()) {
      const auto place = walk.at(index);
      const int valid = Count == 1 ? 1 : smaller<i64>(Count, columns - place.column * Count);
      First a[Count] = {};
      T b[Count] = {}, c[Count] = {};
      fetch<A, 1>(a, place.offset[1], valid);
      fetch<B, 2>(b, place.offset[2], valid);
      fetch<C, 3>(c, place.offset[3], valid);
      Pack<Stored, Count> pack;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        pack.items[i] = convert<Stored>(Result(Function::apply(a[i], b[i], c[i])));
      }
      char* out = data[0] + place.offset[0];
      if (Out::kAccess == Access::packed && valid == Count) {
        *reinterpret_cast<Pack<Stored, Count>*>(out) = pack;
      } else {
#pragma unroll
        for (int i = 0; i < Count; ++i) {
          if (i < valid) store(out + i * step[0], pack.items[i]);
        }
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
