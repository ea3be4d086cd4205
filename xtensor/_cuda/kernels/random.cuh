// Random bits: a thread makes one Philox block at a time.
#pragma once

#include "_ops/philox.h"
#include "common.cuh"

namespace xt::cuda {
namespace {

struct RandomBits {
  char* out;
  u64 key, stream, first;
  i64 count;

  void operator()() const {
    for (i64 index = first_thread(); index < count; index += all_threads()) {
      Pack<u64, 2> block = {{first + index, stream}};
      philox(block.items[0], block.items[1], key,
             [](u64 a, unsigned b) { return u64{unsigned(a)} * b; });
      reinterpret_cast<Pack<u64, 2>*>(out)[index] = block;
    }
  }
};

}  // namespace
}  // namespace xt::cuda
