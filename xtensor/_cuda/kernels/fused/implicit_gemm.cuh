// Convolution as a matrix product whose patches are gathered into shared memory, and never stored.
// Half types are multiplied on tensor cores.
//
// Images come with their channels last, padded to packs of 16 bytes. A patch is then a run of packs
// for each tap.
#pragma once

#include "tensor_cores.cuh"

namespace xt::cuda {
namespace {

struct Sliding {
  i64 size, taps, stride, padding, dilation, places;
};

// A block computes `Rows` filters times `256 - Rows` columns, and its warps lie two by four. The
// operands pass through three stages of shared memory, each of which holds four packs of terms.
template <class T, int Rows>
struct ImplicitGemm {
  static constexpr int kPack = 16 / sizeof(T);
  using Items = Pack<T, kPack>;

  const Items* x;  // (images, rows, columns, groups, packs)
  Sliding down, across;
  i64 groups, packs, filters;   // the last two are of one group
  i64 places;                   // of all images
  Divisor by_columns, by_rows;  // of the places

  static constexpr int kColumns = 256 - Rows, kTerms = 4 * kPack, kStages = 3;
  static constexpr int kDown = Rows / 32, kAcross = kColumns / 64;  // fragments of a warp

  using Stage = Items[256 * 4];
  using Sums = Accumulator[kDown][2 * kAcross];

  static int first_row() { return threadIdx.x / kWarp / 4 * (Rows / 2); }
  static int first_column() { return threadIdx.x / kWarp % 4 * (kColumns / 4); }
  int patch_packs() const { return down.taps * across.taps * packs; }

  // A place's first pixel, or the way from there to a pack of its patch.
  struct Spot {
    int row, column, offset;
  };
  static constexpr int kNowhere = -(1 << 30);

  Spot spot(int image, int row, int column, int pack) const {
    const unsigned pixel = (image * unsigned(down.size) + row) * unsigned(across.size) + column;
    return {row, column, int(pixel * unsigned(groups * packs) + pack)};
  }
  Spot window(int place, int group) const {
    const int line = by_columns.quotient(place), image = by_rows.quotient(line);
    const int row = (line - image * int(down.places)) * int(down.stride) - int(down.padding);
    const int column =
        (place - line * int(across.places)) * int(across.stride) - int(across.padding);
    Spot found = spot(image, row, column, group * int(packs));
    if (place >= places) found.row = kNowhere;
    return found;
  }
  Spot tap(int row, int column, int pack) const {
    if (row >= down.taps) return {0, kNowhere};
    return spot(0, row * int(down.dilation), column * int(across.dilation), pack);
  }
  void start_patch(Items* to, const Spot& window, const Spot& tap) const {
    const bool inside = unsigned(window.row + tap.row) < unsigned(down.size) &&
                        unsigned(window.column + tap.column) < unsigned(across.size);
    start_copy(to, x + (inside ? unsigned(window.offset) + tap.offset : 0), inside);
  }

  static float& sum(Sums& sums, int row, int column) {
    return sums[row / 2][column / 2][row % 2 * 2 + column % 2];
  }

  // `start(stage)` begins to fill in the next terms, and `use(stage)` multiplies them.
  static void pipeline(int steps, auto start, auto use) {
    __shared__ Stage stages[kStages];
#pragma unroll
    for (int i = 0; i < kStages - 1; ++i) {
      if (i < steps) start(stages[i]);
      group_copies();
    }
#pragma unroll 1
    for (int step = 0, now = 0, last = kStages - 1; step < steps; ++step) {
      finish_groups<kStages - 2>();
      __syncthreads();
      if (step + kStages - 1 < steps) start(stages[last]);
      group_copies();
      use(stages[now]);
      last = now, now = now + 1 == kStages ? 0 : now + 1;
    }
  }

