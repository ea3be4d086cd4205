#include "_cpu/group/wave.h"

#include <cmath>

namespace xt::cpu {
namespace {

// Less work than this does not repay working out a wave.
constexpr int64_t kLeastBytes = 256 << 10;
constexpr size_t kMostMembers = 256;
constexpr size_t kMostLarge = 32;
// What a band takes of all arrays, and of each group at least.
constexpr double kBandBytes = 96 << 10;
constexpr double kLeastBandItems = 6144;
// What a thread may have under way: in the second-level cache if that holds a few groups, and else
// in the third.
constexpr double kNearBytes = 384 << 10, kFarBytes = 6 << 20;
constexpr size_t kFewLarge = 3;
// The share of a thread's range that the last group may lag.
constexpr double kMostLag = 0.2;
// Covers the rounding of positions.
constexpr double kSlack = 1e-12;

int64_t size_of(const Job& job) { return job.kernel.geometry.walk.size(); }

bool can_join(const Job& job) {
  return !job.kernel.group.closing && !job.kernel.geometry.is_transposed;
}

// The bytes that some ranges of addresses cover.
class Coverage {
 public:
  void add(int64_t low, int64_t high) {
    for (int i = ranges_.size(); i--;) {
      if (ranges_[i].begin > high || ranges_[i].end < low) continue;
      low = std::min(low, ranges_[i].begin), high = std::max(high, ranges_[i].end);
      nbytes -= ranges_[i].end - ranges_[i].begin;
      ranges_.erase(i);
    }
    ranges_.push_back({low, high});
    nbytes += high - low;
  }

  int64_t nbytes = 0;

