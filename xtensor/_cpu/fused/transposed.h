// Transposed convolution, which is also the gradient of a convolution's input.
//
// A matrix product finds what each tap adds from each place, so no product is spent on the zeros
// between strides. A task owns a tile of the result, and takes all the places that reach it.
#pragma once

#include "_cpu/fused/filters.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {
namespace {

// A matrix for the loops of matmul.
template <class T>
Tile matrix_at(const T* data, int64_t row_step, int64_t column_step) {
  constexpr int64_t kItem = sizeof(T);
  return {reinterpret_cast<char*>(const_cast<T*>(data)), row_step * kItem, column_step * kItem};
}

template <class T>
class Transposed : FilterSizes {
 public:
  explicit Transposed(const FusedCall& call)
      : FilterSizes(call, *call.array("y"), *call.array("x")),
        tiling_{deep.size, down.size, across.size, {}, batch},
        result_(output<T>(call, "y", x_size)),
        given_(input<T>(call, "x", y_size)),
        weight_(input<T>(call, "weight", groups * filters * depth)),
        bias_(input<T>(call, "bias", groups * channels)) {
    // The places of a tile: what fits the cache, or fewer if the threads would else lack jobs.
    // Each pixel adds up its taps in one order, so the cut does not affect the result.
    const int64_t fitting = std::clamp<int64_t>(kGivenBytes / (filters * sizeof(T)), 256, 1024);
    // Tiles are about as long as wide where windows overlap, as then the fewest places reach two.
    const auto side = [](const Sweep& s) {
      return std::min<int64_t>(s.places, s.span(1) > s.stride ? 16 : 1);
    };
    const int64_t tall = side(down), thick = side(deep);
    const int64_t wanted = std::clamp<int64_t>(y_size / filters * channels / (2 * thread_count()),
                                               64, thick > 1 ? 2 * fitting : fitting);
    PlaceTile& full = tiling_.full;
    full.columns = Reach::run_length(across, std::max<int64_t>(wanted / (tall * thick), 32));
    const int64_t line = Reach::most(across, full.columns);
    full.rows = Reach::run_length(down, std::max<int64_t>(wanted / (line * thick), tall / 2));
    const int64_t area = line * Reach::most(down, full.rows);
    full.images = Reach::run_length(deep, std::max(wanted / area, thick / 2));
    most_places_ = Reach::most(deep, full.images) * area;
    chunk_ = std::min(depth, kMatmulRowStep * (most_places_ > 256 ? 4 : 8));
    phases_ = std::min(across.stride, full.columns);
    pitch_ = ceil_div(full.columns, across.stride);
  }

  void run() const {
    const int64_t pieces = tiling_.tiles() * groups;
    const int64_t cuts = std::min(ceil_div(4 * thread_count(), pieces), ceil_div(depth, chunk_));
    const int64_t share = ceil_div(channels, cuts), shares = ceil_div(channels, share);
    const int64_t work = most_places_ * (depth / shares) * (filters + 16) / 32 + 64;
    parallel_jobs(pieces * shares, work, [&](int64_t begin, int64_t end) {
      Task task(*this);
      for (int64_t job = begin; job < end; ++job) {
        const int64_t group = job / shares % groups, first = job % shares * share;
        if (job == begin || !first) task.gather(tiling_.tile(job / shares / groups), group);
        task.compute(group, first, std::min(channels, first + share));
      }
    });
  }

 private:
  using V = Vector<T>;
  static constexpr int64_t kGivenBytes = 256 << 10;

  class Task {
   public:
    explicit Task(const Transposed& s)
        : s_(s),
          matmul_(*loops->matmul(kDType<T>)),
          step_(spread<T>(s.most_places_)),
          plane_(spread<T>(s.tiling_.full.images * s.tiling_.full.rows * s.pitch_)),
          deep_(s.deep),
          down_(s.down),
          across_(s.across),
          panels_(s.filters * (s.most_places_ + matmul_.panel_width)),
          weights_(s.filters * s.chunk_),
          terms_(s.chunk_ * step_),
          sums_(s.phases_ * plane_) {}

    // Copies the places that reach a tile into the panels that the product takes.
    void gather(const PlaceTile& t, int64_t group) {
      t_ = t;
      deep_.move_to(t.image, t.images);
      down_.move_to(t.row, t.rows), across_.move_to(t.column, t.columns);
      const int64_t width = s_.across.places, step = s_.y_steps.channel;
      const int64_t panel = matmul_.panel_width, filters = s_.filters;
      // Whole rows make one run.
      const int64_t runs = across_.places == width ? 1 : down_.places;
      const int64_t length = down_.places * across_.places / std::max<int64_t>(runs, 1);
      const T* corner = s_.given_ + s_.y_steps.at({.volume = t.volume}, group * filters) +
                        down_.first * width + across_.first;
      places_ = 0;
      for (int64_t image = deep_.first; image < deep_.first + deep_.places; ++image) {
        for (int64_t run = 0; run < runs; ++run) {
          for (int64_t done = 0, count; done < length; done += count, places_ += count) {
            count = std::min(length - done, panel - places_ % panel);
            const T* from = corner + image * s_.y_steps.image + run * width + done;
            T* to = &panels_[places_ / panel * panel * filters + places_ % panel];
            copy_rows(to, panel, from, step, filters, count);
          }
        }
      }
    }

