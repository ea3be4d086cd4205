// What the kernels of convolution share: the sizes of a call, and ways to go over its arrays.
#pragma once

#include "_cpu/fused/band.h"
#include "_cpu/loops/transpose.h"

namespace xt::cpu::XT_ISA {
namespace {

// The gradient of a weight is cut into about so many tasks.
constexpr int64_t kWeightTasks = 16;

// Where each pixel is its own window, an image is one long row.
Sweeps flattened(Sweeps given) {
  const auto is_pointwise = [](const Sweep& s) {
    return s.taps == 1 && s.stride == 1 && s.padding == 0 && s.places == s.size;
  };
  if (!is_pointwise(given.down) || !is_pointwise(given.across)) return given;
  given.across.size = given.across.places = given.down.size * given.across.size;
  given.down.size = given.down.places = given.down.dilation = given.across.dilation = 1;
  return given;
}

// x is (images, groups * channels, pixels), y is (images, groups * filters, places), and the weight
// is (groups * filters, depth). A transposed convolution goes from y to x.
struct Filters {
  int64_t groups, channels, filters, depth, x_step, y_step;

  Filters(const FusedCall& call, const Sweeps& s, const Tensor& x, const Tensor& y)
      : groups(call.integer("groups")),
        channels(x.shape[1] / groups),
        filters(y.shape[1] / groups),
        depth(channels * s.down.taps * s.across.taps),
        x_step(x.shape[1] * s.down.size * s.across.size),
        y_step(y.shape[1] * s.down.places * s.across.places) {}
};

// For the kernels that gather a band, of `band_channels` at a time.
template <class T>
struct BandSizes : Geometry, Filters {
  static constexpr int64_t kBandBytes = 192 << 10;  // with the sums beside it, it stays in L2
  int64_t band_channels;

  BandSizes(const FusedCall& call, const Tensor& x, const Tensor& y, int64_t tile_bytes)
      : Geometry(flattened(Sweeps(call)), x.shape[0], tile_bytes / sizeof(T), true),
        Filters(call, *this, x, y) {
    const int64_t channel_bytes = by_columns.phases * spread<T>(strip_items()) * sizeof(T);
    band_channels = even_share(channels, kBandBytes / channel_bytes);
  }

  // Copies one filter's part of a tile from the tile's order to that of y, or else back.
  template <bool to_y>
  [[gnu::always_inline]] void copy_places(const PlaceTile& t, T* to, const T* from) const {
    const auto copy = [&](int64_t here, int64_t here_step, int64_t there, int64_t there_step,
                          int64_t lines, int64_t count) __attribute__((always_inline)) {
      if (to_y) return copy_rows(to + there, there_step, from + here, here_step, lines, count);
      copy_rows(to + here, here_step, from + there, there_step, lines, count);
    };
    const int64_t corner = first_place(t, y_step);
    if (is_one_run(t)) return copy(0, 0, corner, 0, 1, t.places());
    if (t.rows == 1) return copy(0, t.columns, corner, y_step, t.images, t.columns);
    for (int64_t i = 0; i < t.images; ++i) {
      copy(i * t.columns, line_items(t), corner + i * y_step, columns, t.rows, t.columns);
    }
  }
};

// As many neighbouring groups or filters as a vector has lanes, or fewer at the end.
template <class T>
struct LaneBlock {
  using V = Vector<T>;
  static constexpr int kSide = kLanes<T>;
  int64_t first, count;

  LaneBlock(int64_t number, int64_t total)
      : first(number * kSide), count(std::min<int64_t>(kSide, total - first)) {}

  // Reads a run of each into its lane. They lie `step` apart, and `to` needs kSide vectors more.
  [[gnu::flatten]] void read(V* to, const T* from, int64_t step, int64_t length) const {
    from += first * step;
    const int64_t last = count - 1;
    each_vector<T>(0, length, [=](auto at) {
      V lines[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) lines[i] = at(from + std::min<int64_t>(i, last) * step);
      transpose(lines, [=](int j, V v) { to[at.first + j] = v; });
    });
  }

  // The reverse. `from` needs the same room.
  [[gnu::flatten]] void write(T* to, int64_t step, const V* from, int64_t length) const {
    to += first * step;
    const int64_t lanes = count;
    each_vector<T>(0, length, [=](auto at) {
      transpose(from + at.first, [=](int i, V v) {
        if (i < lanes) at.put(to + i * step, v);
      });
    });
  }

 private:
  static void transpose(const V* lines, auto put) {
    transpose_lines<T, kSide>([=](int i) { return reinterpret_cast<const char*>(lines + i); }, put);
  }
};

// Along one axis, the places whose windows reach a run of pixels.
struct Reach {
  // A tap meets the run at `count` places from `place`, first at `pixel`. Both count from the
  // run's own first ones, and `pixel` is `turn` strides and `phase` more.
  struct Tap {
    int64_t place, count, pixel, phase, turn;
  };
  int64_t first = 0, places = 0;

  explicit Reach(const Sweep& s) : sweep_(s), taps_(s.taps) {}
  const Tap& operator[](int64_t tap) const { return taps_[tap]; }

  // At most so many places reach a run of so many pixels.
  static int64_t most(const Sweep& s, int64_t pixels) {
    return std::min(s.places, ceil_div(pixels + s.span(1) - 1, s.stride));
  }

  // The length of the runs to cut an axis into, for about so many places each. Neighbours both
  // compute the places between them, so a run is at least a few windows long.
  static int64_t run_length(const Sweep& s, int64_t places) {
    const int64_t overlap = (s.span(1) - 1) / s.stride;
    if (s.places <= places) return s.size;
    const int64_t turns = even_share(ceil_div(s.size, s.stride), std::max(places, 4 * overlap));
    return std::min(s.size, turns * s.stride);
  }

  void move_to(int64_t begin, int64_t pixels) {
    if (std::exchange(begin_, begin) == begin) return;
    const Sweep& s = sweep_;
    first = s.meeting(0, s.places, s.taps - 1, begin, begin + pixels).first;
    places = s.meeting(0, s.places, 0, begin, begin + pixels).second - first;
    for (int64_t tap = 0; tap < s.taps; ++tap) {
      const auto [from, to] = s.meeting(first, places, tap, begin, begin + pixels);
      const int64_t pixel = from < to ? s.pixel(first + from, tap) - begin : 0;
      taps_[tap] = {from, to - from, pixel, pixel % s.stride, pixel / s.stride};
    }
  }

 private:
  Sweep sweep_;
  Scratch<Tap> taps_;
  int64_t begin_ = -1;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