 private:
  SmallVector<Span, 16> ranges_;
};

}  // namespace

Wave::Member Wave::describe(const Job& job) {
  const Group& group = job.kernel.group;
  const Geometry& geometry = job.kernel.geometry;
  const Walk& walk = geometry.walk;
  const int top = std::max(walk.ndim() - 1, 0);
  // One long axis is cut at multiples of the widest vector.
  const int64_t unit = top ? 1 : std::min<int64_t>(64, walk.extent(0));
  const int64_t slices = ceil_div(walk.extent(top), unit);
  Member member{&job,
                slices,
                walk.size() / walk.extent(top) * unit,
                0.5 / slices,
                1.0 / slices,
                0,
                int(footprints_.size())};
  for (int operand = 0; operand < std::ssize(group.operands); ++operand) {
    if (group.operands[operand].immediate) continue;
    const int64_t address = reinterpret_cast<intptr_t>(job.addresses[operand]);
    Footprint x{address, address + itemsize(group.operands[operand].dtype), 0, 0,
                std::ranges::count(group.stores, operand, &Group::Store::operand) > 0};
    const int number = geometry.numbers[operand];
    const auto widen = [&](int64_t reach) { (reach < 0 ? x.low : x.high) += reach; };
    for (int axis = 0; axis < top && number >= 0; ++axis) {
      widen((walk.extent(axis) - 1) * walk.stride(axis, number));
    }
    const int64_t stride = number < 0 ? 0 : walk.stride(top, number);
    // An operand that runs backwards counts as whole for each slice.
    x.end = x.high + std::max<int64_t>(stride, 0) * (walk.extent(top) - 1);
    x.step = slices > 1 ? std::max<int64_t>(stride, 0) * unit : 0;
    widen(((x.step ? unit : walk.extent(top)) - 1) * stride);

    // The shifted operands of a stencil count as one.
    const auto own = std::span(footprints_).subspan(member.first_footprint);
    const auto alike = std::ranges::find_if(own, [&](const Footprint& y) {
      return y.step == x.step && y.is_written == x.is_written && x.step &&
             std::abs(y.low - x.low) <= 4 * x.step;
    });
    if (alike == own.end()) {
      footprints_.push_back(x);
    } else {
      *alike = {std::min(x.low, alike->low), std::max(x.high, alike->high), x.step,
                std::max(x.end, alike->end), x.is_written};
    }
  }
  member.footprints = footprints_.size() - member.first_footprint;
  return member;
}

// A small group, such as one for a border, goes where the large ones touch what it writes.
void Wave::align(Member& x, std::span<const Member> large) const {
  for (const Footprint& own : footprints_of(x)) {
    for (const Member& other : own.is_written ? large : std::span<const Member>()) {
      for (const Footprint& y : footprints_of(other)) {
        const int64_t margin = 4 * y.step;
        if (!y.step || own.low >= y.end + margin || y.low - margin >= own.end) continue;
        const double per_byte = other.pitch / y.step;
        x.start = other.start + per_byte * ((own.low - y.low) + (own.high - y.high)) / 2;
        x.pitch = std::max(per_byte * own.step, kSlack);
        return;
      }
    }
  }
}

// How far apart two slices can be of which one writes what the other uses. Negative if none do.
double Wave::reach(const Member& a, const Member& b) const {
  double most = -1;
  for (const Footprint& p : footprints_of(a)) {
    for (const Footprint& q : footprints_of(b)) {
      if (!(p.is_written || q.is_written) || p.low >= q.end || q.low >= p.end) continue;
      const auto take = [&](double i, double j) {
        most = std::max(most, std::abs(a.start + i * a.pitch - (b.start + j * b.pitch)));
      };
      if (p.step && p.step == q.step) {
        // Slice j of `b` meets the slices of `a` from j + first to j + last.
        const double first = std::floor(double(q.low - p.high) / p.step) + 1;
        const double last = std::ceil(double(q.high - p.low) / p.step) - 1;
        for (double j : {int64_t{0}, b.slices - 1}) {
          if (first <= last) take(j + first, j), take(j + last, j);
        }
        continue;
      }
      // The slices that hold an address are bounded by straight lines, so the ends tell.
      const auto holders = [](const Footprint& x, int64_t slices, int64_t address) {
        if (!x.step) return std::array{0.0, slices - 1.0};
        return std::array{double(address - x.high) / x.step, double(address - x.low) / x.step};
      };
      for (int64_t address : {std::max(p.low, q.low), std::min(p.end, q.end)}) {
        for (double i : holders(p, a.slices, address)) {
          for (double j : holders(q, b.slices, address)) take(i, j);
        }
      }
    }
  }
  return most;
}

Wave::Wave(std::span<const Job> jobs) {
  jobs = jobs.first(std::min(jobs.size(), kMostMembers));
  if (jobs.size() < 2 || size_of(jobs[0]) * jobs[0].kernel.bytes_per_position() < kLeastBytes)
    return;
  const auto is_large = [&](const Job& job) { return 4 * size_of(job) > size_of(jobs[0]); };

  ranges_ = thread_count();
  Coverage coverage;
  std::vector<Member> large;
  double room = kNearBytes;
  for (const Job& job : jobs) {
    if (!can_join(job) || size_of(job) > 4 * size_of(jobs[0]) ||
        (is_large(job) && large.size() == kMostLarge))
      break;
    Member x = describe(job);
    if (!is_large(job)) align(x, large);
    for (const Member& earlier : members_) {
      const double distance = reach(earlier, x);
      if (distance >= 0) x.lag = std::max(x.lag, earlier.lag + distance + kSlack);
    }
    if (x.lag * ranges_ > kMostLag) break;
    if (is_large(job)) {
      for (const Footprint& y : footprints_of(x)) coverage.add(y.low, y.end);
      const double under_way = x.lag * coverage.nbytes;
      if (large.size() < kFewLarge && under_way > room) room = kFarBytes;
      if (under_way > room) break;
      band_ = std::max(kBandBytes / coverage.nbytes, kLeastBandItems / size_of(jobs[0]));
      large.push_back(x);
    }
    members_.push_back(x);
  }
  if (members_.size() < 2) members_.clear();
}

void Wave::run_between(const Member& x, double from, double to, char* scratch) const {
  const auto slices_before = [&](double position) {
    return int64_t(std::clamp(std::ceil((position - x.start) / x.pitch), 0.0, double(x.slices)));
  };
  const int64_t begin = slices_before(from), end = slices_before(to);
  if (begin >= end) return;
  Runner(*x.job, scratch).run(begin * x.slice_size, std::min(end * x.slice_size, size_of(*x.job)));
}

void Wave::run(const Workspaces& workspaces) const {
  const auto border = [&](int64_t k) {
    return k == 0 ? -HUGE_VAL : k == ranges_ ? HUGE_VAL : double(k) / ranges_;
  };
  parallel_for(ranges_, [&](int64_t range) {
    const Workspaces::Claim claim(workspaces);
    const double low = border(range), high = border(range + 1);
    const double last =
        double(range + 1) / ranges_ + (range + 1 == ranges_ ? kMostLag / ranges_ : 0);
    for (double behind = low, front = double(range) / ranges_; behind < high; behind = front) {
      front = front + band_ < last ? front + band_ : high;
      for (const Member& x : members_) {
        run_between(x, std::max(behind - x.lag, low + x.lag), front - x.lag, claim.data());
      }
    }
  });
  if (ranges_ == 1) return;
  parallel_for(ranges_ - 1, [&](int64_t range) {
    const Workspaces::Claim claim(workspaces);
    const double middle = border(range + 1);
    for (const Member& x : members_) run_between(x, middle - x.lag, middle + x.lag, claim.data());
  });
}

}  // namespace xt::cpu
