// From a DType at run time to its C++ type.
#pragma once

#include <type_traits>

#include "_core/dtype.h"
#include "_ops/convert.h"

namespace xt::ops {
namespace {

template <DType D, class T>
struct Element {
  static constexpr DType dtype = D;
  using type = T;
};

// Calls `visitor(Element<dtype, T>{})`, for a dtype that kernels compute on.
template <class Visitor>
auto visit(DType dtype, const Visitor& visitor) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case boolean:    return visitor(Element<boolean, bool>{});
    case int8:       return visitor(Element<int8, int8_t>{});
    case uint8:      return visitor(Element<uint8, uint8_t>{});
    case int16:      return visitor(Element<int16, int16_t>{});
    case uint16:     return visitor(Element<uint16, uint16_t>{});
    case int32:      return visitor(Element<int32, int32_t>{});
    case uint32:     return visitor(Element<uint32, uint32_t>{});
    case int64:      return visitor(Element<int64, int64_t>{});
    case uint64:     return visitor(Element<uint64, uint64_t>{});
    case float16:    return visitor(Element<float16, Float16>{});
    case bfloat16:   return visitor(Element<bfloat16, BFloat16>{});
    case float32:    return visitor(Element<float32, float>{});
    case float64:    return visitor(Element<float64, double>{});
    case complex64:  return visitor(Element<complex64, Complex<float>>{});
    case complex128: return visitor(Element<complex128, Complex<double>>{});
    default:         __builtin_trap();
  }
  // clang-format on
}

// The same for any dtype.
template <class Visitor>
auto visit_stored(DType dtype, const Visitor& visitor) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case float8_e4m3fn:   return visitor(Element<float8_e4m3fn, Float8E4M3FN>{});
    case float8_e4m3fnuz: return visitor(Element<float8_e4m3fnuz, Float8E4M3FNUZ>{});
    case float8_e5m2:     return visitor(Element<float8_e5m2, Float8E5M2>{});
    case float8_e5m2fnuz: return visitor(Element<float8_e5m2fnuz, Float8E5M2FNUZ>{});
    default:              return visit(dtype, visitor);
  }
  // clang-format on
}

// Calls `visitor` with a value of some type of `itemsize` bytes, for code that only moves items.
template <class Visitor>
auto visit_size(int itemsize, const Visitor& visitor) {
  if (itemsize == 1) return visitor(uint8_t{});
  if (itemsize == 2) return visitor(uint16_t{});
  if (itemsize == 4) return visitor(uint32_t{});
  if (itemsize == 8) return visitor(uint64_t{});
  return visitor(__uint128_t{});
}

}  // namespace
}  // namespace xt::ops
