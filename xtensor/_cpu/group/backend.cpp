// Running groups on the pool.
#include "_cpu/backend.h"

#include <chrono>

#include "_cpu/group/wave.h"
#include "_cpu/reduce.h"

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

  void produce(char* to, int64_t first, int64_t length, int64_t runs, int64_t step) const override {
    const Workspaces::Claim claim(workspaces_);
    Runner runner(job_, claim.data());
    const int64_t nbytes = length * itemsize(job_.kernel.group.operands.back().dtype);
    for (; runs--; first += step, to += nbytes) runner.produce(first, first + length, to);
  }

 private:
  const Job& job_;
  const Workspaces& workspaces_;
};

void run_reduction(CpuBackend& backend, const Job& job, const Workspaces& workspaces) {
  const Group::Closing& closing = *job.kernel.group.closing;
  Tensor out = closing.out, x = closing.x;
  x.data = job.addresses[job.kernel.group.operands.size() - 1];
  out.data = job.addresses[job.kernel.group.operands.size()];
  if (job.kernel.group.values.empty()) {
    backend.CpuBackend::reduce(closing.op, closing.dtype, out, x, closing.axes, closing.divisor);
  } else {
    reduce_fed(closing.op, closing.dtype, out, x, closing.axes, closing.divisor,
               GroupFeed(job, workspaces));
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

bool CpuBackend::are_equal(const char* a, const char* b, int64_t nbytes) {
  std::atomic<bool> differ = false;
  parallel_ranges(nbytes, task_size(nbytes, 8 * kGrain), [&](int64_t begin, int64_t end) {
    if (!differ && std::memcmp(a + begin, b + begin, end - begin)) differ = true;
  });
  return !differ;
}

}  // namespace xt::cpu
