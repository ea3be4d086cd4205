// Convolution whose groups have so few filters that a matrix product would be mostly idle.
#pragma once

#include "fused/images.cuh"
#include "fused/sets.cuh"

namespace xt::cuda {
namespace {

// A thread takes a strip of `Rows` places, one below the other, whose windows share their loads.
template <class T, int Rows, class Down, class Across>
struct Strips {
  const T* x;
  Down down;
  Across across;

  static constexpr int kTaps = Down::kTaps * Across::kTaps;

  // Calls `f(place in the strip, tap, what it meets)`.
  void each(const T* image, int row, int column, auto f) const {
    const int top = down.pixel(row, 0), left = across.pixel(column, 0), width = across.size;
#pragma unroll
    for (int k = 0; k < Rows * kTaps; ++k) {
      const int r = k / kTaps, i = k % kTaps / Across::kTaps, j = k % Across::kTaps;
      const unsigned y = top + (r * Down::kStride + i * Down::kDilation);
      const unsigned x = left + j * Across::kDilation;
      const bool inside = y < unsigned(down.size) && x < unsigned(width);
      f(r, k % kTaps, inside ? convert<Working<T>>(image[y * width + x]) : 0);
    }
  }
};

template <class T, int Rows, int Channels, class Down, class Across, class Space>
struct Direct {
  Strips<T, Rows, Down, Across> in;
  T* y;
  const T *weights, *bias;
  i64 count;
  Space walk;  // a strip's first result, its group's first channel, its filter, row and column

  void operator()() const {
    using W = Working<T>;
    if (first_thread() >= count) return;
    const auto [result, image, filter, row, column] = walk.at(first_thread()).offset;
    W sums[Rows] = {};
#pragma unroll 1
    for (int channel = 0; channel < Channels; ++channel) {
      const T* own = weights + (filter * Channels + channel) * in.kTaps;
      in.each(in.x + image + channel * in.down.size * in.across.size, row, column,
              [&](int r, int tap, W met) { sums[r] = fma(convert<W>(own[tap]), met, sums[r]); });
    }
    const W shift = bias ? convert<W>(bias[filter]) : 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (row + r < in.down.places) y[result + r * in.across.places] = convert<T>(sums[r] + shift);
    }
  }
};

// A block takes one part of the strips for one channel of a filter. Each warp has totals of its
// own.
template <class T, int Rows, int Channels, class Down, class Across, class Space>
struct DirectBackToWeights {
  using W = Working<T>;

  Strips<T, Rows, Down, Across> in;
  W* totals;  // (parts, warps, filters, channels, taps)
  const T* g;
  i64 count, pairs;  // of strips, and of filters times channels
  i64 filters;       // of a group
  Space walk;        // a strip's first result, its image, row and column

  void operator()() const {
    const unsigned pair = blockIdx.x % unsigned(pairs), part = blockIdx.x / unsigned(pairs);
    const i64 filter = pair / Channels;
    const i64 channel = filter / filters * Channels + pair % Channels;
    const T* images = in.x + channel * in.down.size * in.across.size;
    const T* results = g + filter * in.down.places * in.across.places;
    Sums<W, Down::kTaps * Across::kTaps> sums;
#pragma unroll 1
    for (i64 i = i64{part} * kThreads + threadIdx.x; i < count; i += all_threads() / pairs) {
      const auto place = walk.at(i);
      const i64 left = in.down.places - place.offset[2];
      W slopes[Rows];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        slopes[r] = r < left ? convert<W>(results[place.offset[0] + r * in.across.places]) : 0;
      }
      in.each(images + place.offset[1], place.offset[2], place.offset[3],
              [&](int r, int tap, W met) {
                if (r < left) sums.values[tap] = fma(slopes[r], met, sums.values[tap]);
              });
    }
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      sums.add(shuffle(sums, (threadIdx.x ^ distance) % kWarp));
    }
    if (threadIdx.x % kWarp) return;
    const i64 line = (i64{part} * kThreads + threadIdx.x) / kWarp;
    *reinterpret_cast<decltype(sums)*>(totals + (line * pairs + pair) * in.kTaps) = sums;
  }
};

}  // namespace
}  // namespace xt::cuda