  // `fragment(first line, first term)` has the filters as its lines up to `Rows`, then the columns.
  static void on_tensor_cores(Sums& sums, auto fragment) {
#pragma unroll
    for (int k = 0; k < kTerms; k += 16) {
      Fragment b[kAcross];
#pragma unroll
      for (int n = 0; n < kAcross; ++n) b[n] = fragment(Rows + first_column() + 16 * n, k);
#pragma unroll
      for (int m = 0; m < kDown; ++m) {
        const Fragment a = fragment(first_row() + 16 * m, k);
#pragma unroll
        for (int n = 0; n < 2 * kAcross; ++n) {
          multiply_add<T>(sums[m][n], a, b[n / 2].words[n % 2], b[n / 2].words[n % 2 + 2]);
        }
      }
    }
  }
};

// The columns are places, and the terms the items of a patch.
template <class T, int Rows>
struct Convolve {
  using Gemm = ImplicitGemm<T, Rows>;
  using Items = typename Gemm::Items;

  Gemm gemm;
  T* y;                  // (images, groups, filters, places)
  const Items* weights;  // (groups, filters, taps, packs)
  const T* bias;

  // A line is four packs, turned so that those of eight lines lie in different banks.
  static int slot(int line, int pack) { return 4 * line + (pack ^ (line >> 1 & 3)); }
  // Columns are dealt out so that a lane's sums are those of four neighbouring places.
  static int dealt(int line) { return (line & ~14) | (line & 6) << 1 | (line & 8) >> 2; }

  // A lane has the same sums as on tensor cores, and reads a pack of terms for each line.
  static void multiply_floats(typename Gemm::Sums& sums, const Items* stage) {
    const int row = Gemm::first_row() + threadIdx.x % kWarp / 4;
    const int column = Rows + Gemm::first_column() + threadIdx.x % 4 * 2;
#pragma unroll 1
    for (int pack = 0; pack < 4; ++pack) {
      Items a[2 * Gemm::kDown];
#pragma unroll
      for (int r = 0; r < 2 * Gemm::kDown; ++r) a[r] = stage[slot(row, pack) + 32 * r];
#pragma unroll
      for (int c = 0; c < 4 * Gemm::kAcross; ++c) {
        const Items b = stage[slot(column, pack) + c / 2 * 32 + c % 2 * 4];
#pragma unroll
        for (int i = 0; i < 8 * Gemm::kDown; ++i) {
          const int r = i % (2 * Gemm::kDown), k = i / (2 * Gemm::kDown);
          Gemm::sum(sums, r, c) = fma(a[r].items[k], b.items[k], Gemm::sum(sums, r, c));
        }
      }
    }
  }

  static Pack<T, 4> rounded(const float (&x)[4]) {
    if constexpr (Half<T>) {
      const Pack<unsigned, 2> pairs{{narrow_pair<T>(x[0], x[1]), narrow_pair<T>(x[2], x[3])}};
      return bit_cast<Pack<T, 4>>(pairs);
    } else {
      return {{x[0], x[1], x[2], x[3]}};
    }
  }

  void write(typename Gemm::Sums& sums, int group, int filter, int place) const {
    const unsigned plane = gemm.down.places * gemm.across.places;
    float shifts[2 * Gemm::kDown];
#pragma unroll
    for (int r = 0; r < 2 * Gemm::kDown; ++r) {
      const i64 own = group * gemm.filters + smaller<i64>(filter + 8 * r, gemm.filters - 1);
      shifts[r] = bias ? convert<float>(bias[own]) : 0;
    }
    const auto at = [&](unsigned place) {
      const unsigned image = gemm.by_rows.quotient(gemm.by_columns.quotient(place));
      return y + ((image * gemm.groups + group) * gemm.filters + filter - image) * plane + place;
    };
#pragma unroll
    for (int n = 0; n < Gemm::kAcross; ++n, place += 16) {
      // Unless four places always lie in one image, each is written on its own.
      const int count = plane % 4 ? 4 : 1;
#pragma unroll 1
      for (int i = 0; i < count && place + i < gemm.places; ++i) {
        T* to = at(place + i);
#pragma unroll
        for (int r = 0; r < 2 * Gemm::kDown; ++r, to += 8 * i64{plane}) {
          if (filter + 8 * r >= gemm.filters) break;
          float x[4];
#pragma unroll
          for (int j = 0; j < 4; ++j) x[j] = Gemm::sum(sums, r, 4 * n + j) + shifts[r];
          if (count == 1) {
            *reinterpret_cast<Pack<T, 4>*>(to) = rounded(x);
          } else {
            *to = convert<T>(i == 0 ? x[0] : i == 1 ? x[1] : i == 2 ? x[2] : x[3]);
          }
        }
      }
    }
  }

