// The gradient of a convolution's weight: for each filter and tap, the sum over all places of the
// slope there times the pixel that the tap meets.
#pragma once

#include <array>

#include "_cpu/fused/filters.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
class WeightGradient {
 public:
  explicit WeightGradient(const FusedCall& call)
      : by_filters_(goes_by_filters(FilterSizes(call, *call.array("x"), *call.array("g")))),
        s_(call, *call.array("x"), *call.array("g"), by_filters_ ? 1024 : 4096),
        x_(input<T>(call, "x", s_.x_size)),
        g_(input<T>(call, "g", s_.y_size)),
        dweight_(output<T>(call, "dweight", s_.groups * s_.filters * s_.depth)) {
    const int64_t most_taps = by_filters_ ? 576 : 144;  // so that a job's sums stay in the L2 cache
    s_.band_planes = even_share(s_.planes, std::min(s_.band_planes, most_taps / s_.taps()));
  }

  void run() const {
    const int64_t size = s_.groups * s_.filters * s_.depth, tiles = s_.tiles();
    const int64_t bands = ceil_div(s_.planes, s_.band_planes);
    const int64_t share = even_share(ceil_div(s_.filters, kLanes<T>), kShare) * kLanes<T>;
    const int64_t shares = ceil_div(s_.filters, share), blocks = s_.groups * bands * shares;
    const int64_t parts = std::min(tiles, ceil_div(kWeightTasks, blocks));
    const Parts<T> totals(dweight_, parts > 1 ? size : 0, parts);  // a lone part needs no zeros
    const int64_t most_taps = s_.band_planes * s_.taps();
    const int64_t work = tiles * s_.full.places() / parts * most_taps * (share + 8) / 32 + 64;

    parallel_jobs(parts * blocks, work, [&](int64_t begin, int64_t end) {
      Task task(s_, share, most_taps, by_filters_);
      for (int64_t job = begin; job < end; ++job) {
        const int64_t part = job / blocks, group = job / shares / bands % s_.groups;
        const int64_t c = job / shares % bands * s_.band_planes, first = job % shares * share;
        const int64_t planes = std::min(s_.band_planes, s_.planes - c);
        const int64_t filter = group * s_.filters + first, from = tiles * part / parts;
        task.filters = std::min(share, s_.filters - first), task.taps = planes * s_.taps();
        for (int64_t i = from; i < tiles * (part + 1) / parts; ++i) {
          const PlaceTile t = s_.tile(i);
          s_.gather(task.band, t, x_, group * s_.planes + c, planes);
          task.add(t, g_ + s_.first_place(t, filter), i > from);
        }
        task.write(totals[part] + filter * s_.depth + c * s_.taps());
      }
    });
    totals.add_up();
  }

 private:
  using V = Vector<T>;
  static constexpr int kVectors = kVectorBytes == 64 ? 4 : 2;
  static constexpr int64_t kShare = 256 / kVectorBytes;  // the vectors of filters that a job takes
  static constexpr int kSpare = 16;  // register tiles and transposes may run past the last tap

  // Whether to give each filter a lane. That makes for the quicker loop, but the filters have to
  // fill their vectors, and enough taps have to share the cost of transposing the slopes.
  static bool goes_by_filters(const FilterSizes& s) {
    const int64_t lanes = ceil_div(s.filters, kLanes<T>) * kLanes<T>;
    const bool few_places = s.y_size < 256 * s.groups * s.filters;
    return few_places ? 2 * s.filters >= lanes : 5 * s.filters >= 4 * lanes && s.depth >= 8;
  }

  // The sums are vectors, `pitch` for each row. With `by_filters`, a row has a filter in each lane.
  // Else it is one filter, whose lanes run along the places and are added at the end.
  struct Task {
    const BandSizes<T>& s;
    const bool by_filters;
    const int64_t step, pitch;
    Band<T> band;
    const Scratch<int64_t> offsets;
    const Scratch<T> lines;
    const Scratch<V> slopes, sums;
    int64_t filters = 0, taps = 0;

    Task(const BandSizes<T>& s, int64_t share, int64_t most_taps, bool by_filters)
        : s(s),
          by_filters(by_filters),
          step(spread<T>(s.full.places())),
          pitch((most_taps + kSpare) | 1),
          band(s, s.band_planes, 0),
          offsets(pitch),
          lines((by_filters ? kLanes<T> : std::min(share, s.filters)) * step),
          slopes(by_filters ? share / kLanes<T> * (step + 1) : 1),
          sums((by_filters ? share / kLanes<T> : std::min(share, s.filters)) * pitch) {
      std::fill_n(offsets.data(), pitch, 0);
    }

