// The interpreter's inner loops, compiled for each instruction set.
#pragma once

#include <cstdint>
#include <span>

#include "gibbsflow/kernels/fused_program.h"

namespace gibbsflow::kernels::cpu {

// An axis of the result, and how far an input moves along it: 0 where it is broadcast.
struct BroadcastAxis {
  int64_t length;
  int64_t stride;
};

template <class T>
struct ElementwiseLoops {
  // out[i] = f(a[i], b[i], c[i]). `out` overlaps no operand.
  using Loop = void (*)(const T* a, const T* b, const T* c, T* out, int64_t count);

  // Null for a draw, and for a function that does not apply to T.
  Loop (*loop_of)(Function function);

  // Writes elements `first` to `first + count` of the broadcast input, and up to 64 bytes of waste after them. There
  // are at least two axes, innermost first, and the innermost has stride 0 or 1.
  void (*gather)(std::span<const BroadcastAxis> axes, const T* input, int64_t first, int64_t count, T* out);

  int64_t (*find_outside)(const T* values, int64_t count, T low, T high);

  // Turns uniform numbers into Bernoulli draws, in place. Returns the index of the first p outside [0, 1], or -1.
  int64_t (*threshold)(const T* p, int64_t count, T* draws);
};

// Those of the instruction set in use. T is float, double or int64_t.
template <class T>
const ElementwiseLoops<T>& elementwise_loops();

}  // namespace gibbsflow::kernels::cpu
