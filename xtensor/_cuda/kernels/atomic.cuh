// Combining a value with a place that other threads may be updating. Items have 4 bytes or more.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

constexpr int kLocks = 4096;

// Cards before Hopper swap at most 8 bytes at once, so wider items take one of the zeroed `locks`.
template <class Function, class T>
void combine_atomically(char* place, T value, unsigned* locks) {
  using Word = Bits<sizeof(T)>;
  Word* words = reinterpret_cast<Word*>(place);
  volatile Word* current = words;
  if constexpr (sizeof(T) == sizeof(Word)) {
    for (Word held = *current;;) {
      const Word wanted = bit_cast<Word>(T(Function::apply(bit_cast<T>(held), value, value)));
      const Word found = wanted == held ? held : atomicCAS(words, held, wanted);
      if (found == held) return;
      held = found;
    }
  } else {
    unsigned* lock = locks + reinterpret_cast<u64>(place) / sizeof(T) % kLocks;
    // The lock is freed within the loop, or its holder could wait for the rest of its warp.
    for (bool done = false; !done;) {
      if (atomicCAS(lock, 0, 1) != 0) continue;
      __threadfence();
      const T held(bit_cast<double>(Word(current[0])), bit_cast<double>(Word(current[1])));
      const T wanted = Function::apply(held, value, value);
      current[0] = bit_cast<Word>(wanted.re);
      current[1] = bit_cast<Word>(wanted.im);
      __threadfence();
      atomicCAS(lock, 1, 0);
      done = true;
    }
  }
}

template <class T>
void add_atomically(T* place, T value) {
  if constexpr (is_complex<T>) {
    add_atomically(&place->re, value.re);
    add_atomically(&place->im, value.im);
  } else {
    // The instruction for floats flushes subnormals, which only so small a value can show.
    if constexpr (is_same<T, float>) {
      if (fabs(value) < 0x1p-100f) {
        return combine_atomically<table::add_>(reinterpret_cast<char*>(place), value, nullptr);
      }
    }
    using Word = Either<Float<T>, T, Bits<sizeof(T)>>;
    atomicAdd(reinterpret_cast<Word*>(place), Word(value));
  }
}

}  // namespace
}  // namespace xt::cuda
