// A chain of element-wise functions over one shape and one type, as every device receives it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow::kernels {

enum class Function : uint8_t {
#define GIBBSFLOW_ENUMERATOR(name, operands, expression) name,
  GIBBSFLOW_FUNCTIONS(GIBBSFLOW_ENUMERATOR)
#undef GIBBSFLOW_ENUMERATOR
  // Draws. The first operand is an input that holds one int64 key, whatever the program's type. The element with flat
  // index i gets number i of the stream scalar::mix(key, site).
  uniform,
  normal,
  bernoulli,  // the second operand is p: 1 if the uniform number is below p, else 0
};

struct FusedProgram {
  // Values are numbered: the inputs first, then the result of each instruction.
  struct Instruction {
    Function function;
    std::array<int, 3> operands;  // -1 where the function takes fewer
    uint64_t site = 0;
  };

  std::vector<int64_t> shape;
  std::vector<std::vector<int64_t>> input_shapes;  // each broadcasts to `shape`, by NumPy's rule
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // distinct results of instructions
};

}  // namespace gibbsflow::kernels
