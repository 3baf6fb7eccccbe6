#include <stdexcept>

#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

TEST_CASE("a limit holds the process to one instruction set while it lives") {
  const std::vector<std::string> names = cpu::instruction_sets();
  REQUIRE(!names.empty());
  for (const std::string& name : names) {
    const cpu::InstructionSetLimit limit(name);
    CHECK(cpu::instruction_set_in_use() == name);
  }
  CHECK(cpu::instruction_set_in_use() == names.front());
  CHECK_THROWS_AS(cpu::InstructionSetLimit("abacus"), std::invalid_argument);
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
