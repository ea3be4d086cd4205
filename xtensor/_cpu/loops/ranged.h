// Which reductions and scans have a slower form that stays in range.
#pragma once

#include "_ops/element.h"
#include "_ops/ranged.h"

namespace xt::cpu::XT_ISA {
namespace {

// `loops_of(fold)` for that form's fold, or null if the plain one cannot leave the range.
template <class Result>
const Result* with_ranged_fold(Reduction op, DType dtype, auto loops_of) {
  return ops::visit(dtype, [=]<class E>(E) -> const Result* {
    using T = typename E::type;
    if constexpr (accumulates(E::dtype) && is_floating(E::dtype)) {
      if (op == Reduction::prod) return loops_of(ops::RangedProduct<T>{});
      if constexpr (ops::Sum<T>::kCompensated) {
        if (op == Reduction::sum) return loops_of(ops::RangedSum<T>{});
      }
    }
    return nullptr;
  });
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
