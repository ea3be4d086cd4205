// Philox4x32-10, from Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3".
#pragma once

namespace xt::ops {
namespace {

// Turns a counter into its block of random bits. Both are two 64-bit words, or two vectors of them.
// `multiply` gives the whole product of a word's lower half, so upper halves need no masking.
template <class Word, class Multiply>
void philox(Word& low, Word& high, unsigned long long key, Multiply multiply) {
  Word a = low, b = low >> 32, c = high, d = high >> 32;
  unsigned first_key = key, second_key = key >> 32;
  for (int round = 0; round < 10; ++round) {
    const Word from_a = multiply(a, 0xd2511f53u), from_c = multiply(c, 0xcd9e8d57u);
    a = from_c >> 32 ^ b ^ first_key;
    c = from_a >> 32 ^ d ^ second_key;
    b = from_c;
    d = from_a;
    first_key += 0x9e3779b9u;
    second_key += 0xbb67ae85u;
  }
  low = (a & 0xffffffffu) | b << 32;
  high = (c & 0xffffffffu) | d << 32;
}

}  // namespace
}  // namespace xt::ops
