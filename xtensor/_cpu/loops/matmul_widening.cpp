// The loops of a float32 matrix product that read float16, bfloat16 and int8 as they are stored.
#include "_cpu/loops/matmul_tiles.h"
#include "_cpu/loops/transpose.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int kFloats = kLanes<float>, kRows = kOuterRows<float>, kPanel = kPanelWidth<float>;

// By rows - 1: the full tiles, and then those of one ragged vector.
template <class Stored>
constexpr auto kOuterTiles = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<Tiles, 2 * kRows>{
      outer_tiles<float, I + 1, kOuterVectors<float>, false, Stored>...,
      outer_tiles<float, I + 1, 1, true, Stored>...};
}(std::make_integer_sequence<int, kRows>());

// A last panel that is not full goes a vector at a time, which spares the build its tiles.
template <class Stored>
void outer(const Product& p) {
  split_edges<kRows, kPanel>(p, [&](const Region& region) {
    const int rows = least(region.m, kRows);
    if (region.n >= kPanel) return kOuterTiles<Stored>[rows - 1](p, region);
    Product strip = p;
    for (int64_t left = region.n; left > 0; left -= kFloats) {
      kOuterTiles<Stored>[kRows + rows - 1](strip,
                                            {region.i, region.j, region.m, least(left, kFloats)});
      strip.out.data += kVectorBytes;
      strip.b.data += kFloats * sizeof(Stored);
    }
  });
}

// Calls `f` on the starts of pieces of a size that cover `count`. The last steps back to fit.
void each_piece(int64_t count, int64_t size, const auto& f) {
  for (int64_t first = 0; first < count; first += size) f(least(first, count - size));
}

template <class Stored>
[[gnu::flatten]] void widen(Tile to, Tile from, int64_t rows, int64_t columns) {
  constexpr int kItem = sizeof(Stored), kPerWord = 4 / kItem;
  const auto source = [=](int64_t i, int64_t j) {
    return from.data + i * from.row_stride + j * from.column_stride;
  };
  const auto target = [=](int64_t i, int64_t j) {
    return to.data + i * to.row_stride + j * sizeof(float);
  };
  if (from.column_stride == kItem && columns >= kFloats) {
    for (int64_t i = 0; i < rows; ++i) {
      each_piece(columns, kFloats, [&](int64_t j) {
        store(target(i, j), load_widened<Stored>(source(i, 0) + j * kItem));
      });
    }
  } else if (from.row_stride == kItem && columns >= kFloats && rows >= kPerWord * kFloats) {
    // Transposing whole words moves several items by each shuffle.
    each_piece(columns, kFloats, [&](int64_t j) {
      each_piece(rows, kPerWord * kFloats, [&](int64_t i) {
        transpose_lines<uint32_t, kFloats>([&](int line) { return source(i, j + line); },
                                           [&](int word, Vector<uint32_t> words) {
                                             unroll<kPerWord>([&](int place) {
                                               store(target(i + word * kPerWord + place, j),
                                                     widened_from_words<Stored>(words, place));
                                             });
                                           });
      });
    });
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        store(target(i, j), widened(load<Stored>(source(i, j))));
    }
  }
}

template <class Stored>
constexpr WideningLoops kLoops{outer<Stored>, inner<float, Stored>, widen<Stored>};

#if defined(__AVX512F__)
// One axis of `from` is contiguous, and the other is k.
[[gnu::flatten]] void join_twins(Tile to, Tile from, int64_t rows, int64_t columns) {
  const bool along_rows = from.column_stride == 2;
  const int64_t step = along_rows ? from.row_stride : from.column_stride;
  const auto joined = [=](int64_t line, int64_t first, int count) {
    const char* items = from.data + line * step + 2 * first;
    const auto low = Vector<uint32_t>(load_first_widened<ops::BFloat16>(items, count));
    return low >> 16 | Vector<uint32_t>(load_first_widened<ops::BFloat16>(items + step / 2, count));
  };
  for (int64_t i = 0; i < rows; i += along_rows ? 1 : kFloats) {
    for (int64_t j = 0; j < columns; j += kFloats) {
      const int height = least(rows - i, kFloats), width = least(columns - j, kFloats);
      const FirstLanes<uint32_t> edge(width);
      char* const target = to.data + i * to.row_stride + j * sizeof(Twins);
      if (along_rows) {
        edge.write(target, joined(i, j, width));
        continue;
      }
      Vector<uint32_t> lines[kFloats];
      unroll<kFloats>([&](int c) { lines[c] = joined(j + least(c, width - 1), i, height); });
      transpose_lines<uint32_t, kFloats>(
          [&](int c) { return reinterpret_cast<const char*>(lines + c); },
          [&](int r, Vector<uint32_t> row) {
            if (r < height) edge.write(target + r * to.row_stride, row);
          });
    }
  }
}

// From 2**-56 up, the last bit of any product is a normal float32, so no sum can be subnormal.
bool has_tiny(const char* items, int64_t count) {
  constexpr uint16_t kLeast = (127 - 56) << 7;
  using V = Vector<uint16_t>;
  V lowest = ~V{};
  for (int64_t i = 0; i < count; i += kLanes<uint16_t>) {
    const V bits = FirstLanes<uint16_t>(least(count - i, kLanes<uint16_t>)).read(items + 2 * i);
    const V below = (bits & 0x7fff) - 1;  // zero wraps round to the largest
    lowest = below < lowest ? below : lowest;
  }
  return any_lane(lowest < uint16_t{kLeast - 1});
}

constexpr WideningLoops kJoining{.widen = join_twins};
constexpr MatmulLoops kTwins{
    .outer = outer<Twins>, .lanes = kFloats, .panel_width = kPanel, .widening = [](DType) {
      return &kJoining;
    }};
constexpr WideningLoops kWithTwins{outer<ops::BFloat16>, inner<float, ops::BFloat16>,
                                   widen<ops::BFloat16>, &kTwins, has_tiny};
#endif

}  // namespace

const WideningLoops* widening_loops(DType stored) {
#if defined(__AVX512F__)
  // AMD's processors run that instruction as often as a multiply-add. Intel's are not known to.
  const bool has_twins = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
  if (stored == DType::bfloat16 && has_twins) return &kWithTwins;
#endif
  if (stored == DType::bfloat16) return &kLoops<ops::BFloat16>;
  if (stored == DType::float16) return &kLoops<ops::Float16>;
  return stored == DType::int8 ? &kLoops<int8_t> : nullptr;
}

}  // namespace xt::cpu::XT_ISA
