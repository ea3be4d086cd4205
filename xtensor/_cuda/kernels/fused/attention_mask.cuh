// The masks of attention: none, bools that say what is seen, or numbers that are added.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

struct NoMask {};

// Applies one item of a mask to a score, and to whether its key is `seen`.
template <class Mask, class W>
void apply_mask(W& score, bool& seen, const char* item) {
  if constexpr (is_same<Mask, bool>) {
    seen &= load<bool>(item);
  } else if constexpr (!is_same<Mask, NoMask>) {
    const W added = convert<W>(load<Mask>(item));
    seen &= added != -kInf, score += added;
  }
}

}  // namespace
}  // namespace xt::cuda
