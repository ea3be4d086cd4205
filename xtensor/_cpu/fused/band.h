// Windows that sweep over images, a tile of their places at a time.
//
// A tile's places are numbered by row, then image, then column. A band holds the pixels that they
// meet, once for each column of the window, with the padding filled in. What one tap meets is then
// one contiguous run, and the taps of a column differ only in where that run starts. If
// a tile is a single line of places, as in a long signal, the columns can share their copies too.
#pragma once

#include <numeric>

#include "_cpu/fused/row_copies.h"

namespace xt::cpu::XT_ISA {
namespace {

// Along one axis, tap t at place p meets pixel p * stride + t * dilation - padding.
struct Sweep {
  int64_t size, taps, stride, padding, dilation, places;

  // A window of one tap that stops at each of `count` pixels.
  explicit Sweep(int64_t count)
      : size(count), taps(1), stride(1), padding(0), dilation(1), places(count) {}
  Sweep(const FusedCall& call, std::string_view name)
      : size(call.integer(name, "size")),
        taps(call.integer(name, "taps")),
        stride(call.integer(name, "stride")),
        padding(call.integer(name, "padding")),
        dilation(call.integer(name, "dilation")),
        places(call.integer(name, "places")) {}
  int64_t pixel(int64_t place, int64_t tap) const {
    return place * stride + tap * dilation - padding;
  }
  bool holds(int64_t pixel) const { return pixel >= 0 && pixel < size; }
  // The pixels from the first to the last that so many places meet.
  int64_t span(int64_t count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
  // Those of `count` places from `first` at which a tap meets the pixels from `begin` to `end`.
  std::pair<int64_t, int64_t> meeting(int64_t first, int64_t count, int64_t tap, int64_t begin,
                                      int64_t end) const {
    const auto before = [&](int64_t limit) {
      return std::min(count, ceil_div(std::max<int64_t>(limit - pixel(first, tap), 0), stride));
    };
    return {before(begin), before(end)};
  }
};

struct Sweeps {
  Sweep down, across;
  explicit Sweeps(const FusedCall& call) : down(call, "down"), across(call, "across") {}
};

struct PlaceTile {
  int64_t image, images, row, rows, column, columns, volume;

  int64_t places() const { return rows * images * columns; }
};

// The size of a piece when `count` is cut evenly into pieces of at most `limit`, or 1.
inline int64_t even_share(int64_t count, int64_t limit) {
  return ceil_div(count, ceil_div(count, std::max<int64_t>(limit, 1)));
}

// Room for `count` items and a vector more, in an odd number of cache lines: rows so far apart
// spread over all the sets of a cache.
template <class T>
int64_t spread(int64_t count) {
  constexpr int64_t kLine = 64 / sizeof(T);
  return ((ceil_div(count, kLine) + 1) | 1) * kLine;
}

// Taps `phases` apart meet the same pixels, `shift` places later. They share one copy of them if
// that is within the `room` of a tile.
struct Sharing {
  int64_t phases, shift, extra;  // a copy is `extra` places longer than the tile

  Sharing(const Sweep& s, int64_t room) {
    const int64_t common = std::gcd(s.stride, s.dilation);
    shift = s.dilation / common;
    phases = shift < room ? std::min(s.stride / common, s.taps) : s.taps;
    extra = (s.taps - 1) / phases * shift;
  }
};

// A grid of `rows` by `columns` for each image of each volume, cut into tiles.
struct TileGrid {
  int64_t images, rows, columns;
  PlaceTile full{};  // the largest tile
  int64_t volumes = 1;

  int64_t tiles() const {
    return volumes * ceil_div(images, full.images) * ceil_div(rows, full.rows) *
           ceil_div(columns, full.columns);
  }

