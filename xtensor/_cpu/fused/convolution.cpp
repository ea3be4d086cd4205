// Convolution as matrix products on a band, and the choice among the kernels of convolution.
#include <array>

#include "_cpu/fused/depthwise.h"
#include "_cpu/fused/transposed.h"
#include "_cpu/fused/weight_gradient.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kMaxFilters = 132;

template <class T>
struct Convolution {
  using V = Vector<T>;
  static constexpr int kVectors = kVectorBytes == 64 ? 4 : 2;

  // A matrix product whose right operand has its rows at listed offsets. The `earlier` sums and the
  // `bias` are added to it, unless they are null.
  struct Block {
    T* out;
    const T *weight, *band, *earlier, *bias;
    const int64_t* offsets;
    int64_t depth, places, out_step, weight_step, earlier_step;
  };

  template <int Rows, int Vectors>
  [[gnu::noinline]] static void register_tile(const Block& b, int64_t filter, int64_t place) {
    const T *weight = b.weight + filter * b.weight_step, *band = b.band + place;
    T* out = b.out + filter * b.out_step + place;
    const int64_t weight_step = b.weight_step, out_step = b.out_step;
    V sums[Rows][Vectors];
    const auto each_sum = [&](auto f) {
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) f(i / Vectors, i % Vectors);
    };
    each_sum([&](int r, int v) {
      sums[r][v] = V{};
      __builtin_prefetch(out + r * out_step + v * kLanes<T>, 1);
    });
    int64_t k = 0;
    do {
      const T* run = band + b.offsets[k];
      each_sum([&](int r, int v) {
        sums[r][v] = fma(load<V>(run + v * kLanes<T>), weight[r * weight_step + k], sums[r][v]);
      });
    } while (++k < b.depth);
    if (b.earlier) {
      const T* earlier = b.earlier + filter * b.earlier_step + place;
      each_sum([&](int r, int v) {
        sums[r][v] += load<V>(earlier + r * b.earlier_step + v * kLanes<T>);
      });
    }
    if (b.bias) each_sum([&](int r, int v) { sums[r][v] += b.bias[filter + r]; });
    const int64_t last = b.places - place - (Vectors - 1) * kLanes<T>;
    each_sum([&](int r, int v) {
      T* to = out + r * out_step + v * kLanes<T>;
      if (v < Vectors - 1 || last >= kLanes<T>) return store(to, sums[r][v]);
      store_first(reinterpret_cast<char*>(to), sums[r][v], last);
    });
  }

  template <int Vectors>
  static void panel(const Block& b, int64_t filters, int64_t place) {
    int64_t f = 0;
    for (; f + 6 <= filters && f + 8 != filters; f += 6) register_tile<6, Vectors>(b, f, place);
    for (; f + 4 <= filters; f += 4) register_tile<4, Vectors>(b, f, place);
    if (filters - f == 3) register_tile<3, Vectors>(b, f, place);
    if (filters - f == 2) register_tile<2, Vectors>(b, f, place);
    if (filters - f == 1) register_tile<1, Vectors>(b, f, place);
  }

  static void multiply(const Block& b, int64_t filters) {
    // Narrow panels load more for each product, so five vectors go as three and two.
    for (int64_t place = 0, left = ceil_div(b.places, kLanes<T>); left;) {
      const int vectors = std::min<int64_t>(left == 5 ? 3 : left, kVectors);
      constexpr std::array kPanels{panel<1>, panel<2>, panel<std::min(3, kVectors)>,
                                   panel<kVectors>};
      kPanels[vectors - 1](b, filters, place);
      left -= vectors, place += vectors * kLanes<T>;
    }
  }

  static void forward(const FusedCall& call) {
    if (const Depthwise<T> d(call, "x", "y"); d.beats_band()) return d.forward();
    const bool narrow = call.array("y")->shape[1] < 16 * call.integer("groups");
    const BandSizes<T> s(call, *call.array("x"), *call.array("y"), narrow ? 4096 : 2048);
    T* y = output<T>(call, "y", s.y_size);
    const T* x = input<T>(call, "x", s.x_size);
    const T* weight = input<T>(call, "weight", s.groups * s.filters * s.depth);
    const T* bias = input<T>(call, "bias", s.groups * s.filters);
    const int64_t share = even_share(s.filters, kMaxFilters), shares = ceil_div(s.filters, share);
    const int64_t sum_step = spread<T>(s.full.places());
    const int64_t work = s.full.places() * s.depth * (share + 8) / 32 + 64;

    parallel_jobs(s.tiles() * s.groups * shares, work, [&](int64_t begin, int64_t end) {
      Band<T> band(s, s.band_planes, 0);
      const Scratch<T> sums(share * sum_step);
      const Scratch<int64_t> offsets(s.band_planes * s.taps());
      for (int64_t job = begin; job < end; ++job) {
        const PlaceTile t = s.tile(job / shares / s.groups);
        const int64_t group = job / shares % s.groups, first = job % shares * share;
        const int64_t filters = std::min(share, s.filters - first),
                      filter = group * s.filters + first;
        band.find_runs(t, s.band_planes, offsets.data());
        T* own = y + s.first_place(t, filter);
        // The band may still hold all that the last share of the filters met.
        const bool held = job > begin && first && s.band_planes == s.planes;
        const bool direct = s.is_one_run(t);
        for (int64_t c = 0; c < s.planes; c += s.band_planes) {
          const int64_t count = std::min(s.band_planes, s.planes - c);
          const bool last = c + count == s.planes;
          if (!held) s.gather(band, t, x, group * s.planes + c, count);
          multiply({.out = last && direct ? own : sums.data(),
                    .weight = weight + filter * s.depth + c * s.taps(),
                    .band = band.data(),
                    .earlier = c ? sums.data() : nullptr,
                    .bias = last && bias ? bias + filter : nullptr,
                    .offsets = offsets.data(),
                    .depth = count * s.taps(),
                    .places = t.places(),
                    .out_step = last && direct ? s.y_steps.channel : sum_step,
                    .weight_step = s.depth,
                    .earlier_step = sum_step},
                   filters);
        }
        for (int64_t f = 0; f < filters && !direct; ++f) {
          s.template copy_places<true>(t, own + f * s.y_steps.channel, &sums[f * sum_step]);
        }
      }
    });
  }

  static void weight_backward(const FusedCall& call) {
    if (const Depthwise<T> d(call, "x", "g"); d.beats_band()) return d.weight_backward();
    WeightGradient<T>(call).run();
  }

  static void transposed(const FusedCall& call) {
    if (const Depthwise<T> d(call, "y", "x"); d.beats_products()) return d.transposed();
    Transposed<T>(call).run();
  }

  static constexpr NamedKernel kKernels[] = {
      {"conv", forward},
      {"conv_transpose", transposed},
      {"conv_weight_backward", weight_backward},
  };
};

}  // namespace

KernelList convolution_kernels(DType dtype) { return kernels_of<Convolution>(dtype); }

}  // namespace xt::cpu::XT_ISA
