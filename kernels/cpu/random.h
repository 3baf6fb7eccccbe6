// Runs of counted random numbers; kernels/philox.h defines each number. T is float or double.
#pragma once

#include <cstdint>

namespace gibbsflow::kernels::cpu {

// Numbers `first` to `first + count` of a stream, in [0, 1).
template <class T>
void fill_uniform(uint64_t stream, int64_t first, int64_t count, T* out);

// The same for the standard normal distribution.
template <class T>
void fill_normal(uint64_t stream, int64_t first, int64_t count, T* out);

}  // namespace gibbsflow::kernels::cpu
