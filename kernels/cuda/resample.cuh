// Separable linear maps of an image plane: resizing, cropping and padding, and their transposes.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

// Position i is the weighted sum of the terms from starts[i] to starts[i + 1].
struct AxisMap {
  const int64_t* starts;
  const int64_t* sources;
  const double* weights;
};

template <class T, Index maps, Index from_rows, Index from_columns, Index rows, Index columns>
__device__ void resample(const Work& work, const AxisMap& down, const AxisMap& across, const T* x, T* y) {
  for_each(work, work.rows * maps * rows * columns, [&](Index at) {
    const Index row = at / columns % rows, column = at % columns;
    double sum = 0;
    for (int64_t p = down.starts[row]; p < down.starts[row + 1]; ++p) {
      const T* line = x + (at / (rows * columns) * from_rows + down.sources[p]) * from_columns;
      for (int64_t q = across.starts[column]; q < across.starts[column + 1]; ++q)
        sum += down.weights[p] * across.weights[q] * line[across.sources[q]];
    }
    y[at] = T(sum);
  });
}

}  // namespace gibbsflow::kernels::cuda
