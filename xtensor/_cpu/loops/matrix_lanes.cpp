// Moves small matrices between a dense stack and the lanes of vectors, by shuffles.

#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
namespace {

using V = Vector<double>;
constexpr int N = kLanes<double>;
constexpr auto kEach = std::make_index_sequence<N>();

// Lane i gets item `place(i)` of two or three vectors laid end to end.
template <int Count, auto place, size_t... I>
V pick(const V* from, std::index_sequence<I...>) {
  const V two = __builtin_shufflevector(from[0], from[1], place(I) % (2 * N)...);
  if constexpr (Count == 2) return two;
  return __builtin_shufflevector(two, from[Count - 1], (place(I) < 2 * N ? I : place(I) - N)...);
}

// Item `place(i)` for vector `Part`, when the items of `Radix` vectors are dealt out in turn, or
// gathered again.
template <int Radix, int Part, bool Deals>
constexpr int place(int i) {
  return Deals ? Radix * i + Part : (Part * N + i) % Radix * N + (Part * N + i) / Radix;
}

// Dealing out among `Items` piles is dealing out among each of its prime factors in turn.
template <int Items, bool Deals, int Left = Items>
[[gnu::always_inline]] inline void deal(V (&v)[Items]) {
  if constexpr (Left > 1) {
    constexpr int kRadix = Left % 2 ? 3 : 2, kGroups = Items / kRadix;
    V next[Items];
#pragma GCC unroll 8
    for (int group = 0; group < kGroups; ++group) {
      const auto at = [=](int k, bool dealt) {
        return dealt ? k * kGroups + group : group * kRadix + k;
      };
      [&]<int... K>(std::integer_sequence<int, K...>) {
        const V from[] = {v[at(K, !Deals)]...};
        ((next[at(K, Deals)] = pick<kRadix, place<kRadix, K, Deals>>(from, kEach)), ...);
      }(std::make_integer_sequence<int, kRadix>());
    }
#pragma GCC unroll 16
    for (int k = 0; k < Items; ++k) v[k] = next[k];
    deal<Items, Deals, Left / kRadix>(v);
  }
}

template <class T, int Items, bool In>
void move(double* buffer, int pitch, char* stack, int64_t bundles) {
  using Stored = Vector<T, N>;
  for (V* lanes = reinterpret_cast<V*>(buffer); bundles--; lanes += pitch) {
    V v[Items];
#pragma GCC unroll 16
    for (int k = 0; k < Items; ++k)
      v[k] = In ? __builtin_convertvector(load<Stored>(stack + k * sizeof(Stored)), V) : lanes[k];
    deal<Items, In>(v);
#pragma GCC unroll 16
    for (int k = 0; k < Items; ++k, stack += sizeof(Stored))
      In ? void(lanes[k] = v[k]) : store(stack, __builtin_convertvector(v[k], Stored));
  }
}

template <int Items>
MatrixMove move_for(DType dtype, bool in) {
  if (dtype == DType::float64) return in ? move<double, Items, true> : move<double, Items, false>;
  return in ? move<float, Items, true> : move<float, Items, false>;
}

}  // namespace

MatrixMove matrix_move(DType dtype, int items, bool in) {
  switch (items) {
    case 1:
      return move_for<1>(dtype, in);
    case 2:
      return move_for<2>(dtype, in);
    case 3:
      return move_for<3>(dtype, in);
    case 4:
      return move_for<4>(dtype, in);
    case 9:
      return move_for<9>(dtype, in);
    case 16:
      return move_for<16>(dtype, in);
  }
  return nullptr;
}

}  // namespace xt::cpu::XT_ISA
