// What a transform of one length needs to know beforehand, and the loops that use it.
//
// The loops transform a bundle of lines at once, one in each vector lane, so no butterfly shuffles.
// A single line becomes a matrix, whose columns are such bundles (the four-step algorithm).
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace xt::cpu {

template <class T>
struct Pair {
  T re, im;
};
template <class T>
using Pairs = std::vector<Pair<T>>;

// A length with a larger prime factor becomes a convolution (Bluestein's algorithm).
constexpr int kLargestRadix = 149;

// Joins `radix` transforms of length `span` into one.
template <class T>
struct Pass {
  int radix;
  int64_t span;
  Pairs<T> twiddles;  // radix - 1 for each term
  Pairs<T> roots;     // of an odd radix
};

// A transform as a cyclic convolution of a longer, smooth length.
template <class T, class Plan>
struct Chirp {
  std::shared_ptr<const Plan> padded;  // null where there is no need
  Pairs<T> factors, filter;
};

// For a bundle. Its buffer has a vector of real parts and one of imaginary parts for each term.
template <class T>
struct BundlePlan {
  int64_t n, room;  // `room` is the terms that the buffer must hold
  // The vector to which each part of the input goes. The output is then in order.
  std::vector<int32_t> slots;
  std::vector<Pass<T>> passes;
  Chirp<T, BundlePlan> chirp;
};

// For one line, as a matrix of `down->n` rows and `across->n` columns.
template <class T>
struct LinePlan {
  int64_t n;
  std::shared_ptr<const BundlePlan<T>> down, across;
  // The twiddle of a row and a column is coarse * (1 + fine). The first is by bundle and row, and
  // the second by row, part and lane.
  Pairs<T> coarse;
  std::vector<T> fine;
  Chirp<T, LinePlan> chirp;
};

// These come from a cache of bounded size, and are for the loops in use.
template <class T>
std::shared_ptr<const BundlePlan<T>> bundle_plan(int64_t n);
template <class T>
std::shared_ptr<const LinePlan<T>> line_plan(int64_t n);
// A real signal of even length n is transformed as n / 2 complex numbers. These weights, one for
// each term up to n / 4, untangle the result. There are none for a length that is odd, or that
// is more accurate as a complex signal of its own.
template <class T>
std::shared_ptr<const Pairs<T>> real_weights(int64_t n);
// Whether so many lines are quicker in bundles than one by one.
template <class T>
bool prefers_bundles(int64_t n, int64_t lines, bool contiguous);

constexpr int kMostLanes = 16;

// Lines in memory.
struct Bundle {
  char* lines[kMostLanes];
  int count;
  bool adjacent;  // whether each line starts one item after the one before
  int parts;      // of an item: 1 if it is real, and else 2
  int64_t step, items;
};

// Part t of a line belongs in vector `t << spread`, with its last bit flipped if `swapped`. An
// inverse transform is a forward one with the parts of its input and output swapped.
struct Slotting {
  int spread, swapped;
};

template <class T>
struct FftLoops {
  int lanes;
  // With `slots`, through that table.
  void (*read)(T* buffer, const Bundle&, Slotting, const int32_t* slots);
  void (*write)(const Bundle&, const T* buffer, Slotting, T scale);
  void (*transform)(T* buffer, const BundlePlan<T>&);
  void (*twiddle)(T* buffer, int64_t rows, const Pair<T>* coarse, const T* fine);
  // From the complex transform that stands for a real one of n points to its halved spectrum. With
  // no weights, that only averages mirror images, and so their errors.
  void (*untangle)(T* buffer, int64_t n, const Pair<T>* weights);
  // From a halved spectrum of n points to the input of the plan that inverts it, which with
  // weights gives half of the signal's values.
  void (*tangle)(T* buffer, const T* spectrum, int64_t n, const Pair<T>* weights,
                 const int32_t* slots);

  // On a contiguous line. The first does either of the two above for the terms [begin, end) and
  // their mirror images. The second multiplies, with parts swapped before or after.
  void (*mix_mirrored)(char* out, const char* in, int64_t half, const Pair<T>* weights,
                       bool inverse, int64_t begin, int64_t end);
  void (*multiply)(char* out, const char* in, const Pair<T>* factors, int64_t count, bool before,
                   bool after, T scale);
};

}  // namespace xt::cpu
