// Convolution in many small groups, such as depthwise convolution, with a group in each lane.
//
// A tile is transposed on its way in and out. In between a pixel is one aligned vector, so no
// stride, dilation or narrow image leaves a lane idle.
#pragma once

#include <array>

#include "_cpu/fused/lane_window.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
class Depthwise : FilterSizes {
 public:
  // Takes the names of the arrays that have the pixels and the places.
  Depthwise(const FusedCall& call, std::string_view pixels, std::string_view places)
      : FilterSizes(call, *call.array(pixels), *call.array(places)),
        call_(call),
        blocks_(ceil_div(groups, kLanes<T>)) {}

  // Long rows fill the vectors of a band too, which needs no transposes and shares its loads among
  // a group's filters.
  bool beats_band() const {
    if (!suits()) return false;
    if (across.places < 24) return true;
    return channels * filters == 1 && depth > 1 && 4 * groups >= 3 * blocks_ * kLanes<T>;
  }

  // The matrix products of a transposed convolution are only as deep as a group has filters.
  bool beats_products() const { return filters < 8 ? suits() : beats_band(); }

  void forward() const {
    T* y = output<T>(call_, "y", y_size);
    const T* x = input<T>(call_, "x", x_size);
    const TileGrid tiling = tiles_of_places();
    each_job(tiling, tiling.full.places() * depth * filters, [&] {
      return
          [&, window = Window(*this, tiling.full), weights = Weights(*this, filters),
           sums = Vectors(tiling.full.places())](const Block& block, const PlaceTile& t) mutable {
            weights.read(block);
            window.read(block, t, x);
            for (int64_t f = 0; f < filters; ++f) {
              convolve(sums.data(), window, &weights.taps[f * depth], weights.bias[f], t.places());
              each_run(t, across.places, [&](int64_t here, int64_t there, int64_t length) {
                block.write(y + y_steps.at(t, f) + there, filters * y_steps.channel, &sums[here],
                            length);
              });
            }
          };
    });
  }

  void transposed() const {
    T* result = output<T>(call_, "y", x_size);
    const T* given = input<T>(call_, "x", y_size);
    TileGrid tiling{deep.size, down.size, across.size, {.images = 1}, batch};
    PlaceTile& full = tiling.full;
    full.columns = Reach::run_length(across, widest() / across.stride);
    full.rows = Reach::run_length(down, kTile / (full.columns * down.stride));
    const int64_t area = Reach::most(down, full.rows) * Reach::most(across, full.columns);
    each_job(tiling, area * depth * filters, [&] {
      return [&, slices = Reach(deep), rows = Reach(down), columns = Reach(across),
              weights = Weights(*this, channels), values = Vectors(area),
              sums = Vectors(full.places())](const Block& block, const PlaceTile& t) mutable {
        weights.read(block);
        slices.move_to(t.image, 1), rows.move_to(t.row, t.rows),
            columns.move_to(t.column, t.columns);
        PlaceTile reach{0, 1, rows.first, rows.places, columns.first, columns.places, t.volume};
        for (int64_t c = 0; c < channels; ++c) {
          std::fill_n(sums.data(), t.places(), weights.bias[c]);
          for (int64_t k = 0; k < filters * deep.taps; ++k) {
            const int64_t f = k / deep.taps, tap = k % deep.taps;
            if (!slices[tap].count) continue;
            reach.image = slices.first + slices[tap].place;
            read_places(values.data(), block, reach, given, f);
            spread_out(sums.data(), t.columns, values.data(), rows, columns,
                       &weights.taps[f * depth + (c * deep.taps + tap) * down.taps * across.taps]);
          }
          each_run(t, across.size, [&](int64_t here, int64_t there, int64_t length) {
            block.write(result + x_steps.at(t, c) + there, channels * x_steps.channel, &sums[here],
                        length);
          });
        }
      };
    });
  }

