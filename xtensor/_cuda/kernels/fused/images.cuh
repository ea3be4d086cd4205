// Pooling, and the patches of a convolution. A thread takes one window, or going back one pixel.
//
// The walks count in items. After the operands' offsets they give a row and a column.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// One axis of an image, as a window sweeps it. What a network fixes is compiled in.
template <int Taps, int Stride, int Dilation>
struct Sweep {
  i64 size, padding, places;

  static constexpr int kTaps = Taps, kStride = Stride, kDilation = Dilation;
  static constexpr int kUnroll = Taps <= 7 ? Taps : 1;

  i64 pixel(i64 place, int tap) const { return place * Stride - padding + i64{tap} * Dilation; }
  bool holds(i64 pixel) const { return u64(pixel) < u64(size); }

  // The most windows that reach over so many neighbouring pixels.
  static constexpr i64 windows_over(int pixels) {
    return (pixels - 1 + i64{Taps - 1} * Dilation) / Stride + 1;
  }

  // The windows that reach over a pixel are those from `first_place` up to `place_after`.
  i64 first_place(i64 pixel) const {
    return u64(larger(pixel + padding - i64{Taps - 1} * Dilation + Stride - 1, 0ll)) / Stride;
  }
  i64 place_after(i64 pixel) const {
    return smaller<i64>(u64(pixel + padding) / Stride + 1, places);
  }
};

// Calls `f(row of the tap, its column, its pixel or -1)` on each tap of one window.
template <class Down, class Across>
void each_tap(const Down& down, const Across& across, i64 row, i64 column, auto f) {
#pragma unroll Down::kUnroll
  for (int i = 0; i < Down::kTaps; ++i) {
    const i64 y = down.pixel(row, i);
#pragma unroll Across::kUnroll
    for (int j = 0; j < Across::kTaps; ++j) {
      const i64 x = across.pixel(column, j);
      f(i, j, down.holds(y) && across.holds(x) ? y * across.size + x : -1);
    }
  }
}

// Copies what each tap meets, with zeros for the padding.
template <class Item, class Down, class Across, class Space>
struct Patches {
  Item* out;
  const Item* x;
  i64 count;
  i64 tap_step[2];  // in the output
  Down down;
  Across across;
  Space walk;  // output, image

  void operator()() const {
    if (first_thread() >= count) return;
    const auto place = walk.at(first_thread());
    Item* own = out + place.offset[0];
    const Item* image = x + place.offset[1];
    each_tap(down, across, place.offset[2], place.offset[3], [&](int i, int j, i64 pixel) {
      own[i * tap_step[0] + j * tap_step[1]] = pixel < 0 ? 0 : __ldg(image + pixel);
    });
  }
};

// The first of equal maxima wins, a NaN beats every number, and the padding never wins.
template <class T, class Down, class Across, class Space>
struct MaxPool {
  T* y;
  int* sources;  // the pixel that each result came from, or -1
  const T* x;
  i64 count;
  Down down;
  Across across;
  Space walk;  // image

  void operator()() const {
    if (first_thread() >= count) return;
    const auto place = walk.at(first_thread());
    Working<T> peak = -kInf;
    int source = -1;
    each_tap(down, across, place.offset[1], place.offset[2], [&](int, int, i64 pixel) {
      const auto value = convert<Working<T>>(x[place.offset[0] + larger(pixel, 0ll)]);
      if (pixel >= 0 && (source < 0 || Extreme<Working<T>, true>::beats(value, peak))) {
        peak = value, source = pixel;
      }
    });
    y[first_thread()] = convert<T>(peak);
    sources[first_thread()] = source;
  }
};

// Each pixel gathers from the windows that chose it, so no atomics are needed. A thread takes a
// strip of `Rows` pixels, one below the other, which share most of their windows.
template <class T, int Rows, class Down, class Across, class Space>
struct MaxPoolBackward {
  T* dx;
  const T* g;
  const int* sources;
  i64 count;
  Down down;
  Across across;
  Space walk;  // the image's results, and the strip

  static constexpr i64 kHigh = Down::windows_over(Rows), kWide = Across::windows_over(1);

  void operator()() const {
    if (first_thread() >= count) return;
    const auto place = walk.at(first_thread());
    const i64 row = place.offset[2], column = place.offset[3];
    const int top = down.first_place(row), high = down.place_after(row + Rows - 1) - top;
    const int left = across.first_place(column), wide = across.place_after(column) - left;
    const unsigned width = across.size, pixel = row * width + column;
    const i64 corner = place.offset[0] + top * across.places + left;
    Working<T> totals[Rows] = {};
    const auto take = [&](int i, int j) {
      const bool exists = i < high && j < wide;
      const i64 result = corner + (i * across.places + j);
      const unsigned source = exists ? sources[result] : -1;
      const Working<T> slope = exists ? convert<Working<T>>(g[result]) : 0;
#pragma unroll
      for (int r = 0; r < Rows; ++r) totals[r] += source == pixel + r * width ? slope : 0;
    };
    if constexpr (kHigh <= 8 && kWide <= 4) {  // so that all loads are in flight at once
#pragma unroll
      for (int k = 0; k < kHigh * kWide; ++k) take(k / kWide, k % kWide);
    } else {
      for (int i = 0; i < high; ++i) {
        for (int j = 0; j < wide; ++j) take(i, j);
      }
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (row + r < down.size) dx[place.offset[1] + r * across.size] = convert<T>(totals[r]);
    }
  }
};

template <class T, bool Backward, class Space>
struct AveragePool {
  T* out;
  const T* given;
  i64 count;
  Windows down, across;
  Space walk;  // the image's inputs

  using W = Working<T>;

  W average(const T* image, Window rows, Window columns) const {
    double total = 0;
    for (i64 i = rows.start; i < rows.stop; ++i) {
      W line = 0;
      for (i64 j = columns.start; j < columns.stop; ++j)
        line += convert<W>(image[i * across.size + j]);
      total += line;
    }
    if (is_finite(W(total))) return W(total) / W(rows.count * columns.count);
    return scaled_average(
        rows, columns, [&](i64 i, i64 j) { return convert<double>(image[i * across.size + j]); });
  }

  W spread(const T* g, i64 row, i64 column) const {
    const i64 left = across.first_place(column), right = across.place_after(column);
    W total = 0;
    for (i64 i = down.first_place(row), end = down.place_after(row); i < end; ++i) {
      const i64 height = down.at(i).count;
      for (i64 j = left; j < right; ++j) {
        total += convert<W>(g[i * across.places + j]) / W(height * across.at(j).count);
      }
    }
    return total;
  }

  void operator()() const {
    if (first_thread() >= count) return;
    const auto place = walk.at(first_thread());
    const auto [image, row, column] = place.offset;
    out[first_thread()] =
        convert<T>(Backward ? spread(given + image, row, column)
                            : average(given + image, down.at(row), across.at(column)));
  }
};

}  // namespace
}  // namespace xt::cuda
