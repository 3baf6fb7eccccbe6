// The instruction sets that the kernels are compiled for. The best one that the machine has is used.
#pragma once

#include <string>
#include <vector>

namespace gibbsflow::kernels::cpu {

// Those that this machine can run, best first.
std::vector<std::string> instruction_sets();

std::string instruction_set_in_use();

// For tests and benchmarks: holds the whole process to one of instruction_sets() while it lives. Kernels prepared
// under one set must not run under another.
class InstructionSetLimit {
 public:
  explicit InstructionSetLimit(const std::string& name);
  ~InstructionSetLimit();
  InstructionSetLimit(const InstructionSetLimit&) = delete;
  InstructionSetLimit& operator=(const InstructionSetLimit&) = delete;
};

}  // namespace gibbsflow::kernels::cpu
