// Gather, scatter and accumulation. In their walks, the positions follow three operands: the plain
// side, the indexed side, and the number of each combination of positions in row-major order.
#pragma once

#include "atomic.cuh"

namespace xt::cuda {
namespace {

enum class Step { gather, claim, scatter, sum, prod, max, min };

// Of several writes to one place the last must win. So a scatter first claims each place, in a
// zeroed hash table, for the highest number that aims at it.
struct Claim {
  u64 key;
  u64 number;
};

struct Positions {
  const char* data;
  i64 width;  // of a position in bytes, and negative if they are signed
  i64 extent, stride;

  i64 at(i64 offset) const {
    const char* from = data + offset;
    if (width == -8 || width == 8) return load<i64>(from);
    if (width == -4) return load<int>(from);
    if (width == 4) return load<unsigned>(from);
    if (width == -2) return load<short>(from);
    if (width == 2) return load<unsigned short>(from);
    return width < 0 ? load<signed char>(from) : load<unsigned char>(from);
  }
};

// What the host is told of one index. Of several bad positions, any one is left there.
struct Report {
  i64 failed, position;
};

template <Step Kind, class Item, int Indices, class Space>
struct Indexed {
  char *plain, *indexed;
  char* table;      // of claims or of locks
  Report* reports;  // null if the positions are trusted
  i64 count;
  i64 claim_bits;  // the table has 2**claim_bits entries, or none if that is 0
  Positions indices[Indices];
  Space walk;

  Claim* find_claim(i64 displacement) const {
    Claim* claims = reinterpret_cast<Claim*>(table);
    const u64 key = 2 * u64(displacement) + 1, mask = (u64{1} << claim_bits) - 1;
    for (u64 slot = key * 0x9e3779b97f4a7c15 >> (64 - claim_bits);; slot = (slot + 1) & mask) {
      const u64 held =
          Kind == Step::claim ? atomicCAS(&claims[slot].key, 0, key) : claims[slot].key;
      if (held == 0 || held == key) return &claims[slot];
    }
  }

  void operator()() const {
    for (i64 index = first_thread(); index < count; index += all_threads()) {
      const auto place = walk.at(index);
      i64 displacement = 0;
      bool valid = true;
#pragma unroll
      for (int k = 0; k < Indices; ++k) {
        const i64 given = indices[k].at(place.offset[3 + k]);
        const i64 position = given < 0 ? given + indices[k].extent : given;
        if (u64(position) >= u64(indices[k].extent)) {
          if (reports) reports[k] = {1, given};
          valid = false;
        }
        displacement += u64(position) * indices[k].stride;
      }
      if (!valid) continue;
      char* near = plain + place.offset[0];
      char* far = indexed + place.offset[1] + displacement;
      const u64 number = place.offset[2];
      if constexpr (Kind == Step::gather) {
        store(near, load<Item>(far));
      } else if constexpr (Kind == Step::claim) {
        atomicMax(&find_claim(displacement)->number, number);
      } else if constexpr (Kind == Step::sum) {
        add_atomically(reinterpret_cast<Item*>(far), load<Item>(near));
      } else if constexpr (Kind != Step::scatter) {
        using Extreme = Either<Kind == Step::max, table::maximum_, table::minimum_>;
        using Function = Either<Kind == Step::prod, table::multiply_, Extreme>;
        combine_atomically<Function>(far, load<Item>(near), reinterpret_cast<unsigned*>(table));
      } else if (claim_bits == 0 || find_claim(displacement)->number == number) {
        store(far, load<Item>(near));
      }
    }
  }
};

}  // namespace
}  // namespace xt::cuda