    // Takes in a tile whose band is in place. `g` is the first filter's first slope.
    void add(const PlaceTile& t, const T* g, bool adds) {
      band.find_runs(t, s.band_planes, offsets.data());
      const int64_t rows = ceil_div(filters, kLanes<T>), places = t.places();
      const auto copy = [&](int64_t first, int64_t count) {
        for (int64_t f = 0; f < count; ++f) {
          s.template copy_places<false>(t, &lines[f * step], g + (first + f) * s.y_steps.channel);
        }
      };
      if (by_filters) {
        for (int64_t row = 0; row < rows; ++row) {
          const LaneBlock<T> block(0, filters - row * kLanes<T>);
          copy(row * kLanes<T>, block.count);
          block.read(&slopes[row * (step + 1)], lines.data(), step, places);
        }
        constexpr std::array kKinds{&Task::outer<1, 12>, &Task::outer<2, 6>,
                                    &Task::outer<std::min(3, kVectors), 6>,
                                    &Task::outer<kVectors, 6>};
        for (int64_t row = 0; row < rows; row += kVectors) {
          (this->*kKinds[std::min<int64_t>(kVectors, rows - row) - 1])(row, places, adds);
        }
      } else {
        copy(0, filters);
        int64_t f = 0;
        for (; f + 4 <= filters; f += 4) inner<4, kVectors>(f, places, adds);
        for (; f < filters; ++f) inner<1, 8>(f, places, adds);
      }
    }

    // `to` is the first filter's first tap.
    void write(T* to) const {
      for (int64_t f = 0; f < filters; f += by_filters ? kLanes<T> : 1) {
        if (by_filters) {
          const int64_t row = f / kLanes<T>;
          LaneBlock<T>(row, filters).write(to, s.depth, &sums[row * pitch], taps);
        } else {
          for (int64_t k = 0; k < taps; ++k) {
            to[f * s.depth + k] = across_lanes(sums[f * pitch + k], kPlus);
          }
        }
      }
    }

    // Goes over the taps in register tiles. `fill(runs, each_sum)` adds a tile's products.
    template <int Rows, int Taps>
    [[gnu::always_inline]] void each_tile(int64_t row, bool adds, auto fill) const {
      for (int64_t k = 0; k < taps; k += Taps) {
        const T* runs[Taps];
        V found[Taps][Rows];
        const auto each_sum = [&](auto f) {
#pragma GCC unroll 24
          for (int i = 0; i < Rows * Taps; ++i) f(found[i / Rows][i % Rows], i % Rows, i / Rows);
        };
        each_sum([&](V& sum, int, int i) { sum = V{}, runs[i] = band.data() + offsets[k + i]; });
        fill(runs, each_sum);
        V* to = &sums[row * pitch + k];
        const int64_t apart = pitch;
        each_sum([=](V& sum, int r, int i) {
          to[r * apart + i] = adds ? to[r * apart + i] + sum : sum;
        });
      }
    }

    template <int Rows, int Taps>
    [[gnu::noinline, gnu::flatten]] void outer(int64_t row, int64_t places, bool adds) const {
      const int64_t apart = step + 1;
      const V* own = &slopes[row * apart];
      each_tile<Rows, Taps>(row, adds, [=](const T* const* runs, auto each_sum) {
        int64_t p = 0;
        do {
          each_sum([&](V& sum, int r, int i) { sum = fma(own[r * apart + p], runs[i][p], sum); });
        } while (++p < places);
      });
    }

    template <int Rows, int Taps>
    [[gnu::noinline, gnu::flatten]] void inner(int64_t row, int64_t places, bool adds) const {
      const int64_t apart = step;
      const T* own = &lines[row * apart];
      each_tile<Rows, Taps>(row, adds, [=](const T* const* runs, auto each_sum) {
        each_vector<T>(0, places, [&](auto at) {
          each_sum([&](V& sum, int r, int i) {
            sum = fma(at.within(at(own + r * apart), 0), at(runs[i]), sum);
          });
        });
      });
    }
  };

  bool by_filters_;
  BandSizes<T> s_;
  const T *x_, *g_;
  T* dweight_;
};

}  // namespace
}  // namespace xt::cpu::XT_ISA
