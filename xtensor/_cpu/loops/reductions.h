// From a Reduction and a DType at run time to the fold that the table gives them.
#pragma once

#include "_ops/element.h"
#include "_ops/reduction_folds.h"
#include "_ops/reductions.h"

namespace xt::cpu::XT_ISA {
namespace {

// A row of the table, for items of the type `T`.
template <Reduction Op, class Row, class T>
struct Folding {
  static constexpr Reduction op = Op;
  using Item = T;
  using Fold = typename Row::template Fold<T>;
  // A slower form that stays in range, if the plain one can leave it.
  using Safe = ops::Safe<Fold>;
  static constexpr bool kHasSafeForm = !ops::is_same<Safe, Fold>;
};

template <class Loops, Reduction Op, class Row>
const Loops* loops_for_row(DType dtype, auto choose) {
  return ops::visit(dtype, [=]<class E>(E) -> const Loops* {
    if constexpr (works_in(Op, E::dtype)) return choose(Folding<Op, Row, typename E::type>{});
    return nullptr;
  });
}

// `choose(Folding<...>{})`, or null if the reduction never works in this dtype.
template <class Loops>
const Loops* loops_for(Reduction op, DType dtype, auto choose) {
  switch (op) {
#define XT_REDUCTION(name, ...) \
  case Reduction::name:         \
    return loops_for_row<Loops, Reduction::name, ops::folds::name##_>(dtype, choose);
#include "_ops/reduction_table.h"
#undef XT_REDUCTION
  }
  return nullptr;
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