    // Writes the tile for the channels from `channel` to `end` of a group.
    void compute(int64_t group, int64_t channel, int64_t end) {
      const int64_t taps = s_.depth / s_.channels, last = end * taps;
      int64_t slice = 0, row = 0, column = 0;
      for (int64_t first = channel * taps; first < last; first += s_.chunk_) {
        const int64_t count = std::min(s_.chunk_, last - first);
        if (places_) multiply(s_.weight_ + group * s_.filters * s_.depth + first, count);
        for (int64_t k = 0; k < count; ++k) {
          if (!slice && !row && !column) start(group * s_.channels + channel);
          add(&terms_[k * step_], deep_[slice], down_[row], across_[column]);
          if (++column == s_.across.taps) column = 0, ++row;
          if (row == s_.down.taps) row = 0, ++slice;
          if (slice == s_.deep.taps) slice = 0, write(group * s_.channels + channel++);
        }
      }
    }

   private:
    void multiply(const T* weight, int64_t count) {
      const int64_t filters = s_.filters, panel = matmul_.panel_width;
      // The weight's own rows are often a power of two apart, and would evict each other.
      copy_rows(weights_.data(), count, weight, s_.depth, filters, count);
      matmul_.outer({matrix_at(terms_.data(), step_, 1), matrix_at(weights_.data(), 1, count),
                     matrix_at(panels_.data(), panel, 1), count, places_, filters, false,
                     panel * filters * int64_t{sizeof(T)}});
    }

    void start(int64_t channel) {
      std::fill_n(sums_.data(), s_.phases_ * plane_, s_.bias_ ? s_.bias_[channel] : T(0));
    }

    // The sums keep columns a stride apart together, in a plane for each phase, so that a line of
    // places adds to a contiguous run.
    void add(const T* terms, const Reach::Tap deep, const Reach::Tap down,
             const Reach::Tap across) {
      const int64_t pitch = s_.pitch_, line = across_.places, to_step = s_.down.stride * pitch;
      const T* from = terms + (deep.place * down_.places + down.place) * line + across.place;
      T* to =
          &sums_[across.phase * plane_ + (deep.pixel * t_.rows + down.pixel) * pitch + across.turn];
      const int64_t from_image = down_.places * line, to_image = s_.deep.stride * t_.rows * pitch;
      for (int64_t n = deep.count; n--; from += from_image, to += to_image) {
        each_row_vector<T>(down.count, across.count, [=](auto at, int64_t i) {
          at.put(to + i * to_step, at(to + i * to_step) + at(from + i * line));
        });
      }
    }

    void write(int64_t channel) {
      const int64_t width = s_.across.size, stride = s_.across.stride, columns = t_.columns;
      const int64_t plane = plane_, pitch = s_.pitch_, phases = s_.phases_, rows = t_.rows;
      const T* from = sums_.data();
      T* corner = s_.result_ + s_.x_steps.at(t_, channel) + t_.row * width + t_.column;
      for (int64_t image = 0; image < t_.images; ++image) {
        T* to = corner + image * s_.x_steps.image;
        if (phases == 1) {
          copy_rows(to, width, from, pitch, rows, columns);
        } else if (phases == 2) {
          each_row_vector<T>(rows, columns, [=](auto at, int64_t i) {
            const T* even = from + i * pitch + at.first / 2;
            at.put(to + i * width, interleave<0>(load<V>(even), load<V>(even + plane),
                                                 std::make_index_sequence<kLanes<T>>()));
          });
        } else {
          for (int64_t row = 0; row < rows; ++row, to += width) {
            for (int64_t phase = 0; phase < phases; ++phase) {
              const T* own = from + row * pitch + phase * plane;
              for (int64_t i = phase; i < columns; i += stride) to[i] = *own++;
            }
          }
        }
        from += rows * pitch;
      }
    }

    const Transposed& s_;
    const MatmulLoops& matmul_;
    const int64_t step_, plane_;
    PlaceTile t_{};
    Reach deep_, down_, across_;
    int64_t places_ = 0;
    const Scratch<T> panels_, weights_, terms_, sums_;
  };

  TileGrid tiling_;  // of the pixels
  T* result_;
  const T *given_, *weight_, *bias_;
  int64_t most_places_;
  int64_t chunk_;  // the taps, of one channel after another, that a product takes at once
  int64_t phases_, pitch_;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
