// The maximum or the average of each window, over the last two axes.
#include <vector>

#include "_cpu/fused/band.h"
#include "_ops/windows.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct Pooling {
  using V = Vector<T>;

  static int64_t count_images(const Tensor& x) {
    return x.size() / (x.shape.back() * x.shape[x.ndim() - 2]);
  }

  // `sources` has the pixel of its image that each maximum came from, or -1.
  static void maximum(const FusedCall& call) {
    const Sweeps sweeps(call);
    const int64_t taps = sweeps.down.taps * sweeps.across.taps;
    // A tile has so few places, and so few taps in all, that it stays in the L1 cache.
    const int64_t tile_places = std::max<int64_t>(kLanes<T>, std::min<int64_t>(1024, 8192 / taps));
    const Geometry g(sweeps, count_images(*call.array("x")), tile_places);
    T* y = output<T>(call, "y", g.images * g.places());
    int32_t* sources = output<int32_t>(call, "sources", g.images * g.places());
    const T* x = input<T>(call, "x", g.images * g.pixels());
    using Numbers = decltype(V{} < V{});
    using Number = Item<Numbers>;

    parallel_jobs(g.tiles(), g.full.places() * taps, [&](int64_t begin, int64_t end) {
      Band<T> band(g, 1, -kInfinity<V>);
      const Scratch<T> peaks(g.full.places() + kLanes<T>);
      const Scratch<Number> reaches(g.full.places() + kLanes<T>);  // from the window's corner
      for (int64_t job = begin; job < end; ++job) {
        const PlaceTile t = g.tile(job);
        const int64_t places = t.places();
        T* peak = peaks.data();
        Number* reach = reaches.data();
        band.gather(t, x, 1, g.pixels());
        std::fill_n(peak, places + kLanes<T>, -kInfinity<V>);
        std::fill_n(reach, places + kLanes<T>, 0);
        for (int64_t row = 0; row < g.down.taps; ++row) {
          const T* run = band.data() + g.run_start(t, row);
          for (int64_t column = 0; column < g.across.taps; ++column, run += band.strip()) {
            const Number own = row * g.down.dilation * g.across.size + column * g.across.dilation;
            for (int64_t i = 0; i < places; i += kLanes<T>) {
              const V value = load<V>(run + i), best = load<V>(peak + i);
              const Numbers wins = ~(value <= best) & (best == best);
              store(peak + i, wins ? value : best);
              store(reach + i, wins ? Numbers{} + own : load<Numbers>(reach + i));
            }
          }
        }
        g.each_line(t, g.places(), [&](int64_t here, int64_t there) {
          copy_run(y + there, peak + here, t.columns);
        });
        note_sources(g, t, peak, reach, sources);
      }
    });
  }

  static void note_sources(const Geometry& g, const PlaceTile t, const T* peak, const auto* reach,
                           int32_t* sources) {
    const int32_t stride = g.across.stride;
    for (int64_t row = t.row; row < t.row + t.rows; ++row) {
      const int32_t corner = g.down.pixel(row, 0) * g.across.size + g.across.pixel(t.column, 0);
      for (int64_t image = t.image; image < t.image + t.images; ++image) {
        int32_t* to = sources + image * g.places() + row * g.across.places + t.column;
        int lost = 0;
        XT_INDEPENDENT
        for (int32_t i = 0; i < t.columns; ++i) {
          to[i] = corner + i * stride + int32_t(reach[i]);
          lost |= peak[i] == -kInfinity<V>;
        }
        for (int64_t i = 0; lost && i < t.columns; ++i) {
          if (peak[i] != -kInfinity<V>) continue;
          const int64_t down = first_pixel(g.down, row),
                        across = first_pixel(g.across, t.column + i);
          to[i] = down < 0 || across < 0 ? -1 : down * g.across.size + across;
        }
        peak += t.columns, reach += t.columns;
      }
    }
  }

  // Where nothing beats the padding, the window's first pixel in the image is its maximum.
  static int64_t first_pixel(const Sweep& s, int64_t place) {
    for (int64_t tap = 0; tap < s.taps; ++tap) {
      if (s.holds(s.pixel(place, tap))) return s.pixel(place, tap);
    }
    return -1;
  }

  static void maximum_backward(const FusedCall& call) {
    const int64_t images = count_images(*call.array("dx"));
    const int64_t pixels = call.array("dx")->size() / images,
                  places = call.array("g")->size() / images;
    T* results = output<T>(call, "dx", images * pixels);
    const T* g = input<T>(call, "g", images * places);
    const int32_t* sources = input<int32_t>(call, "sources", images * places);
    parallel_each(images, pixels + 4 * places, [=](int64_t image) {
      T* dx = results + image * pixels;
      std::fill_n(dx, pixels, T(0));
      for (int64_t i = image * places; i < (image + 1) * places; ++i) {
        if (sources[i] >= 0) dx[sources[i]] += g[i];
      }
    });
  }

  static std::vector<ops::Window> spans_of(const FusedCall& call, std::string_view name) {
    const auto field = [&](std::string_view which) { return call.integer(name, which); };
    const ops::Windows windows{field("size"),           field("places"), field("step"),
                               field("reach"),          field("scale"),  field("padding"),
                               field("counts_padding"), field("divisor")};
    std::vector<ops::Window> spans(windows.places);
    for (int64_t place = 0; place < windows.places; ++place) spans[place] = windows.at(place);
    return spans;
  }

  // For windows of uneven sizes: the best pixel of each column of a window, and then of those.
  static void adaptive_maximum(const FusedCall& call) {
    using Numbers = decltype(V{} < V{});
    const Tensor& large = *call.array("x");
    const int64_t images = count_images(large), width = large.shape.back();
    const std::vector<ops::Window> down = spans_of(call, "down"), across = spans_of(call, "across");
    const int64_t pixels = large.size() / images, places = down.size() * across.size();
    T* y = output<T>(call, "y", images * places);
    int32_t* sources = output<int32_t>(call, "sources", images * places);
    const T* values = input<T>(call, "x", images * pixels);

    parallel_jobs(images, pixels + 8 * places, [&](int64_t begin, int64_t end) {
      const Scratch<T> peaks(width + kLanes<T>);
      const Scratch<Item<Numbers>> starts(width + kLanes<T>);  // of the rows that have the peaks
      for (int64_t image = begin, place = begin * places; image < end; ++image) {
        const T* x = values + image * pixels;
        for (const ops::Window rows : down) {
          each_vector<T>(0, width, [&](auto at) {
            V best = at(x + rows.start * width);
            Numbers start = Numbers{} + Item<Numbers>(rows.start * width);
            for (int64_t i = (rows.start + 1) * width; i < rows.stop * width; i += width) {
              const Numbers wins = ~(at(x + i) <= best) & (best == best);
              best = wins ? at(x + i) : best, start = wins ? Numbers{} + Item<Numbers>(i) : start;
            }
            store(&peaks[at.first], best), store(&starts[at.first], start);
          });
          for (const ops::Window columns : across) {
            T best = peaks[columns.start];
            for (int64_t j = columns.start; j < columns.stop; ++j) best = std::max(best, peaks[j]);
            // The first NaN wins, or else the first of the largest.
            int64_t first = 2 * pixels;
            for (int64_t j = columns.start; j < columns.stop; ++j) {
              const int rank = (peaks[j] == peaks[j]) * (2 - (peaks[j] == best));
              first = std::min<int64_t>(first, rank * pixels + starts[j] + j);
            }
            sources[place] = first < pixels ? first : first - pixels;
            y[place] = x[sources[place]], ++place;
          }
        }
      }
    });
  }

  template <bool backward>
  static void average(const FusedCall& call) {
    const Tensor& large = *call.array(backward ? "dx" : "x");
    const int64_t images = count_images(large), width = large.shape.back();
    const std::vector<ops::Window> spans[] = {spans_of(call, "down"), spans_of(call, "across")};
    const ops::Window *down = spans[0].data(), *across = spans[1].data();
    const int64_t rows = spans[0].size(), columns = spans[1].size();
    const int64_t pixels = large.size() / images, places = rows * columns;
    T* results = output<T>(call, backward ? "dx" : "y", images * (backward ? pixels : places));
    const T* values = input<T>(call, backward ? "g" : "x", images * (backward ? places : pixels));

    parallel_jobs(images, pixels + 8 * places, [=](int64_t begin, int64_t end) {
      const Scratch<T> scratch(width);
      T* line = scratch.data();  // the sum of a window's rows, or the gradient of each
      for (int64_t image = begin; image < end; ++image) {
        if (backward) std::fill_n(results + image * pixels, pixels, T(0));
        for (int64_t row = 0; row < rows; ++row) {
          const auto [top, bottom, height] = down[row];
          const int64_t first = (image * rows + row) * columns;
          if constexpr (backward) {
            std::fill_n(line, width, T(0));
            for (int64_t j = 0; j < columns; ++j) {
              const T share = values[first + j] / T(height * across[j].count);
              for (int64_t i = across[j].start; i < across[j].stop; ++i) line[i] += share;
            }
            for (int64_t i = top; i < bottom; ++i) {
              T* dx = results + image * pixels + i * width;
              each_vector<T>(0, width, [=](auto at) { at.put(dx, at(dx) + at(line)); });
            }
          } else {
            const T* x = values + image * pixels;
            each_vector<T>(0, width, [=, span = down[row]](auto at) {
              V sum{};
              for (int64_t i = span.start; i < span.stop; ++i) sum += at(x + i * width);
              at.put(line, sum);
            });
            for (int64_t j = 0; j < columns; ++j) {
              double sum = 0;
              for (int64_t i = across[j].start; i < across[j].stop; ++i) sum += line[i];
              const auto pixel = [=](int64_t i, int64_t k) -> double { return x[i * width + k]; };
              results[first + j] = ops::is_finite(T(sum))
                                       ? T(sum) / T(height * across[j].count)
                                       : T(ops::scaled_average(down[row], across[j], pixel));
            }
          }
        }
      }
    });
  }

  static constexpr NamedKernel kKernels[] = {
      {"max_pool2d", maximum},
      {"max_pool2d_backward", maximum_backward},
      {"adaptive_max_pool2d", adaptive_maximum},
      {"avg_pool2d", average<false>},
      {"avg_pool2d_backward", average<true>},
  };
};

}  // namespace

KernelList pooling_kernels(DType dtype) { return kernels_of<Pooling>(dtype); }

}  // namespace xt::cpu::XT_ISA