  void operator()() const {
    const unsigned tiles = (gemm.filters + Rows - 1) / Rows, groups = gemm.groups;
    const int filter = blockIdx.x % tiles * Rows, group = blockIdx.x / tiles % groups;
    const int place = blockIdx.x / tiles / groups * Gemm::kColumns;
    const int line = threadIdx.x / 4, lane = threadIdx.x % kWarp, length = gemm.patch_packs();
    const Items* own[Rows / 64];
#pragma unroll
    for (int j = 0; j < Rows / 64; ++j) {
      const i64 row = smaller<i64>(filter + line + 64 * j, gemm.filters - 1);
      own[j] = weights + (group * gemm.filters + row) * length;
    }
    typename Gemm::Spot windows[Gemm::kAcross];
#pragma unroll
    for (int j = 0; j < Gemm::kAcross; ++j) {
      windows[j] = gemm.window(place + dealt(line + 64 * j), group);
    }
    int next = threadIdx.x % 4, pack = next, row = 0, column = 0;
    const auto start = [&](Items* stage) {
      for (; pack >= int(gemm.packs); pack -= int(gemm.packs)) {
        if (++column == int(gemm.across.taps)) column = 0, ++row;
      }
      Items* to = stage + slot(line, threadIdx.x % 4);
#pragma unroll
      for (int j = 0; j < Rows / 64; ++j) {
        start_copy(to + 256 * j, own[j] + (next < length ? next : 0), next < length);
      }
      const auto tap = gemm.tap(row, column, pack);
#pragma unroll
      for (int j = 0; j < Gemm::kAcross; ++j) {
        gemm.start_patch(to + 4 * Rows + 256 * j, windows[j], tap);
      }
      next += 4, pack += 4;
    };
    typename Gemm::Sums sums = {};
    Gemm::pipeline((length + 3) / 4, start, [&](const Items* stage) {
      if constexpr (Half<T>) {
        Gemm::on_tensor_cores(sums, [&](int first, int term) {
          return load_matrices<false>(stage + 4 * first + slot(lane % 16, term / 8 + lane / 16));
        });
      } else {
        multiply_floats(sums, stage);
      }
    });
    write(sums, group, filter + Gemm::first_row() + lane / 4,
          place + Gemm::first_column() + lane % 4 * 4);
  }
};

// The columns are the items of a patch, and the terms places. These are cut into parts, each of
// which has sums of its own.
template <class T, int Rows>
struct ConvolveBackToWeights {
  using Gemm = ImplicitGemm<T, Rows>;
  using Items = typename Gemm::Items;

  Gemm gemm;
  float* totals;   // (parts, groups, filters, items of a patch)
  const Items* g;  // (places, groups, packs of filters)
  i64 share;       // of the places, for each part
  i64 adds;        // to the totals of earlier images

  static constexpr int kPack = Gemm::kPack, kTeam = 64 / kPack;  // the threads that copy a term

  // For tensor cores a term's packs are turned, so that those of eight lie in different banks.
  static int slot(int term, int pack) {
    return 4 * kTeam * term + (Half<T> ? pack ^ (term & 7) : pack);
  }

  // Where this lane's sums lie within its warp's. Of floats it has runs of four, which are packs.
  static int own_row(int r) {
    const int lane = threadIdx.x % kWarp;
    return Half<T> ? 8 * r + lane / 4 : r / 4 * 32 + lane / 4 * 4 + r % 4;
  }
  static int own_column(int c) {
    const int lane = threadIdx.x % 4;
    return Half<T> ? c / 2 * 8 + lane * 2 + c % 2 : c / 4 * 16 + lane * 4 + c % 4;
  }

