// Running groups on the pool.
#include "_cpu/backend.h"

#include <chrono>

#include "_cpu/feed.h"
#include "_cpu/group/wave.h"

namespace xt::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// A task takes whole rows, planes and so on where those are small enough.
int64_t task_positions(const Geometry& geometry, int64_t grain) {
  const Walk& walk = geometry.walk;
  const int64_t wanted = task_size(walk.size(), grain);
  int64_t unit = 1;
  int axis = 0;
  const int through = geometry.is_transposed ? geometry.row_axis : 0;
  while (axis < walk.ndim() && (axis < through || unit * walk.extent(axis) <= wanted)) {
    unit *= walk.extent(axis++);
  }
  unit *= axis == 0 ? 64 : axis == through ? 16 : 1;
  return ceil_div(wanted, unit) * unit;
}

void run_map(const Job& job, const Workspaces& workspaces) {
  const Geometry& geometry = job.kernel.geometry;
  parallel_ranges(geometry.walk.size(), task_positions(geometry, job.kernel.grain()),
                  [&](int64_t begin, int64_t end) {
                    const Workspaces::Claim claim(workspaces);
                    Runner(job, claim.data()).run(begin, end);
                  });
}

// Computes the input of a reduction as that asks for it.
class GroupFeed final : public Feed {
 public:
  GroupFeed(const Job& job, const Workspaces& workspaces) : job_(job), workspaces_(workspaces) {}

  void produce(char* to, int64_t pitch, Runs runs) const override {
    const Workspaces::Claim claim(workspaces_);
    Runner runner(job_, claim.data());
    const int64_t nbytes = runs.length * itemsize(job_.kernel.group.operands.back().dtype);
    for (int64_t first = runs.first; runs.count--; first += runs.step, to += nbytes) {
      // The processor finds a short run too late to fetch ahead by itself.
      if (runs.count && runs.length > 1) runner.prefetch(first + runs.step, runs.length);
      runner.produce(first, first + runs.length, to, pitch);
    }
  }

 private:
  const Job& job_;
  const Workspaces& workspaces_;
};

void run_reduction(CpuBackend& backend, const Job& job, const Workspaces& workspaces) {
  const Group& group = job.kernel.group;
  const auto& [op, dtype, out, x, axes, divisor, count] = *group.closing;
  const std::span results(job.addresses + group.operands.size(), count);
  if (group.values.empty()) {
    const Tensor stored{x, job.addresses[0], x.dtype};
    backend.CpuBackend::reduce(op, dtype, {out, results[0], out.dtype}, stored, axes, divisor);
  } else {
    reduce_fed(op, dtype, out, results, x, axes, divisor, GroupFeed(job, workspaces));
  }
}

// Shared out by their sizes, but with something for each call.
void count_time(std::span<const Job> jobs, int64_t nanoseconds) {
  const auto work_of = [](const Job& job) {
    return (job.kernel.geometry.walk.size() + 1024.0) * (job.kernel.group.values.size() + 1);
  };
  double total = 0;
  for (const Job& job : jobs) total += work_of(job);
  for (const Job& job : jobs) job.kernel.count_time(nanoseconds * (work_of(job) / total));
  CompiledLoop::count_work(nanoseconds);
}

}  // namespace

std::shared_ptr<GroupKernel> CpuBackend::plan_group(const Group& group) {
  return std::make_shared<CpuGroupKernel>(group);
}

void CpuBackend::run_groups(std::span<const GroupCall> calls, size_t& done) {
  const std::vector<Job> jobs(calls.begin(), calls.end());
  int64_t nbytes = 0;
  for (const Job& job : jobs) nbytes = std::max(nbytes, Runner::scratch_bytes(job));
  const Workspaces workspaces(nbytes);
  for (auto start = Clock::now(); done < jobs.size();) {
    std::span<const Job> next = std::span(jobs).subspan(done);
    const Wave wave(next);
    next = next.first(std::max<size_t>(wave.size(), 1));
    if (wave.size()) {
      wave.run(workspaces);
    } else if (next[0].kernel.group.closing) {
      run_reduction(*this, next[0], workspaces);
    } else {
      run_map(next[0], workspaces);
    }
    done += next.size();
    const auto before = std::exchange(start, Clock::now());
    count_time(next, std::chrono::nanoseconds(start - before).count());
  }
}

// A worker that has gone to sleep meanwhile would wake late, and perhaps on this very core.
void CpuBackend::expect_groups(int64_t size) {
  if (size >= 2 * kGrain) rouse_workers();
}

bool CpuBackend::are_equal(const char* a, const char* b, int64_t nbytes) {
  std::atomic<bool> differ = false;
  parallel_ranges(nbytes, task_size(nbytes, 8 * kGrain), [&](int64_t begin, int64_t end) {
    if (!differ && std::memcmp(a + begin, b + begin, end - begin)) differ = true;
  });
  return !differ;
}

}  // namespace xt::cpu
