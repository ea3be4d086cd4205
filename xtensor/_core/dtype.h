// The element types and how they promote.
#pragma once

#include <cstdint>

namespace xt {

// Ordered so that the first type that two others cast to safely is their promotion.
// The float8 types come last and do not promote: they are only stored, moved and cast.
enum class DType : uint8_t {
  // clang-format off
  boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64,
  float16, bfloat16, float32, float64, complex64, complex128,
  float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
  // clang-format on
};
constexpr int kDTypeCount = 19;

// Ordered so that a cast to the same or a later kind is NumPy's "same_kind".
enum class Kind : uint8_t { boolean, unsigned_integer, signed_integer, real, complex };

struct DTypeInfo {
  const char* name;
  Kind kind;
  int itemsize;
  const char* format;  // of the buffer protocol, which has none for the types of ml_dtypes
};

inline constexpr DTypeInfo kDTypes[kDTypeCount] = {
    {"bool", Kind::boolean, 1, "?"},
    {"int8", Kind::signed_integer, 1, "b"},
    {"uint8", Kind::unsigned_integer, 1, "B"},
    {"int16", Kind::signed_integer, 2, "h"},
    {"uint16", Kind::unsigned_integer, 2, "H"},
    {"int32", Kind::signed_integer, 4, "i"},
    {"uint32", Kind::unsigned_integer, 4, "I"},
    {"int64", Kind::signed_integer, 8, sizeof(long) == 8 ? "l" : "q"},
    {"uint64", Kind::unsigned_integer, 8, sizeof(long) == 8 ? "L" : "Q"},
    {"float16", Kind::real, 2, "e"},
    {"bfloat16", Kind::real, 2, nullptr},
    {"float32", Kind::real, 4, "f"},
    {"float64", Kind::real, 8, "d"},
    {"complex64", Kind::complex, 8, "Zf"},
    {"complex128", Kind::complex, 16, "Zd"},
    {"float8_e4m3fn", Kind::real, 1, nullptr},
    {"float8_e4m3fnuz", Kind::real, 1, nullptr},
    {"float8_e5m2", Kind::real, 1, nullptr},
    {"float8_e5m2fnuz", Kind::real, 1, nullptr},
};

constexpr const DTypeInfo& info(DType t) { return kDTypes[static_cast<int>(t)]; }
constexpr int itemsize(DType t) { return info(t).itemsize; }
constexpr Kind kind(DType t) { return info(t).kind; }
constexpr bool is_half(DType t) { return t == DType::float16 || t == DType::bfloat16; }
constexpr bool is_float8(DType t) { return t >= DType::float8_e4m3fn; }
constexpr bool is_floating(DType t) { return kind(t) >= Kind::real; }
constexpr bool is_integer(DType t) { return t != DType::boolean && !is_floating(t); }

// The type of each part of a complex type; any other type is its own.
constexpr DType real_part(DType t) {
  return t == DType::complex64 ? DType::float32 : t == DType::complex128 ? DType::float64 : t;
}

// NumPy's "safe" casting, which counts float64 as holding every integer.
constexpr bool casts_safely(DType from, DType to) {
  if (from == to || from == DType::boolean) return true;
  if (kind(from) > kind(to)) return false;
  const DType source = real_part(from), target = real_part(to);
  return source == target || target == DType::float64 || itemsize(source) < itemsize(target);
}

constexpr DType promote(DType a, DType b) {
  DType result = a > b ? a : b;
  if (a == b || a == DType::boolean || b == DType::boolean) return result;
  while (!casts_safely(a, result) || !casts_safely(b, result)) {
    result = static_cast<DType>(static_cast<int>(result) + 1);
  }
  return result;
}

// Promotion with a Python scalar, whose `weak` type gives only a kind and no precision.
constexpr DType promote_weak(DType strong, DType weak) {
  if (weak == DType::boolean) return strong;
  if (weak == DType::int64) return strong == DType::boolean ? weak : strong;
  if (!is_floating(strong)) return weak;
  return weak == DType::float64 ? strong : promote(strong, DType::complex64);
}

}  // namespace xt
