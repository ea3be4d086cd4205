// Floor division and remainders of integers. Processors divide only floats in vectors, and the
// floor of a float quotient is exact while the float holds both operands.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

// By one divisor of 2 or more, with Granlund and Montgomery's multiplication. For a negative x,
// the floor is the complement of the quotient of x's complement.
template <class T, bool Remainder>
void divide_by_constant(char* out, const char* in, int64_t count, T divisor) {
  using Word = ops::Either<sizeof(T) <= 2, uint16_t, uint32_t>;
  using Double = ops::Either<sizeof(T) <= 2, uint32_t, uint64_t>;
  constexpr int kBits = 8 * sizeof(Word);
  const int length = 64 - __builtin_clzll(divisor - 1);
  // A byte leaves room in its word for all of the reciprocal.
  const uint64_t above = sizeof(T) == 1 ? 1 : (uint64_t{1} << length) - divisor;
  const Word factor = (above << kBits) / divisor + 1;
  const auto high = [](Word a, Word b) { return Word(Double(a) * b >> kBits); };
  // A shift of narrow words by a variable would be widened, and a product is not.
  const Word shift = Double{1} << (kBits + 1 - length), whole = -Word(length == 1);
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    const T x = load<T>(in + i * sizeof(T));
    const Word sign = -Word(x < 0), size = Word(x) ^ sign, part = high(size, factor);
    const Word sum = part + Word(Word(size - part) >> 1);
    const Word quotient = sign ^ (sizeof(T) == 1   ? part
                                  : sizeof(T) == 2 ? Word(high(sum, shift) | (sum & whole))
                                                   : sum >> (length - 1));
    store(out + i * sizeof(T), T(Remainder ? Word(x) - Double(quotient) * divisor : quotient));
  }
}

template <class T, bool Remainder>
void divide(char* out, const char* const* in, int64_t count) {
  if constexpr (sizeof(T) <= 4) {
    const T divisor = count >= 32 ? load<T>(in[1]) : 0;
    if (divisor >= 2 && !std::memcmp(in[1], in[1] + sizeof(T), (count - 1) * sizeof(T)))
      return divide_by_constant<T, Remainder>(out, in[0], count, divisor);
  }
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
