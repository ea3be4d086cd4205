#include "_cpu/loops.h"

#include <cstdlib>

#include "_core/error.h"

namespace xt::cpu {

namespace baseline {
extern const Loops table;
}
namespace avx2 {
extern const Loops table;
}
namespace avx512 {
extern const Loops table;
}

const Loops* loops = &baseline::table;

const Loops* const* available_loops() {
  static const Loops* sets[4] = {&baseline::table};
#ifdef XT_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    sets[1] = &avx2::table;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      sets[2] = &avx512::table;
    }
  }
#endif
  return sets;
}

void select_loops() {
  const char* forced = std::getenv("XTENSOR_CPU_ISA");
  const std::string_view wanted = forced ? forced : "";
  std::string names;
  for (const Loops* const* set = available_loops(); *set; ++set) {
    loops = *set;
    if (wanted == loops->isa) return;
    names += (names.empty() ? "" : ", ") + std::string(loops->isa);
  }
  if (!wanted.empty()) {
    fail(ErrorType::value, "XTENSOR_CPU_ISA is '", wanted, "', but this processor runs: ", names);
  }
}

}  // namespace xt::cpu