  static void multiply_floats(typename Gemm::Sums& sums, const Items* stage) {
    const Items* rows = stage + (Gemm::first_row() + own_row(0)) / 4;
    const Items* columns = stage + (Rows + Gemm::first_column() + own_column(0)) / 4;
#pragma unroll 4
    for (int term = 0; term < Gemm::kTerms; ++term) {
#pragma unroll
      for (int i = 0; i < Gemm::kDown / 2 * Gemm::kAcross; ++i) {
        const int m = i / Gemm::kAcross, n = i % Gemm::kAcross;
        const Items a = rows[slot(term, 8 * m)], b = columns[slot(term, 4 * n)];
#pragma unroll
        for (int j = 0; j < 16; ++j) {
          float& sum = Gemm::sum(sums, 4 * m + j / 4, 4 * n + j % 4);
          sum = fma(a.items[j / 4], b.items[j % 4], sum);
        }
      }
    }
  }

  void operator()() const {
    const int length = kPack * gemm.patch_packs(), lane = threadIdx.x % kWarp;
    const unsigned high = (gemm.filters + Rows - 1) / Rows, groups = gemm.groups;
    const unsigned wide = (length + Gemm::kColumns - 1) / Gemm::kColumns;
    const int filter = blockIdx.x % high * Rows, item = blockIdx.x / high % wide * Gemm::kColumns;
    const int group = blockIdx.x / high / wide % groups, part = blockIdx.x / high / wide / groups;
    const int filter_packs = (gemm.filters + kPack - 1) / kPack, own = threadIdx.x % kTeam;
    typename Gemm::Spot taps[Gemm::kAcross];
#pragma unroll
    for (int j = 0; j < Gemm::kAcross; ++j) {
      const unsigned pack = item / kPack + own + kTeam * j, packs = gemm.packs,
                     columns = gemm.across.taps;
      taps[j] = gemm.tap(pack / packs / columns, pack / packs % columns, pack % packs);
    }
    const int count = larger<i64>(smaller(share, gemm.places - part * share), 0);
    int place = part * share + threadIdx.x / kTeam;
    const auto start = [&](Items* stage) {
      Items* to = stage + slot(threadIdx.x / kTeam, own);
#pragma unroll
      for (int j = 0; j < Rows / 64; ++j) {
        const int pack = filter / kPack + own + kTeam * j;
        const bool inside = place < gemm.places && pack < filter_packs;
        start_copy(to + kTeam * j,
                   g + (inside ? (place * groups + group) * filter_packs + pack : 0), inside);
      }
      const auto window = gemm.window(place, group);
#pragma unroll
      for (int j = 0; j < Gemm::kAcross; ++j) {
        gemm.start_patch(to + Rows / kPack + kTeam * j, window, taps[j]);
      }
      place += Gemm::kTerms;
    };
    typename Gemm::Sums sums = {};
    const int steps = (count + Gemm::kTerms - 1) / Gemm::kTerms;
    Gemm::pipeline(steps, start, [&](const Items* stage) {
      if constexpr (Half<T>) {
        Gemm::on_tensor_cores(sums, [&](int first, int term) {
          return load_matrices<true>(stage + 32 * term +
                                     slot(lane / 16 * 8 + lane % 8, first / 8 + lane / 8 % 2));
        });
      } else {
        multiply_floats(sums, stage);
      }
    });

    float* matrix = totals + (i64{part} * groups + group) * gemm.filters * length;
#pragma unroll
    for (int r = 0; r < 2 * Gemm::kDown; ++r) {
      const int row = filter + Gemm::first_row() + own_row(r);
#pragma unroll
      for (int n = 0; n < 2 * Gemm::kAcross; ++n) {
        const int column = item + Gemm::first_column() + own_column(2 * n);
        if (row >= gemm.filters || column >= length) continue;
        auto* to = reinterpret_cast<Pack<float, 2>*>(matrix + i64{row} * length + column);
        const Pack<float, 2> before = adds ? *to : Pack<float, 2>{};
        const float* pair = sums[r / 2][n] + r % 2 * 2;
        *to = {{before.items[0] + pair[0], before.items[1] + pair[1]}};
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
