// The windows of average pooling along one axis of an image, be they of fixed size or adaptive.
#pragma once

#include "_ops/real.h"

namespace xt::ops {
namespace {

// The pixels from `start` up to `stop`, and this axis's factor of their divisor.
struct Window {
  long long start, stop, count;
};

// The average of a window whose plain sum overflowed. `pixel(row, column)` gives a double.
template <class Pixel>
double scaled_average(Window rows, Window columns, const Pixel& pixel) {
  double total = 0;
  for (long long i = rows.start; i < rows.stop; ++i) {
    for (long long j = columns.start; j < columns.stop; ++j) total += pixel(i, j) * 0x1p-64;
  }
  return total / double(rows.count * columns.count) * 0x1p64;
}

// In the padded image, window p starts at p * step / scale and stops at (p * step + reach) / scale.
struct Windows {
  long long size, places, step, reach, scale, padding;
  long long counts_padding;
  long long divisor;  // of every window, unless it is 0

  Window at(long long place) const {
    const long long first = place * step / scale - padding;
    const long long last = smaller((place * step + reach) / scale - padding, size + padding);
    const long long start = larger(first, 0ll), stop = smaller(last, size);
    return {start, stop, divisor ? divisor : counts_padding ? last - first : stop - start};
  }

  // The windows that hold a pixel are those from this place up to `place_after`.
  long long first_place(long long pixel) const {
    return larger((pixel + padding + 1) * scale - reach + step - 1, 0ll) / step;
  }
  long long place_after(long long pixel) const {
    return smaller(((pixel + padding + 1) * scale - 1) / step + 1, places);
  }
};

}  // namespace
}  // namespace xt::ops