  PlaceTile tile(int64_t number) const {
    PlaceTile t;
    const auto take = [&](int64_t total, int64_t most, int64_t& first, int64_t& count) {
      first = 0, count = total;
      if (most == total) return;  // spares small images the divisions
      const int64_t pieces = ceil_div(total, most);
      first = std::exchange(number, number / pieces) % pieces * most;
      count = std::min(most, total - first);
    };
    take(columns, full.columns, t.column, t.columns);
    take(rows, full.rows, t.row, t.rows);
    take(images, full.images, t.image, t.images);
    t.volume = number;
    return t;
  }
};

struct Geometry : Sweeps, TileGrid {
  // A line of so many places is worth a tile of its own, if its columns then share their copies.
  static constexpr int64_t kLongLine = 96;
  Sharing by_rows{down, 0}, by_columns{across, 0};

  Geometry(const Sweeps& sweeps, int64_t images, int64_t tile_places, bool share_columns = false)
      : Sweeps(sweeps), TileGrid{images, down.places, across.places} {
    full.columns = even_share(columns, tile_places);
    full.rows = even_share(rows, tile_places / full.columns);
    full.images = even_share(images, tile_places / (full.columns * full.rows));
    by_rows = Sharing(down, full.rows);
    const Sharing shared(across, full.columns);
    if (share_columns && shared.extra && full.rows == 1 &&
        (full.images == 1 || columns >= kLongLine)) {
      full.images = 1, by_columns = shared;
    }
  }

  int64_t taps() const { return down.taps * across.taps; }
  int64_t pixels() const { return down.size * across.size; }
  int64_t places() const { return down.places * across.places; }

  int64_t phase_rows(const PlaceTile& t) const { return t.rows + by_rows.extra; }
  int64_t line_items(const PlaceTile& t) const { return t.images * t.columns + by_columns.extra; }
  // The items of a band for one channel and one column of the window.
  int64_t strip_items() const { return by_rows.phases * phase_rows(full) * line_items(full); }
  // Where in a strip the run of a row of the window starts.
  int64_t run_start(const PlaceTile& t, int64_t tap) const {
    const int64_t phase = tap % by_rows.phases, later = tap / by_rows.phases * by_rows.shift;
    return (phase * phase_rows(t) + later) * line_items(t);
  }

  // Calls `f(place in the tile, place in the results)` for each line of t.columns places.
  [[gnu::always_inline]] void each_line(const PlaceTile& t, int64_t image_step, auto f) const {
    const int64_t corner = t.image * image_step + t.row * across.places + t.column;
    for (int64_t image = 0; image < t.images; ++image) {
      for (int64_t row = 0; row < t.rows; ++row) {
        f((row * t.images + image) * t.columns, corner + image * image_step + row * across.places);
      }
    }
  }
};

// A strip for each channel, and within that for each column of the window that needs a copy.
template <class T>
class Band {
 public:
  Band(const Geometry& geometry, int64_t channels, T padding)
      : g_(geometry),
        strip_(spread<T>(g_.strip_items())),
        size_(channels * g_.by_columns.phases * strip_),
        padding_(padding),
        items_(size_),
        pieces_(g_.by_rows.phases * g_.by_columns.phases) {}

  const T* data() const { return items_.data(); }
  int64_t strip() const { return strip_; }

  // Lists where the run of each tap starts, in the order of a filter with so many channels.
  void find_runs(const PlaceTile& t, int64_t channels, int64_t* offsets) const {
    const auto [phases, shift, extra] = g_.by_columns;
    const int64_t width = g_.across.taps, taps = g_.taps();
    for (int64_t row = 0; row < g_.down.taps; ++row) {
      int64_t* own = offsets + row * width;
      const int64_t start = g_.run_start(t, row);
      for (int64_t i = 0; i < width; ++i) {
        own[i] = i < phases ? start + i * strip_ : own[i - phases] + shift;
      }
    }
    for (int64_t k = taps; k < channels * taps; ++k)
      offsets[k] = offsets[k - taps] + phases * strip_;
  }

