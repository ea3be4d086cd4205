// The vectorised functions as loops.
#include "_cpu/loops/vector_math.h"

#include "_cpu/loops/entries.h"
#include "_cpu/loops/vector_inverse.h"
#include "_ops/complex.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T, auto function>
[[gnu::flatten, gnu::noinline]] void whole_vectors(char* out, const char* a, const char* b,
                                                   int64_t count) {
  using V = Vector<T>;
  for (; count > 0; --count, a += sizeof(V), b += sizeof(V), out += sizeof(V)) {
    if constexpr (std::is_invocable_v<decltype(function), V, V>) {
      store(out, function(load<V>(a), load<V>(b)));
    } else {
      store(out, function(load<V>(a)));
    }
  }
}

// The tail takes the very instructions of the body, or a NaN could come out with another sign.
template <class T, auto function>
void loop(char* out, const char* const* in, int64_t count) {
  using V = Vector<T>;
  const char *a = in[0], *b = in[std::is_invocable_v<decltype(function), V, V>];
  const int64_t whole = count / kLanes<T>, left = count % kLanes<T>, done = whole * sizeof(V);
  // Being volatile, this keeps the compiler from making a copy of the code for the tail.
  auto* volatile const run = whole_vectors<T, function>;
  if (whole) run(out, a, b, whole);
  if (left == 0) return;
  alignas(V) char tail[2][sizeof(V)];
  store(tail[0], load_first<V>(a + done, left));
  store(tail[1], load_first<V>(b + done, left));
  run(tail[0], tail[0], tail[1], 1);
  store_first(out + done, load<V>(tail[0]), left);
}

// The magnitudes of complex numbers, whose parts are first set apart.
template <class T>
void magnitudes(char* out, const char* const* in, int64_t count) {
  constexpr int64_t kRun = 256;
  for (int64_t first = 0; first < count; first += kRun) {
    alignas(64) char parts[2][kRun * sizeof(T)];
    const int64_t length = count - first < kRun ? count - first : kRun;
    constexpr int64_t kSize = sizeof(T);
    move_loop(kSize)({parts[0], kSize, sizeof parts[0]},
                     {const_cast<char*>(in[0]) + 2 * kSize * first, 2 * kSize, kSize}, length, 2);
    const char* const both[] = {parts[0], parts[1]};
    loop<T, Inverse<T>::magnitude>(out + kSize * first, both, length);
  }
}

// Of the complex numbers in two vectors, with the roundings of the op table's.
template <class V, size_t... Lane>
V multiply_pairs(V a, V b, std::index_sequence<Lane...>) {
  const V crossed = V{a[Lane | 1]...} * V{b[Lane ^ 1]...};
  return V{a[Lane & ~1]...} * b + crossed * V{(Lane % 2 ? 1 : -1)...};
}

template <class T>
void complex_products(char* out, const char* const* in, int64_t count) {
  constexpr auto kMultiply = [](Vector<T> a, Vector<T> b) {
    return multiply_pairs(a, b, std::make_index_sequence<kLanes<T>>());
  };
  loop<T, kMultiply>(out, in, 2 * count);
}

template <class T>
void complex_conjugates(char* out, const char* const* in, int64_t count) {
  constexpr auto kConjugate = [](Vector<T> a) {
    return [a]<size_t... Lane>(std::index_sequence<Lane...>) {
      const Vector<T> negated = -a;
      return Vector<T>{(Lane % 2 ? negated : a)[Lane]...};
    }(std::make_index_sequence<kLanes<T>>());
  };
  loop<T, kConjugate>(out, in, 2 * count);
}

// The op table's steps without their branches, for numbers that need no scaling. A vector that
// holds any other, or a real divisor, takes those steps themselves.
template <class V, size_t... Lane>
V divide_pairs(V a, V b, std::index_sequence<Lane...>) {
  using T = std::remove_cvref_t<decltype(a[0])>;
  constexpr T kLeast = sizeof(T) == 4 ? 0x1p-100 : 0x1p-960;
  const auto size = [](V x) { return x < 0 ? -x : x; };
  const auto swapped = [](V x) { return V{x[Lane ^ 1]...}; };
  const auto is_unsafe = [&](V x) { return !((x >= kLeast) & (x <= 1 / kLeast)); };
  const V signs{(Lane % 2 ? -1 : 1)...}, re{b[Lane & ~1]...}, im{b[Lane | 1]...};
  if (any_lane(is_unsafe(size(a) + swapped(size(a))) | is_unsafe(size(re) + size(im)) |
               (im == 0))) {
    for (size_t i = 0; i < sizeof...(Lane); i += 2) {
      const ops::Complex<T> z = ops::Complex<T>(a[i], a[i + 1]) / ops::Complex<T>(b[i], b[i + 1]);
      a[i] = z.re, a[i + 1] = z.im;
    }
    return a;
  }
  const auto turns = size(re) < size(im);
  const V large = turns ? im : re, small = turns ? -re : im, ratio = small / large;
  a = turns ? swapped(a) * signs : a;
  return (a + swapped(a) * ratio * signs) / (large + small * ratio);
}

template <class T>
void complex_quotients(char* out, const char* const* in, int64_t count) {
  constexpr auto kDivide = [](Vector<T> a, Vector<T> b) {
    return divide_pairs(a, b, std::make_index_sequence<kLanes<T>>());
  };
  loop<T, kDivide>(out, in, 2 * count);
}

template <class T>
MapLoop complex_loop_for(Op op) {
  return op == Op::abs        ? magnitudes<T>
         : op == Op::multiply ? complex_products<T>
         : op == Op::divide   ? complex_quotients<T>
         : op == Op::conj     ? complex_conjugates<T>
                              : nullptr;
}

template <class T>
MapLoop loop_for(Op op) {
  using M = Math<T>;
  using I = Inverse<T>;
  if constexpr (kHasFma) {  // without it, these are not precise
    if (op == Op::pow) return loop<T, M::pow>;
    if (op == Op::remainder) return loop<T, I::remainder>;
    if (op == Op::fmod) return loop<T, I::fmod>;
  }
  // clang-format off
  switch (op) {
    case Op::exp:   return loop<T, M::exp>;
    case Op::exp2:  return loop<T, M::exp2>;
    case Op::cbrt:  return loop<T, M::cbrt>;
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
    case Op::tan:   return loop<T, I::tan>;
    case Op::asin:  return loop<T, I::asin>;
    case Op::acos:  return loop<T, I::acos>;
    case Op::atan:  return loop<T, I::atan>;
    case Op::atan2: return loop<T, I::atan2>;
    case Op::asinh: return loop<T, I::asinh>;
    case Op::atanh: return loop<T, I::atanh>;
    case Op::hypot: return loop<T, I::hypot>;
    case Op::logaddexp: return loop<T, I::logaddexp>;
    default:        return nullptr;
  }
  // clang-format on
}

}  // namespace

MapLoop vector_math_loop(Op op, DType dtype) {
  if (dtype == DType::float32) return loop_for<float>(op);
  if (dtype == DType::float64) return loop_for<double>(op);
  if (dtype == DType::complex64) return complex_loop_for<float>(op);
  if (dtype == DType::complex128) return complex_loop_for<double>(op);
  return division_loop(op, dtype);
}

}  // namespace xt::cpu::XT_ISA
