// The input of a depthwise convolution, a tile at a time, with a group in each lane.
#pragma once

#include "_cpu/fused/filters.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int kChains = 8;  // sums that run at once, to hide the latency of each

// With room for the vectors that transposes and chains touch past the end.
template <class T>
struct LaneVectors : Scratch<Vector<T>> {
  explicit LaneVectors(int64_t count) : Scratch<Vector<T>>(count + kLanes<T> + kChains) {}
};

// The pixels that a tile of places meets, with the padding. Tap k at place p meets
// `pixels[corners[p] + offsets[k]]`.
template <class T>
struct LaneWindow {
  using V = Vector<T>;

  const FilterSizes& s;
  const int64_t pitch, plane;
  const LaneVectors<T> pixels, staged;
  const Scratch<int64_t> corners, offsets;

  LaneWindow(const FilterSizes& s, const PlaceTile& full)
      : s(s),
        pitch(s.across.span(full.columns)),
        plane(s.down.span(full.rows) * pitch),
        pixels(s.planes * plane),
        staged(s.down.span(full.rows) * kLanes<T> / 2),
        corners(full.places() + kChains),
        offsets(s.depth) {
    int64_t* to = offsets.data();
    for (int64_t c = 0; c < s.planes; ++c) {
      for (int64_t i = 0; i < s.down.taps; ++i) {
        for (int64_t j = 0; j < s.across.taps; ++j) {
          *to++ = c * plane + i * s.down.dilation * pitch + j * s.across.dilation;
        }
      }
    }
  }

  void read(const LaneBlock<T>& block, const PlaceTile& t, const T* x) {
    if (t.rows != last_.rows || t.columns != last_.columns) find_corners(t);
    last_ = t;
    const int64_t height = s.down.span(t.rows), width = s.across.span(t.columns);
    const int64_t top = s.down.pixel(t.row, 0), start = s.across.pixel(t.column, 0);
    const int64_t left = std::clamp<int64_t>(-start, 0, width);
    const int64_t right = std::clamp(s.across.size - start, left, width);
    const int64_t first = std::clamp<int64_t>(-top, 0, height), length = right - left;
    const int64_t last = length ? std::clamp(s.down.size - top, first, height) : first;
    const int64_t size = s.across.size, step = s.channels * s.x_steps.channel;
    // Short rows that follow each other share their transposes.
    const bool together = length == size && 2 * size <= kLanes<T>;
    for (int64_t c = 0; c < s.planes; ++c) {
      PlaceTile met = t;
      met.image = s.deep.pixel(t.image, c % s.deep.taps);
      const int64_t end = s.deep.holds(met.image) ? last : first;
      const int64_t from = s.x_steps.at(met, c / s.deep.taps) + (top + first) * size + start + left;
      if (together && first < end) block.read(staged.data(), x + from, step, (end - first) * size);
      for (int64_t row = 0; row < height; ++row) {
        V* to = &pixels[c * plane + row * pitch];
        if (row < first || row >= end) {
          clear(to, width);
          continue;
        }
        const int64_t at = (row - first) * size;
        if (together) {
          for (int64_t i = 0; i < size; ++i)
            static_cast<volatile V*>(to)[left + i] = staged[at + i];
        } else {
          block.read(to + left, x + from + at, step, length);
        }
        clear(to, left), clear(to + right, width - right);
      }
    }
  }

 private:
  // Volatile keeps this and the copy above as loops: a call of memset or memcpy would cost more
  // than their few vectors.
  static void clear(V* to, int64_t count) {
    for (volatile V* v = to; count--; ++v) *v = V{};
  }

  void find_corners(const PlaceTile& t) {
    int64_t* to = corners.data();
    for (int64_t i = 0; i < t.rows; ++i) {
      for (int64_t j = 0; j < t.columns; ++j)
        *to++ = i * s.down.stride * pitch + j * s.across.stride;
    }
    std::fill_n(to, kChains, 0);
  }

  PlaceTile last_{};
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