  // `x` is the first of the channels in image 0.
  void gather(const PlaceTile& t, const T* x, int64_t channels, int64_t image_step) {
    move_to(t);
    for (int64_t c = 0; c < channels; ++c) {
      copy(c, 0, t.images, x + c * g_.pixels() + t.image * image_step, image_step);
    }
  }

  void move_to(const PlaceTile& t) {
    // The padding is still in place if this tile differs from the last only in its first image.
    if (t.images != t_.images || t.row != t_.row || t.column != t_.column) {
      if (!t_.images || meets_padding(t)) std::fill_n(items_.data(), size_, padding_);
      find_pieces(t);
    }
    t_ = t;
  }

  // Fills in a channel. The tile's images from `begin` to `end` are at `from`, and any others are
  // padding. All copies of an image are made in turn, while it is in the L1 cache.
  void copy(int64_t channel, int64_t begin, int64_t end, const T* from, int64_t image_step) {
    const int64_t line = g_.line_items(t_), stride = g_.across.stride, columns = t_.columns;
    const int64_t row_step = g_.down.stride * g_.across.size, items = g_.by_columns.phases * strip_;
    const Piece *first = pieces_.data(), *last = first + count_;
    if (end - begin < t_.images) std::fill_n(items_.data() + channel * items, items, padding_);
    T* to = items_.data() + channel * items + begin * columns;
    if (t_.rows == 1) {  // then the images make the longer loop
      for (const Piece* p = first; p < last; ++p) {
        for (int64_t row = 0; row < p->rows; ++row) {
          copy_rows(to + p->to + row * line, columns, from + p->from + row * row_step, image_step,
                    end - begin, p->columns, stride);
        }
      }
      return;
    }
    for (int64_t image = begin; image < end; ++image, to += columns, from += image_step) {
      for (const Piece* p = first; p < last; ++p) {
        copy_rows(to + p->to, line, from + p->from, row_step, p->rows, p->columns, stride);
      }
    }
  }

 private:
  // What one phase of the rows and one of the columns meet in an image, and its place in the band.
  struct Piece {
    int64_t to, from, rows, columns;
  };

  void find_pieces(const PlaceTile& t) {
    const Sweep &down = g_.down, &across = g_.across;
    const int64_t rows = g_.phase_rows(t), columns = t.columns + g_.by_columns.extra;
    count_ = 0;
    for (int64_t i = 0; i < g_.by_rows.phases; ++i) {
      const auto [top, bottom] = down.meeting(t.row, rows, i, 0, down.size);
      for (int64_t j = 0; j < g_.by_columns.phases && top < bottom; ++j) {
        const auto [left, right] = across.meeting(t.column, columns, j, 0, across.size);
        if (left == right) continue;
        pieces_[count_++] = {
            j * strip_ + (i * rows + top) * g_.line_items(t) + left,
            down.pixel(t.row + top, i) * across.size + across.pixel(t.column + left, j),
            bottom - top, right - left};
      }
    }
  }

  bool meets_padding(const PlaceTile& t) const {
    const auto meets = [](const Sweep& s, int64_t first, int64_t count) {
      return s.pixel(first, 0) < 0 || s.pixel(first, 0) + s.span(count) > s.size;
    };
    return meets(g_.down, t.row, t.rows) || meets(g_.across, t.column, t.columns);
  }

  const Geometry& g_;
  int64_t strip_, size_;
  T padding_;
  Scratch<T> items_;
  Scratch<Piece> pieces_;
  int64_t count_ = 0;
  PlaceTile t_{};
};

// Calls `f(begin, end)` on ranges of jobs: enough ranges to even out the threads' loads, and no
// more, since each sets up a band. Jobs must not affect each other's results.
void parallel_jobs(int64_t count, int64_t items_each, const auto& f) {
  const int64_t even = ceil_div(count, 8 * thread_count());
  parallel_ranges(count, std::max(even, ceil_div(kTaskItems, items_each)), f);
}

}  // namespace
}  // namespace xt::cpu::XT_ISA
