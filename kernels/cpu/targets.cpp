#include "gibbsflow/kernels/cpu/targets.h"

#include <hwy/targets.h>

#include <stdexcept>

namespace gibbsflow::kernels::cpu {
namespace {

// A bit for each set, the best lowest.
int64_t usable_targets() { return hwy::SupportedTargets() & HWY_TARGETS; }

int64_t best(int64_t targets) { return targets & -targets; }

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (int64_t rest = usable_targets(); rest != 0; rest &= rest - 1) names.emplace_back(hwy::TargetName(best(rest)));
  return names;
}

std::string instruction_set_in_use() { return hwy::TargetName(best(usable_targets())); }

InstructionSetLimit::InstructionSetLimit(const std::string& name) {
  for (int64_t rest = usable_targets(); rest != 0; rest &= rest - 1) {
    if (name == hwy::TargetName(best(rest))) {
      hwy::SetSupportedTargetsForTest(best(rest));
      return;
    }
  }
  throw std::invalid_argument("this machine has no instruction set \"" + name + "\"");
}

InstructionSetLimit::~InstructionSetLimit() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace gibbsflow::kernels::cpu
