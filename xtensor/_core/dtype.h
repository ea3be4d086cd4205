// The element types and how they promote.
#pragma once

#include <array>
#include <cstdint>

namespace xt {

enum class DType : uint8_t {
  // clang-format off
  boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64,
  float16, bfloat16, float32, float64, complex64, complex128,
  float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz,
  // clang-format on
};

enum class Kind : uint8_t { boolean, unsigned_integer, signed_integer, real, complex };

// A cast that does not lower this is what NumPy calls "same_kind".
constexpr int generality(Kind kind) {
  // clang-format off
  switch (kind) {
    case Kind::boolean:          return 0;
    case Kind::unsigned_integer: return 1;
    case Kind::signed_integer:   return 2;
    case Kind::real:             return 3;
    case Kind::complex:          return 4;
  }
  // clang-format on
  __builtin_unreachable();
}

struct DTypeInfo {
  DType dtype;
  const char* name;
  Kind kind;
  int itemsize;
  uint8_t dlpack_code;        // its DLDataTypeCode
  const char* format;         // of the buffer protocol, which has none for the types of ml_dtypes
  bool storage_only = false;  // it is stored, moved and cast, but neither computed on nor promoted
};

inline constexpr DTypeInfo kDTypes[] = {
    {DType::boolean, "bool", Kind::boolean, 1, 6, "?"},
    {DType::int8, "int8", Kind::signed_integer, 1, 0, "b"},
    {DType::uint8, "uint8", Kind::unsigned_integer, 1, 1, "B"},
    {DType::int16, "int16", Kind::signed_integer, 2, 0, "h"},
    {DType::uint16, "uint16", Kind::unsigned_integer, 2, 1, "H"},
    {DType::int32, "int32", Kind::signed_integer, 4, 0, "i"},
    {DType::uint32, "uint32", Kind::unsigned_integer, 4, 1, "I"},
    {DType::int64, "int64", Kind::signed_integer, 8, 0, sizeof(long) == 8 ? "l" : "q"},
    {DType::uint64, "uint64", Kind::unsigned_integer, 8, 1, sizeof(long) == 8 ? "L" : "Q"},
    {DType::float16, "float16", Kind::real, 2, 2, "e"},
    {DType::bfloat16, "bfloat16", Kind::real, 2, 4, nullptr},
    {DType::float32, "float32", Kind::real, 4, 2, "f"},
    {DType::float64, "float64", Kind::real, 8, 2, "d"},
    {DType::complex64, "complex64", Kind::complex, 8, 5, "Zf"},
    {DType::complex128, "complex128", Kind::complex, 16, 5, "Zd"},
    {DType::float8_e4m3fn, "float8_e4m3fn", Kind::real, 1, 10, nullptr, true},
    {DType::float8_e4m3fnuz, "float8_e4m3fnuz", Kind::real, 1, 11, nullptr, true},
    {DType::float8_e5m2, "float8_e5m2", Kind::real, 1, 12, nullptr, true},
    {DType::float8_e5m2fnuz, "float8_e5m2fnuz", Kind::real, 1, 13, nullptr, true},
};
constexpr int kDTypeCount = sizeof kDTypes / sizeof *kDTypes;

constexpr const DTypeInfo& info(DType t) { return kDTypes[static_cast<int>(t)]; }

// A set of dtypes, one bit each.
class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  static constexpr DTypeSet where(auto predicate) {
    DTypeSet set;
    for (const DTypeInfo& row : kDTypes) {
      if (predicate(row.dtype)) set.add(row.dtype);
    }
    return set;
  }
  constexpr void add(DType t) { bits_ |= uint32_t{1} << static_cast<int>(t); }
  constexpr bool contains(DType t) const { return bits_ >> static_cast<int>(t) & 1; }
  constexpr DTypeSet operator&(DTypeSet other) const {
    other.bits_ &= bits_;
    return other;
  }
  constexpr bool operator==(const DTypeSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kAnyDType = DTypeSet::where([](DType) { return true; });
static_assert(DTypeSet::where([](DType t) { return info(t).dtype == t; }) == kAnyDType,
              "`info` needs each dtype's row at its position in the enum");

constexpr int itemsize(DType t) { return info(t).itemsize; }
constexpr Kind kind(DType t) { return info(t).kind; }
constexpr bool is_half(DType t) { return t == DType::float16 || t == DType::bfloat16; }
constexpr bool is_storage_only(DType t) { return info(t).storage_only; }
constexpr bool is_floating(DType t) { return kind(t) == Kind::real || kind(t) == Kind::complex; }
constexpr bool is_integer(DType t) { return t != DType::boolean && !is_floating(t); }

inline constexpr DTypeSet kComputable =
    DTypeSet::where([](DType t) { return !is_storage_only(t); });
// Bools, integers and real floats.
inline constexpr DTypeSet kReal =
    kComputable & DTypeSet::where([](DType t) { return kind(t) != Kind::complex; });
inline constexpr DTypeSet kComplex =
    DTypeSet::where([](DType t) { return kind(t) == Kind::complex; });
inline constexpr DTypeSet kFloating = kComputable & DTypeSet::where(is_floating);
inline constexpr DTypeSet kRealFloating = kReal & kFloating;

// The type of each part of a complex type; any other type is its own.
constexpr DType real_part(DType t) {
  return t == DType::complex64 ? DType::float32 : t == DType::complex128 ? DType::float64 : t;
}

constexpr bool casts_within_kind(DType from, DType to) {
  return generality(kind(from)) <= generality(kind(to));
}

// NumPy's "safe" casting, which counts float64 as holding every integer.
constexpr bool casts_safely(DType from, DType to) {
  if (from == to || from == DType::boolean) return true;
  if (!casts_within_kind(from, to) || is_storage_only(to)) return false;
  const DType source = real_part(from), target = real_part(to);
  return source == target || target == DType::float64 || itemsize(source) < itemsize(target);
}

// For each pair, the type of the least general kind, and then the smallest, that holds both.
inline constexpr auto kPromotions = [] {
  const auto cost = [](DType t) { return std::array{generality(kind(t)), itemsize(t)}; };
  std::array<std::array<DType, kDTypeCount>, kDTypeCount> table{};
  for (const DTypeInfo& a : kDTypes) {
    for (const DTypeInfo& b : kDTypes) {
      DType best = DType::complex128;
      for (const DTypeInfo& candidate : kDTypes) {
        const DType t = candidate.dtype;
        if (casts_safely(a.dtype, t) && casts_safely(b.dtype, t) && cost(t) < cost(best)) best = t;
      }
      table[static_cast<int>(a.dtype)][static_cast<int>(b.dtype)] = best;
    }
  }
  return table;
}();

constexpr DType promote(DType a, DType b) {
  return kPromotions[static_cast<int>(a)][static_cast<int>(b)];
}

// Promotion with a Python scalar, whose `weak` type gives only a kind and no precision.
constexpr DType promote_weak(DType strong, DType weak) {
  if (weak == DType::boolean) return strong;
  if (weak == DType::int64) return strong == DType::boolean ? weak : strong;
  if (!is_floating(strong)) return weak;
  return weak == DType::float64 ? strong : promote(strong, DType::complex64);
}

// Kernels compute half types in float32.
constexpr DType widened(DType t) { return is_half(t) ? DType::float32 : t; }

}  // namespace xt