  void weight_backward() const {
    const T* x = input<T>(call_, "x", x_size);
    const T* g = input<T>(call_, "g", y_size);
    const TileGrid tiling = tiles_of_places();
    const int64_t tiles = tiling.tiles(), parts = std::min(tiles, ceil_div(kWeightTasks, blocks_));
    const int64_t size = filters * depth;
    const Parts<T> totals(output<T>(call_, "dweight", groups * size), groups * size, parts);
    const int64_t work = tiles / parts * tiling.full.places() * size;
    parallel_jobs(blocks_ * parts, work, [&](int64_t begin, int64_t end) {
      Window window(*this, tiling.full);
      const Vectors slopes(tiling.full.places()), sums(size);
      for (int64_t job = begin; job < end; ++job) {
        const Block block(job % blocks_, groups);
        const int64_t part = job / blocks_;
        std::fill_n(sums.data(), size, V{});
        for (int64_t i = tiles * part / parts; i < tiles * (part + 1) / parts; ++i) {
          const PlaceTile t = tiling.tile(i);
          window.read(block, t, x);
          for (int64_t f = 0; f < filters; ++f) {
            read_places(slopes.data(), block, t, g, f);
            correlate(&sums[f * depth], window, slopes.data(), t.places());
          }
        }
        block.write(totals[part], size, sums.data(), size);
      }
    });
    totals.add_up();
  }

 private:
  using V = Vector<T>;
  using Block = LaneBlock<T>;
  using Vectors = LaneVectors<T>;
  using Window = LaneWindow<T>;
  static constexpr int64_t kTile = 1024;  // pixels

  struct Weights {
    const Vectors taps, bias;

    Weights(const Depthwise& s, int64_t biases)
        : taps(s.filters * s.depth),
          bias(biases),
          size_(s.filters * s.depth),
          biases_(biases),
          weight_(input<T>(s.call_, "weight", s.groups * size_)),
          bias_(input<T>(s.call_, "bias", s.groups * biases)) {
      std::fill_n(bias.data(), biases, V{});
    }

    void read(const Block& block) {
      if (std::exchange(held_, block.first) == block.first) return;
      block.read(taps.data(), weight_, size_, size_);
      if (bias_) block.read(bias.data(), bias_, biases_, biases_);
    }

   private:
    int64_t size_, biases_, held_ = -1;
    const T *weight_, *bias_;
  };

  // Larger groups do better as matrix products, and a vast window would take too much memory.
  bool suits() const {
    return 2 * groups >= kLanes<T> && groups > 1 && channels * filters <= 16 &&
           double(deep.taps) * (down.span(1) + down.stride) * (across.span(1) + across.stride) <=
               16 * kTile;
  }

  // The most pixels in a tile's row. A tile has several rows if neighbours meet the same ones.
  int64_t widest() const { return down.taps > 1 ? kTile / 8 : kTile / 2; }

  TileGrid tiles_of_places() const {
    // Neighbours both read the pixels between them, so a tile is at least a few windows long.
    const auto cut = [](const Sweep& s, int64_t pixels) {
      return even_share(s.places, std::max(pixels, 4 * (s.span(1) - 1)) / s.stride);
    };
    TileGrid tiling{deep.places, down.places, across.places, {.images = 1}, batch};
    tiling.full.columns = cut(across, widest());
    tiling.full.rows = cut(down, kTile / across.span(tiling.full.columns));
    return tiling;
  }

  // Each task calls what `make_worker` gives it on its blocks and tiles.
  void each_job(const TileGrid& tiling, int64_t work, const auto& make_worker) const {
    const int64_t tiles = tiling.tiles();
    parallel_jobs(blocks_ * tiles, work, [&](int64_t begin, int64_t end) {
      auto worker = make_worker();
      for (int64_t job = begin; job < end; ++job) {
        worker(Block(job / tiles, groups), tiling.tile(job % tiles));
      }
    });
  }

