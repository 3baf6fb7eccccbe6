// Averages and maxima over whole windows, and their gradients. A thread makes one element, so nothing is shared.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

template <class T, Index maps, Index rows, Index columns, Index size_rows, Index size_columns, Index stride_rows,
          Index stride_columns>
struct Pooling {
  static constexpr Index output_rows = (rows - size_rows) / stride_rows + 1,
                         output_columns = (columns - size_columns) / stride_columns + 1;
  static constexpr Index output_area = output_rows * output_columns;

  // Calls each(place in x) for the window of an element of y, in reading order.
  template <class Each>
  __device__ __forceinline__ static void for_each_in_window(Index at, Each each) {
    const Index corner = (at / output_area * rows + at % output_area / output_columns * stride_rows) * columns +
                         at % output_columns * stride_columns;
    for (Index p = 0; p < size_rows; ++p) {
#pragma unroll 16
      for (Index q = 0; q < size_columns; ++q) each(corner + p * columns + q);
    }
  }

  // Calls each(place in y) for the windows that hold an element of x.
  template <class Each>
  __device__ __forceinline__ static void for_each_window_on(Index at, Each each) {
    const Index row = at / columns % rows, column = at % columns;
    for (Index r = least(row / stride_rows, output_rows - 1); r >= 0 && r * stride_rows + size_rows > row; --r) {
      for (Index c = least(column / stride_columns, output_columns - 1);
           c >= 0 && c * stride_columns + size_columns > column; --c) {
        each(at / (rows * columns) * output_area + r * output_columns + c);
      }
    }
  }

  // The first maximum, or a NaN.
  __device__ static Index winner(const T* x, Index at) {
    Index best = -1;
    T most = 0;
    for_each_in_window(at, [&](Index i) {
      if (best >= 0 && (x[i] <= most || most != most)) return;
      best = i;
      most = x[i];
    });
    return best;
  }

  __device__ static void average(const Work& work, const T* x, T* y) {
    for_each(work, work.rows * maps * output_area, [&](Index at) {
      T sum = 0;
      for_each_in_window(at, [&](Index i) { sum += x[i]; });
      y[at] = sum / (size_rows * size_columns);
    });
  }

  __device__ static void max(const Work& work, const T* x, T* y) {
    for_each(work, work.rows * maps * output_area, [&](Index at) { y[at] = x[winner(x, at)]; });
  }

  __device__ static void average_gradient(const Work& work, const T* y_gradient, T* out) {
    for_each(work, work.rows * maps * rows * columns, [&](Index at) {
      T sum = 0;
      for_each_window_on(at, [&](Index window) { sum += y_gradient[window]; });
      out[at] = sum / (size_rows * size_columns);
    });
  }

  __device__ static void find_winners(const Work& work, const T* x, Index* winners) {
    for_each(work, work.rows * maps * output_area, [&](Index at) { winners[at] = winner(x, at); });
  }

  __device__ static void max_gradient(const Work& work, const Index* winners, const T* y_gradient, T* out) {
    for_each(work, work.rows * maps * rows * columns, [&](Index at) {
      T sum = 0;
      for_each_window_on(at, [&](Index window) { sum += winners[window] == at ? y_gradient[window] : T(0); });
      out[at] = sum;
    });
  }
};

}  // namespace gibbsflow::kernels::cuda
