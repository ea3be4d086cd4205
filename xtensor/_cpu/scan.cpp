// Cumulative sums, products and extremes. Each line is scanned in order by one thread.
#include <cstdlib>

#include "_cpu/backend.h"
#include "_cpu/range_watch.h"
#include "_cpu/stage.h"
#include "_cpu/walk.h"

namespace xt::cpu {

constexpr int kMostLines = 512;  // that advance together

void CpuBackend::scan(Reduction op, const Tensor& out, const Tensor& x) {
  const DType dtype = working_dtype(op, out.dtype);
  const ScanLoops *plain = loops->scan(op, dtype), *ranged = loops->ranged_scan(op, dtype);
  const Stage output(out.dtype, dtype), input(x.dtype, dtype);
  const int last = x.ndim() - 1;
  const int64_t length = x.shape[last], out_step = out.strides[last], in_step = x.strides[last];
  const int64_t room = std::min({int64_t{kMostLines}, input.capacity(), output.capacity()});

  Walk lines(x.shape, {&out, &x}, ~(Axes{1} << last));
  lines.order_by(0);
  lines.merge();
  const int64_t out_next = lines.stride(0, 0), in_next = lines.stride(0, 1);
  // Neighbouring lines advance together where they lie side by side, or are very short.
  const bool across =
      lines.extent(0) >= 8 && (std::abs(out_next) < std::abs(out_step) || length < 8);

  const auto scan_group = [&](const ScanLoops& steps, const Pointers& at, int64_t count) {
    alignas(64) char carry[kMostLines * kMaxCarryBytes];
    Buffer buffer;
    steps.start(carry, count);
    for (int64_t i = 0; i < length; i += across ? 1 : room) {
      const int64_t items = across ? count : std::min(room, length - i);
      const char* from = input.view(buffer, at[1] + i * in_step, across ? in_next : in_step, items);
      output.emit(at[0] + i * out_step, across ? out_next : out_step, items,
                  [&](char* to) { (across ? steps.across : steps.along)(carry, to, from, items); });
    }
  };
  const Tiling tiling(lines, 1, across ? room : 1);
  const auto scan_all = [&](const ScanLoops& steps, RangeWatch& watch) {
    tiling.split(kGrain / length + 1, [&](int64_t begin, int64_t end) {
      watch.run([&] {
        tiling.visit(begin, end, [&](const Pointers& at, int64_t, int64_t count) {
          scan_group(steps, at, count);
        });
      });
    });
  };
  RangeWatch watch(ranged);
  scan_all(*plain, watch);
  if (watch.left_range()) scan_all(*ranged, watch);
}

}  // namespace xt::cpu
