// Valid cross-correlation through a connection table, and its two gradients:
//
//   y[n, o, r, c] = sum over k, p, q of filters[o, k, p, q] * x[n, table[o, k], r + p, c + q].
//
// Only the connections that exist are computed. Each kernel writes a range of maps, and its bits do not depend on that
// range. See images.h for what the buffers must be.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gibbsflow/kernels/cpu/images.h"

namespace gibbsflow::kernels::cpu {

struct Correlation {
  int64_t input_maps;
  int64_t output_maps;
  int64_t fan_in;  // at least 1
  Extent input;
  Extent filter;  // from 1 x 1 to the input's extent
  // [output_maps, fan_in], of numbers in [0, input_maps). Null stands for table[o, k] = k, with fan_in = input_maps.
  const int64_t* table = nullptr;

  Extent output() const { return {input.rows - filter.rows + 1, input.columns - filter.columns + 1}; }
};

struct MapRange {
  int64_t first;
  int64_t count;
};

// Enough for any of the kernels below, with any table or none.
template <class T>
size_t correlation_scratch_bytes(const Correlation& correlation);

template <class T>
void correlate(const Correlation& correlation, int64_t images, const T* x, const T* filters, MapRange output_maps, T* y,
               std::byte* scratch);

template <class T>
void correlate_input_gradient(const Correlation& correlation, int64_t images, const T* y_gradient, const T* filters,
                              MapRange input_maps, T* x_gradient, std::byte* scratch);

// Summed over the images.
template <class T>
void correlate_filter_gradient(const Correlation& correlation, int64_t images, const T* x, const T* y_gradient,
                               MapRange output_maps, T* filter_gradient, std::byte* scratch);

}  // namespace gibbsflow::kernels::cpu