  // Calls `f(place in the tile, place in an image of this width, length)` on contiguous runs.
  static void each_run(const PlaceTile& t, int64_t width, const auto& f) {
    if (t.columns == width) return f(0, t.row * width, t.places());
    for (int64_t i = 0; i < t.rows; ++i)
      f(i * t.columns, (t.row + i) * width + t.column, t.columns);
  }

  void read_places(V* to, const Block& block, const PlaceTile& t, const T* y, int64_t f) const {
    each_run(t, across.places, [&](int64_t here, int64_t there, int64_t length) {
      block.read(to + here, y + y_steps.at(t, f) + there, filters * y_steps.channel, length);
    });
  }

  [[gnu::noinline]] void convolve(V* to, const Window& w, const V* weights, V bias,
                                  int64_t count) const {
    const int64_t *offsets = w.offsets.data(), *corners = w.corners.data(), taps = depth;
    const V* pixels = w.pixels.data();
    for (int64_t place = 0; place < count; place += kChains) {
      V sums[kChains];
      int64_t own[kChains];
#pragma GCC unroll 8
      for (int i = 0; i < kChains; ++i) sums[i] = bias, own[i] = corners[place + i] * sizeof(V);
      int64_t k = 0;
      do {
        const char* met = reinterpret_cast<const char*>(pixels + offsets[k]);
#pragma GCC unroll 8
        for (int i = 0; i < kChains; ++i) sums[i] = fma(load<V>(met + own[i]), weights[k], sums[i]);
      } while (++k < taps);
#pragma GCC unroll 8
      for (int i = 0; i < kChains; ++i) to[place + i] = sums[i];
    }
  }

  template <int Taps>
  static void correlate_taps(V* to, const Window& w, int64_t first, const V* slopes,
                             int64_t count) {
    const int64_t* corners = w.corners.data();
    const V* pixels = w.pixels.data();
    V sums[Taps];
    int64_t own[Taps];
#pragma GCC unroll 9
    for (int i = 0; i < Taps; ++i) sums[i] = V{}, own[i] = w.offsets[first + i] * sizeof(V);
    for (int64_t place = 0; place < count; ++place) {
      const char* met = reinterpret_cast<const char*>(pixels + corners[place]);
#pragma GCC unroll 9
      for (int i = 0; i < Taps; ++i) sums[i] = fma(load<V>(met + own[i]), slopes[place], sums[i]);
    }
#pragma GCC unroll 9
    for (int i = 0; i < Taps; ++i) to[first + i] += sums[i];
  }

  // Adds to each tap's sum the products of what it meets with the slopes.
  void correlate(V* to, const Window& w, const V* slopes, int64_t count) const {
    constexpr auto kKinds = []<int... I>(std::integer_sequence<int, I...>) {
      return std::array{correlate_taps<I + 1>...};
    }(std::make_integer_sequence<int, 9>());
    const int64_t share = even_share(depth, kKinds.size());
    for (int64_t k = 0; k < depth; k += share) {
      kKinds[std::min(share, depth - k) - 1](to, w, k, slopes, count);
    }
  }

  // Adds each place's value, times each tap's weight, to the pixel that the tap meets there. It
  // goes by lines of places, so that the few rows that it works on stay in the L1 cache.
  [[gnu::noinline]] void spread_out(V* sums, int64_t width, const V* values, const Reach& rows,
                                    const Reach& columns, const V* weights) const {
    const int64_t stride = across.stride;
    for (int64_t line = 0; line < rows.places; ++line) {
      for (int64_t i = 0; i < down.taps; ++i) {
        const int64_t later = line - rows[i].place;
        if (later < 0 || later >= rows[i].count) continue;
        V* row = sums + (rows[i].pixel + later * down.stride) * width;
        for (int64_t j = 0; j < across.taps; ++j) {
          const V weight = weights[i * across.taps + j];
          const V* from = values + line * columns.places + columns[j].place;
          V* to = row + columns[j].pixel;
          for (int64_t n = columns[j].count; n--; to += stride) *to = fma(*from++, weight, *to);
        }
      }
    }
  }

  const FusedCall& call_;
  int64_t blocks_;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
