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

// The items between the volumes, the images and the channels of an array.
struct Steps {
  int64_t volume, image, channel;

  Steps(const Tensor& x, int64_t area) {
    const bool solid = x.ndim() == 5;
    channel = solid ? x.shape[2] * area : area;
    volume = x.shape[1] * channel;
    image = solid ? area : volume;
  }
  int64_t at(const PlaceTile& t, int64_t c) const {
    return t.volume * volume + t.image * image + c * channel;
  }
};

// x has groups * channels channels of pixels, y has groups * filters channels of places, and the
// weight is (groups * filters, depth). A transposed convolution goes from y to x.
//
// A volume is a stack of images, and what each tap along it meets of a channel is a plane. A batch
// of images counts as one volume, which the window crosses an image at a time.
struct Filters {
  Sweep deep;
  int64_t groups, channels, planes, filters, depth, x_size, y_size, batch;
  Steps x_steps, y_steps;

  Filters(const FusedCall& call, const Sweeps& s, const Tensor& x, const Tensor& y)
      : deep(x.ndim() == 5 ? Sweep(call, "deep") : Sweep(x.shape[0])),
        groups(call.integer("groups")),
        channels(x.shape[1] / groups),
        planes(channels * deep.taps),
        filters(y.shape[1] / groups),
        depth(planes * s.down.taps * s.across.taps),
        batch(x.ndim() == 5 ? x.shape[0] : 1),
        x_steps(x, s.down.size * s.across.size),
        y_steps(y, s.down.places * s.across.places) {
    x_size = batch * deep.size * groups * channels * s.down.size * s.across.size;
    y_size = batch * deep.places * groups * filters * s.down.places * s.across.places;
  }
};

struct FilterSizes : Sweeps, Filters {
  FilterSizes(const FusedCall& call, const Tensor& x, const Tensor& y)
      : Sweeps(flattened(Sweeps(call))), Filters(call, *this, x, y) {}
};

// The same for the kernels that gather a band, of `band_planes` at a time.
template <class T>
struct BandSizes : Geometry, Filters {
  static constexpr int64_t kBandBytes = 192 << 10;  // with the sums beside it, it stays in L2
  int64_t band_planes;

  BandSizes(const FusedCall& call, const Tensor& x, const Tensor& y, int64_t tile_bytes)
      : Geometry(flattened(Sweeps(call)), y.shape[y.ndim() == 5 ? 2 : 0], tile_bytes / sizeof(T),
                 true),
        Filters(call, *this, x, y) {
    volumes = batch;
    const int64_t plane_bytes = by_columns.phases * spread<T>(strip_items()) * sizeof(T);
    band_planes = even_share(planes, kBandBytes / plane_bytes);
  }

  // Fills a band with `count` planes from `first`, which counts across the groups.
  void gather(Band<T>& band, const PlaceTile& t, const T* x, int64_t first, int64_t count) const {
    band.move_to(t);
    for (int64_t k = 0; k < std::min(count, deep.taps); ++k) {
      const int64_t tap = (first + k) % deep.taps;
      const auto [begin, end] = deep.meeting(t.image, t.images, tap, 0, deep.size);
      PlaceTile met = t;
      met.image = begin < end ? deep.pixel(t.image + begin, tap) : 0;
      const T* from = x + x_steps.at(met, (first + k) / deep.taps);
      for (int64_t plane = k; plane < count; plane += deep.taps, from += x_steps.channel) {
        band.copy(plane, begin, end, from, deep.stride * x_steps.image);
      }
    }
  }

  // Whether a tile's places follow each other in y as they do in the tile.
  bool is_one_run(const PlaceTile& t) const {
    return t.images == 1 && (t.rows == 1 || t.columns == columns);
  }
  int64_t first_place(const PlaceTile& t, int64_t filter) const {
    return y_steps.at(t, filter) + t.row * columns + t.column;
  }

  // Copies one filter's part of a tile from the tile's order to that of y, or else back. The
  // pointer into y is to the first place.
  template <bool to_y>
  [[gnu::always_inline]] void copy_places(const PlaceTile& t, T* to, const T* from) const {
    const auto copy = [&](int64_t here, int64_t here_step, int64_t there, int64_t there_step,
                          int64_t lines, int64_t count) __attribute__((always_inline)) {
      if (to_y) return copy_rows(to + there, there_step, from + here, here_step, lines, count);
      copy_rows(to + here, here_step, from + there, there_step, lines, count);
    };
    if (is_one_run(t)) return copy(0, 0, 0, 0, 1, t.places());
    if (t.rows == 1) return copy(0, t.columns, 0, y_steps.image, t.images, t.columns);
    for (int64_t i = 0; i < t.images; ++i) {
      copy(i * t.columns, line_items(t), i * y_steps.image, columns, t.rows, t.columns);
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
