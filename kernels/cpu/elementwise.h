// Runs fused programs over blocks that stay in L1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "gibbsflow/kernels/fused_program.h"

namespace gibbsflow::kernels::cpu {

// A Bernoulli probability outside [0, 1], or NaN.
struct BadProbability {
  int instruction;
  int64_t index;  // flat, in the whole shape
  double value;
};

// T is float, double or int64_t. An element's result never depends on which rows are run together.
template <class T>
class Interpreter {
 public:
  // Throws std::invalid_argument if a function does not apply to T. Draws apply to float and double.
  explicit Interpreter(const FusedProgram& program);

  size_t scratch_bytes() const;

  // Computes `rows` slices along axis 0 (a shape without axes has one). The outputs, and the inputs that have the
  // shape's rank and its length along axis 0, point at `first_row`; other inputs point at their start. Only `scratch`
  // need be aligned (to 64 bytes), nothing is padded, and no output overlaps an input. Threads may call this at once.
  // After a bad probability, of which the lowest index is reported, the outputs are incomplete.
  std::optional<BadProbability> run(const void* const* inputs, void* const* outputs, int64_t first_row, int64_t rows,
                                    std::byte* scratch) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

// The index of the first value that is NaN or outside [low, high], or -1. T is float or double.
template <class T>
int64_t find_outside(const T* values, int64_t count, T low, T high);

}  // namespace gibbsflow::kernels::cpu
