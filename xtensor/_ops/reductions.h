// What the table of reductions says about methods and types.
#pragma once

#include "_core/dtype.h"

namespace xt {

enum class Reduction : uint8_t {
#define XT_REDUCTION(name, ...) name,
#include "_ops/reduction_table.h"
#undef XT_REDUCTION
};

enum class Method : uint8_t {
  fold,            // combines the items
  locate,          // gives the position of the item that the fold would
  power_sum,       // sums powers of the items, scaled to stay in range
  moment,          // the same, over the number of items
  central_moment,  // the same of distances from the mean, over that number less a `correction`
};

// The dtype that the items are taken in.
enum class Typing : uint8_t {
  same,
  truth,     // bool
  total,     // the option `dtype`; by default bools and integers widen to 64 bits
  floating,  // bools and integers as float64; the option `dtype` is that of the result
};

// The result for an empty axis.
enum class IfEmpty : uint8_t { error, zero, one, nan };

struct ReductionInfo {
  const char* name;
  Method method;
  const char* method_name;
  Typing typing;
  DTypeSet takes;
  IfEmpty if_empty;
  bool scans;  // whether `cumulative_<name>` exists
};

inline constexpr ReductionInfo kReductions[] = {
#define XT_REDUCTION(name, method, typing, takes, if_empty, scans, ...) \
  {#name, Method::method, #method, Typing::typing, takes, IfEmpty::if_empty, scans},
#include "_ops/reduction_table.h"
#undef XT_REDUCTION
};
constexpr int kReductionCount = sizeof kReductions / sizeof *kReductions;

constexpr const ReductionInfo& info(Reduction op) { return kReductions[static_cast<int>(op)]; }

constexpr bool is_positional(Reduction op) { return info(op).method == Method::locate; }
constexpr bool is_centred(Reduction op) { return info(op).method == Method::central_moment; }
constexpr bool is_moment(Reduction op) {
  return info(op).method != Method::fold && !is_positional(op);
}

// Totals of narrow integers are kept in 64 bits.
constexpr DType working_dtype(Reduction op, DType computed) {
  const bool narrow = !is_floating(computed) && itemsize(computed) < 8;
  return narrow && info(op).typing == Typing::total ? DType::int64 : widened(computed);
}

// Whether a back end can be asked to work in `t`. Moments take complex numbers as their parts.
constexpr bool works_in(Reduction op, DType t) {
  if (!info(op).takes.contains(t) || working_dtype(op, t) != t) return false;
  if (info(op).typing == Typing::truth) return t == DType::boolean;
  return !is_moment(op) || kind(t) == Kind::real;
}

}  // namespace xt
