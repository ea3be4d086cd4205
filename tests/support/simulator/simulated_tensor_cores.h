// The instructions of tensor_cores.cuh, as PTX specifies them. That file includes this one.

// Calls `f` with the `own` of each lane of the warp.
template <class T>
void with_warp(const T& own, auto f) {
  static const T* lanes[kThreads];
  lanes[threadIdx.x] = &own;
  __shfl_sync(~0u, 0, 0);
  f(lanes + threadIdx.x / kWarp * kWarp);
  __shfl_sync(~0u, 0, 0);
}

template <Half T>
void multiply_add(Accumulator& sums, const Fragment& a, unsigned left, unsigned right) {
  struct Items {
    float of[6][2];  // the words of `a`, and then those of `b`
  } own;
  for (int i = 0; i < 12; ++i) {
    const unsigned word = i < 8 ? a.words[i / 2] : i < 10 ? left : right;
    own.of[i / 2][i % 2] = widen(T{static_cast<unsigned short>(word >> i % 2 * 16)});
  }
  with_warp(own, [&](const Items* const* lanes) __attribute__((no_sanitize("thread"))) {
    for (int i = 0; i < 4; ++i) {
      const int row = threadIdx.x % kWarp / 4, column = threadIdx.x % 4 * 2 + i % 2;
      double total = sums[i];
      for (int k = 0; k < 16; ++k) {
        total += double{lanes[4 * row + k % 8 / 2]->of[k / 8 * 2 + i / 2][k % 2]} *
                 lanes[4 * column + k % 8 / 2]->of[4 + k / 8][k % 2];
      }
      sums[i] = total;
    }
  });
}

template <bool Transposed>
Fragment load_matrices(const void* row) {
  Fragment to{};
  const auto own = *static_cast<const Pack<unsigned short, 8>*>(row);
  with_warp(own, [&](const auto* lanes) {
    for (int i = 0; i < 8; ++i) {
      const int r = threadIdx.x % kWarp / 4, c = threadIdx.x % 4 * 2 + i % 2;
      const unsigned item = lanes[i / 2 * 8 + (Transposed ? c : r)]->items[Transposed ? r : c];
      to.words[i / 2] |= item << i % 2 * 16;
    }
  });
  return to;
}

// Until its thread has waited for it, the target of a copy holds NaNs.
struct Copies {
  struct {
    Pack<unsigned, 4>*to, value;
    unsigned group;
  } ring[32];
  unsigned started, finished, groups;
};
Copies copies[kThreads];

inline void start_copy(void* to, const void* from, bool real) {
  using Bytes = Pack<unsigned, 4>;
  Copies& own = copies[threadIdx.x];
  const Bytes value = real ? *static_cast<const Bytes*>(from) : Bytes{};
  own.ring[own.started++ % 32] = {static_cast<Bytes*>(to), value, own.groups};
  *static_cast<Bytes*>(to) = {{~0u, ~0u, ~0u, ~0u}};
}

inline void group_copies() { ++copies[threadIdx.x].groups; }

template <int Latest>
void finish_groups() {
  for (Copies& own = copies[threadIdx.x]; own.finished != own.started; ++own.finished) {
    const auto& copy = own.ring[own.finished % 32];
    if (own.groups - copy.group <= Latest) return;
    *copy.to = copy.value;
  }
}

template <Half T>
unsigned narrow_pair(float first, float second) {
  const auto bits = [](float x) { return x != x ? 0x7fffu : narrow<T>(x).bits; };
  return bits(first) | bits(second) << 16;
}

inline float quick_exp2(float x) { return x < -126 ? 0 : exp2(x); }
