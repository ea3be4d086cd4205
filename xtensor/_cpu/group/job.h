// One call of a group.
#pragma once

#include "_cpu/group/kernel.h"

namespace xt::cpu {

struct Job {
  explicit Job(GroupCall call)
      : kernel(*static_cast<const CpuGroupKernel*>(call.kernel)),
        schedule(kernel.schedule()),
        addresses(call.addresses) {}

  const CpuGroupKernel& kernel;
  const Schedule& schedule;
  char* const* addresses;
};

}  // namespace xt::cpu
