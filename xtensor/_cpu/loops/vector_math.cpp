// The loops of the vectorised transcendental functions.
#include "_cpu/loops/vector_math.h"

#include "_cpu/loops/entries.h"

namespace xt::cpu::XT_ISA {
namespace {

void tan_loop(char* out, const char* const* in, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    store(out + 8 * i, from_libm<Op::tan>(load<double>(in[0] + 8 * i)));
  }
}

template <class T, auto function>
[[gnu::flatten]] void loop(char* out, const char* const* in, int64_t count) {
  using V = Vector<T>;
  constexpr bool binary = std::is_invocable_v<decltype(function), V, V>;
  const char *a = in[0], *b = in[binary];
  const auto apply = [](V x, [[maybe_unused]] V y) {
    if constexpr (binary)
      return function(x, y);
    else
      return function(x);
  };
  for (; count >= kLanes<T>; count -= kLanes<T>, a += sizeof(V), b += sizeof(V), out += sizeof(V)) {
    store(out, apply(load<V>(a), load<V>(b)));
  }
  if (count > 0) store_first(out, apply(load_first<V>(a, count), load_first<V>(b, count)), count);
}

template <class T>
MapLoop loop_for(Op op) {
  using M = Math<T>;
  if constexpr (kHasFma) {  // without it, precise_log is not precise
    if (op == Op::pow) return loop<T, M::pow>;
  }
  // clang-format off
  switch (op) {
    case Op::exp:   return loop<T, M::exp>;
    case Op::expm1: return loop<T, M::expm1>;
    case Op::sinh:  return loop<T, M::template hyperbolic<true>>;
    case Op::cosh:  return loop<T, M::template hyperbolic<false>>;
    case Op::tanh:  return loop<T, M::tanh>;
    case Op::expit: return loop<T, M::expit>;
    case Op::erf:   return loop<T, M::erf>;
    case Op::erfc:  return loop<T, M::erfc>;
    case Op::ndtr:  return loop<T, M::ndtr>;
    case Op::log:   return loop<T, M::template log<Op::log>>;
    case Op::log2:  return loop<T, M::template log<Op::log2>>;
    case Op::log10: return loop<T, M::template log<Op::log10>>;
    case Op::log1p: return loop<T, M::log1p>;
    case Op::acosh: return loop<T, M::acosh>;
    case Op::sin:   return loop<T, M::template trigonometric<Op::sin>>;
    case Op::cos:   return loop<T, M::template trigonometric<Op::cos>>;
    default:        return nullptr;
  }
  // clang-format on
}

}  // namespace

MapLoop vector_math_loop(Op op, DType dtype) {
  if (dtype == DType::float32) return loop_for<float>(op);
  if (dtype == DType::float64) return op == Op::tan ? tan_loop : loop_for<double>(op);
  return nullptr;
}

}  // namespace xt::cpu::XT_ISA
