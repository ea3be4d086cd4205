// The table of reductions as types: `ops::folds::sum_::Fold<T>`.
#pragma once

#include "_ops/moments.h"
#include "_ops/ranged.h"

namespace xt::ops {
namespace {
namespace folds {

#define XT_REDUCTION(name, method, typing, takes, if_empty, scans, ...) \
  struct name##_ {                                                      \
    template <class T>                                                  \
    using Fold = __VA_ARGS__;                                           \
  };
#include "_ops/reduction_table.h"
#undef XT_REDUCTION

}  // namespace folds
}  // namespace
}  // namespace xt::ops
