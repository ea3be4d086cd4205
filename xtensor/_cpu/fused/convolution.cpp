// Convolution, and the gradient of its weight. That of its input is more convolutions.
#include <array>

#include "_cpu/fused/band.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kBandBytes = 192 << 10;  // with the sums beside it, it stays in the L2 cache
constexpr int64_t kMaxFilters = 132;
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

template <class T>
struct Convolution {
  using V = Vector<T>;
  static constexpr int kVectors = kVectorBytes == 64 ? 4 : 2;

  // A matrix product whose right operand has its rows at listed offsets.
  struct Block {
    T* sums;
    const T *weight, *band;
    const int64_t* offsets;
    int64_t depth, weight_step, sum_step;
    bool add;
  };

  template <int Rows, int Vectors>
  [[gnu::noinline]] static void register_tile(const Block& b, int64_t filter, int64_t place) {
    const T *weight = b.weight + filter * b.weight_step, *band = b.band + place;
    T* out = b.sums + filter * b.sum_step + place;
    const int64_t weight_step = b.weight_step, sum_step = b.sum_step;
    V sums[Rows][Vectors];
    const auto each_sum = [&](auto f) {
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) f(i / Vectors, i % Vectors);
    };
    each_sum([&](int r, int v) { sums[r][v] = V{}; });
    int64_t k = 0;
    do {
      const T* run = band + b.offsets[k];
      each_sum([&](int r, int v) {
        sums[r][v] = fma(load<V>(run + v * kLanes<T>), weight[r * weight_step + k], sums[r][v]);
      });
    } while (++k < b.depth);
    const bool add = b.add;
    each_sum([&](int r, int v) {
      T* to = out + r * sum_step + v * kLanes<T>;
      store(to, add ? sums[r][v] + load<V>(to) : sums[r][v]);
    });
  }

  template <int Vectors>
  static void panel(const Block& b, int64_t filters, int64_t place) {
    int64_t f = 0;
    for (; f + 6 <= filters && f + 8 != filters; f += 6) register_tile<6, Vectors>(b, f, place);
    for (; f + 4 <= filters; f += 4) register_tile<4, Vectors>(b, f, place);
    for (; f < filters; ++f) register_tile<1, Vectors>(b, f, place);
  }

  static void multiply(const Block& b, int64_t filters, int64_t places) {
    // Narrow panels load more for each product, so five vectors go as three and two.
    for (int64_t place = 0, left = ceil_div(places, kLanes<T>); left;) {
      const int vectors = std::min<int64_t>(left == 5 ? 3 : left, kVectors);
      constexpr std::array kPanels{panel<1>, panel<2>, panel<std::min(3, kVectors)>,
                                   panel<kVectors>};
      kPanels[vectors - 1](b, filters, place);
      left -= vectors, place += vectors * kLanes<T>;
    }
  }

  // x is (images, groups * channels, pixels), and y is (images, groups * filters, places).
  struct Sizes : Geometry {
    int64_t groups, channels, filters, x_step, y_step, depth;
    int64_t band_channels;

    Sizes(const FusedCall& call, const Tensor& x, const Tensor& y, int64_t tile_bytes)
        : Geometry(flattened(Sweeps(call)), x.shape[0], tile_bytes / sizeof(T)),
          groups(call.integer("groups")),
          channels(x.shape[1] / groups),
          filters(y.shape[1] / groups),
          x_step(x.shape[1] * pixels()),
          y_step(y.shape[1] * places()),
          depth(channels * taps()) {
      const int64_t channel_bytes = across.taps * spread<T>(strip_items()) * sizeof(T);
      band_channels = even_share(channels, kBandBytes / channel_bytes);
    }
  };

  static void forward(const FusedCall& call) {
    const bool narrow = call.array("y")->shape[1] < 16 * call.integer("groups");
    const Sizes s(call, *call.array("x"), *call.array("y"), narrow ? 4096 : 2048);
    T* y = output<T>(call, "y", s.images * s.y_step);
    const T* x = input<T>(call, "x", s.images * s.x_step);
    const T* weight = input<T>(call, "weight", s.groups * s.filters * s.depth);
    const T* bias = input<T>(call, "bias", s.groups * s.filters);
    const int64_t share = even_share(s.filters, kMaxFilters), shares = ceil_div(s.filters, share);
    const int64_t sum_step = spread<T>(s.full.places());
    const int64_t work = s.full.places() * s.depth * (share + 8) / 32 + 64;

    parallel_jobs(s.tiles() * s.groups * shares, work, [&](int64_t begin, int64_t end) {
      Band<T> band(s, s.band_channels, 0);
      const Scratch<T> sums(share * sum_step);
      const Scratch<int64_t> offsets(s.band_channels * s.taps());
      for (int64_t job = begin; job < end; ++job) {
        const PlaceTile t = s.tile(job / shares / s.groups);
        const int64_t group = job / shares % s.groups, first = job % shares * share;
        const int64_t filters = std::min(share, s.filters - first),
                      filter = group * s.filters + first;
        for (int64_t row = 0; row < s.down.taps; ++row) {
          const int64_t start = s.run_start(t, row), width = s.across.taps;
          for (int64_t c = 0; c < s.band_channels; ++c) {
            for (int64_t i = 0; i < width; ++i) {
              offsets[c * s.taps() + row * width + i] = (c * width + i) * band.strip() + start;
            }
          }
        }
        for (int64_t c = 0; c < s.channels; c += s.band_channels) {
          const int64_t count = std::min(s.band_channels, s.channels - c);
          band.gather(t, x + (group * s.channels + c) * s.pixels(), count, s.x_step);
          multiply({sums.data(), weight + filter * s.depth + c * s.taps(), band.data(),
                    offsets.data(), count * s.taps(), s.depth, sum_step, c > 0},
                   filters, t.places());
        }
        for (int64_t f = 0; f < filters; ++f) {
          const T *from = &sums[f * sum_step], shift = bias ? bias[filter + f] : 0;
          T* to = y + (filter + f) * s.places();
          s.each_line(t, s.y_step, [=](int64_t here, int64_t there) {
            each_vector<T>(0, t.columns,
                           [=](auto at) { at.put(to + there, at(from + here) + shift); });
          });
        }
      }
    });
  }

  // `dweight` is (filters, window's rows, channels, window's columns).
  static void weight_backward(const FusedCall& call) {
    const Sizes s(call, *call.array("x"), *call.array("g"), 4096);
    const T* x = input<T>(call, "x", s.images * s.x_step);
    const T* g = input<T>(call, "g", s.images * s.y_step);
    const int64_t size = s.groups * s.filters * s.depth, width = s.across.taps;
    const int64_t bands = ceil_div(s.channels, s.band_channels);
    const int64_t share = even_share(s.filters, kMaxFilters / 2),
                  shares = ceil_div(s.filters, share);
    const int64_t blocks = s.groups * bands * shares, step = spread<T>(s.full.places());
    const int64_t parts = std::min(s.tiles(), ceil_div(kWeightTasks, blocks));
    const Parts<T> sums(output<T>(call, "dweight", size), size, parts);
    const auto inner = loops->matmul(kDType<T>)->inner;
    const auto tile = [](const T* data, int64_t row_step, int64_t column_step) {
      constexpr int64_t kItem = sizeof(T);
      return Tile{reinterpret_cast<char*>(const_cast<T*>(data)), row_step * kItem,
                  column_step * kItem};
    };
    const int64_t work = s.images * s.places() / parts * s.band_channels * s.taps() * (share + 8);

    parallel_jobs(parts * blocks, work / 32 + 64, [&](int64_t begin, int64_t end) {
      Band<T> band(s, s.band_channels, 0);
      const Scratch<T> gradients(share * step);
      for (int64_t job = begin; job < end; ++job) {
        const int64_t part = job / blocks, group = job / shares / bands % s.groups;
        const int64_t c = job / shares % bands * s.band_channels, first = job % shares * share;
        const int64_t count = std::min(s.band_channels, s.channels - c);
        const int64_t filters = std::min(share, s.filters - first),
                      filter = group * s.filters + first;
        for (int64_t i = s.tiles() * part / parts; i < s.tiles() * (part + 1) / parts; ++i) {
          const PlaceTile t = s.tile(i);
          band.gather(t, x + (group * s.channels + c) * s.pixels(), count, s.x_step);
          for (int64_t f = 0; f < filters; ++f) {
            T* to = &gradients[f * step];
            const T* from = g + (filter + f) * s.places();
            s.each_line(t, s.y_step, [=](int64_t here, int64_t there) {
              copy_run(to + here, from + there, t.columns);
            });
          }
          for (int64_t row = 0; row < s.down.taps; ++row) {
            const T* out = sums[part] + filter * s.depth + (row * s.channels + c) * width;
            inner({tile(out, s.depth, 1), tile(gradients.data(), step, 1),
                   tile(band.data() + s.run_start(t, row), 1, band.strip()), filters, count * width,
                   t.places(), true});
          }
        }
      }
    });
    sums.add_up();
  }

  static constexpr NamedKernel kKernels[] = {
      {"conv2d", forward},
      {"conv2d_weight_backward", weight_backward},
  };
};

}  // namespace

KernelList convolution_kernels(DType dtype) { return kernels_of<Convolution>(dtype); }

}  // namespace xt::cpu::XT_ISA
