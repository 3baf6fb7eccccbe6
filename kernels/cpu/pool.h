// Averages and maxima over whole windows, and their gradients. A plane is one map of one image; see images.h for what
// the buffers must be.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gibbsflow/kernels/cpu/images.h"

namespace gibbsflow::kernels::cpu {

struct Pooling {
  Extent input;
  Extent size;  // from 1 x 1 to the input's extent
  Extent stride;

  Extent output() const {
    return {(input.rows - size.rows) / stride.rows + 1, (input.columns - size.columns) / stride.columns + 1};
  }
};

template <class T>
size_t pooling_scratch_bytes(const Pooling& pooling);

template <class T>
void average_pool(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch);

// A window that holds NaN gives NaN.
template <class T>
void max_pool(const Pooling& pooling, int64_t planes, const T* x, T* y, std::byte* scratch);

template <class T>
void average_pool_gradient(const Pooling& pooling, int64_t planes, const T* y_gradient, T* x_gradient,
                           std::byte* scratch);

// Each window's gradient goes to its first maximum, in reading order.
template <class T>
void max_pool_gradient(const Pooling& pooling, int64_t planes, const T* x, const T* y_gradient, T* x_gradient);

}  // namespace gibbsflow::kernels::cpu
