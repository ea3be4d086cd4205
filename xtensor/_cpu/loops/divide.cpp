// Floor division and remainders of integers. Processors divide only floats in vectors, and the
// floor of a float quotient is exact while the float holds both operands.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T, bool Remainder>
void divide(char* out, const char* const* in, int64_t count) {
  using Real = ops::Either<sizeof(T) <= 2, float, double>;
  using Whole = ops::Either<sizeof(T) <= 2, int32_t, int64_t>;
  constexpr int64_t kBlock = 256;
  for (int64_t first = 0; first < count; first += kBlock) {
    const char *a = in[0] + first * sizeof(T), *b = in[1] + first * sizeof(T);
    char* to = out + first * sizeof(T);
    const int64_t length = count - first < kBlock ? count - first : kBlock;
    uint64_t sizes = 0;
    if constexpr (sizeof(T) == 8) {
      constexpr uint64_t kCentre = uint64_t{ops::is_signed<T>} << 52;
      for (int64_t i = 0; i < length; ++i) {
        sizes |= (load<T>(a + 8 * i) + kCentre) | (load<T>(b + 8 * i) + kCentre);
      }
    }
    if (sizes >> 53) {
      for (int64_t i = 0; i < length; ++i) {
        const T x = load<T>(a + 8 * i), y = load<T>(b + 8 * i);
        store(to + 8 * i, Remainder ? ops::floor_remainder(x, y) : ops::floor_quotient(x, y));
      }
      continue;
    }
    XT_INDEPENDENT
    for (int64_t i = 0; i < length; ++i) {
      const T x = load<T>(a + i * sizeof(T)), y = load<T>(b + i * sizeof(T));
      const Real quotient = Real(x) / Real(y | (y == 0));
      const Whole truncated = quotient, whole = truncated - (quotient < Real(truncated));
      store(to + i * sizeof(T), T(T(Remainder ? x - whole * y : whole) & -T(y != 0)));
    }
  }
}

}  // namespace

MapLoop division_loop(Op op, DType dtype) {
  return ops::visit(dtype, [op]<class E>(E) -> MapLoop {
    if constexpr (is_integer(E::dtype)) {
      if (op == Op::floor_divide || op == Op::floor_divide_as_python) {
        return divide<typename E::type, false>;
      }
      if (op == Op::remainder) return divide<typename E::type, true>;
    }
    return nullptr;
  });
}

}  // namespace xt::cpu::XT_ISA
