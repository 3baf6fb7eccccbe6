// Contrast normalisation and its gradient; kernels/cpu/contrast_norm.h gives the equations. Each function is one pass.
// With m the mean over maps and u = blur(m), the mean of v^2 over maps is variance + (m - u)^2, so x is read only
// twice.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

template <class T, Index maps, Index rows, Index columns, int window_rows, int window_columns>
struct ContrastNorm {
  static constexpr Index area = rows * columns;
  enum Plane { mean, power, local_mean, deviation, by_deviation, by_power, by_mean, floors };

  const T* row_weights;
  const T* column_weights;
  const T* inverse_mass;
  T* scratch;  // a plane of each kind for each image
  Index images;
  T given_floor;  // negative for the mean deviation

  __device__ T* plane(Plane which) const { return scratch + which * images * area; }
  __device__ T floor_of(Index image) const { return given_floor < 0 ? plane(floors)[image] : given_floor; }
  __device__ T inverse_divisor(Index at) const {
    const T divisor = plane(deviation)[at] < floor_of(at / area) ? floor_of(at / area) : plane(deviation)[at];
    return divisor == 0 ? T(0) : 1 / divisor;
  }
  __device__ static Index first_element(Index at) { return at / area * maps * area + at % area; }

  // The weighted sum of value(neighbour) over the part of the window that is inside the image.
  template <class Value>
  __device__ __forceinline__ T window_sum(Index at, Value value) const {
    const Index top = at % area / columns - window_rows / 2, left = at % columns - window_columns / 2;
    T total = 0;
    for (int p = 0; p < window_rows; ++p) {
      if (Place(top + p) >= rows) continue;
      T line = 0;
#pragma unroll 16
      for (int q = 0; q < window_columns; ++q) {
        if (Place(left + q) < columns)
          line =
              std::fma(column_weights[q], value(at + (p - window_rows / 2) * columns + q - window_columns / 2), line);
      }
      total = std::fma(row_weights[p], line, total);
    }
    return total;
  }

  __device__ T blur_transposed(Plane which, Index at) const {
    return window_sum(at, [&](Index other) { return plane(which)[other] * inverse_mass[other % area]; });
  }

  // Differences are summed, here and below, so that a constant image gives exact zeros.
  __device__ void find_moments(const Work& work, const T* x) const {
    for_each(work, images * area, [&](Index at) {
      const T* values = x + first_element(at);
      double sum = 0, squares = 0;
#pragma unroll 16
      for (Index map = 1; map < maps; ++map) {
        const double difference = double(values[map * area]) - double(values[0]);
        sum += difference;
        squares = std::fma(difference, difference, squares);
      }
      plane(mean)[at] = T(values[0] + sum / maps);
      plane(power)[at] = T((squares - sum * sum / maps) / maps);
    });
  }

  __device__ void find_local_means(const Work& work) const {
    for_each(work, images * area, [&](Index at) {
      const T own = plane(mean)[at];
      const T shift = window_sum(at, [&](Index other) { return plane(mean)[other] - own; }) * inverse_mass[at % area];
      plane(local_mean)[at] = shift;  // less the position's own mean
      plane(power)[at] += shift * shift;
    });
  }

  __device__ void find_deviations(const Work& work) const {
    for_each(work, images * area, [&](Index at) {
      plane(deviation)[at] =
          std::sqrt(window_sum(at, [&](Index other) { return plane(power)[other]; }) * inverse_mass[at % area]);
    });
  }

  template <class Value>
  __device__ __forceinline__ void average(const Work& work, T* out, Value value) const {
    for_each_by_warps(work, given_floor < 0 ? images : 0, [&](Index image) {
      double sum = 0;
#pragma unroll 16
      for (Index i = lane(); i < area; i += warp_size) sum += value(image * area + i);
      sum = sum_lanes(sum);
      if (lane() == 0) out[image] = T(sum / area);
    });
  }

  __device__ void find_floors(const Work& work) const {
    average(work, plane(floors), [&](Index at) { return plane(deviation)[at]; });
  }

  // Calls each(element, v) for the maps at a position.
  template <class Each>
  __device__ __forceinline__ void for_each_map(const T* x, Index at, Each each) const {
    const T own = plane(mean)[at], shift = plane(local_mean)[at];
#pragma unroll 16
    for (Index map = 0; map < maps; ++map) {
      const Index i = first_element(at) + map * area;
      each(i, __ldg(x + i) - own - shift);
    }
  }

  __device__ void normalize(const Work& work, const T* x, T* y) const {
    for_each(work, images * area, [&](Index at) {
      const T scale = inverse_divisor(at);
      for_each_map(x, at, [&](Index i, T v) { y[i] = v * scale; });
    });
  }

  // With d the divisor: the gradients by d, and by u as far as it comes straight from y.
  __device__ void start_gradient(const Work& work, const T* x, const T* g) const {
    for_each(work, images * area, [&](Index at) {
      const T scale = inverse_divisor(at);
      T sum = 0, weighted = 0;
      for_each_map(x, at, [&](Index i, T v) {
        sum += g[i];
        weighted = std::fma(g[i], v * scale, weighted);
      });
      plane(by_deviation)[at] = -weighted * scale;
      plane(by_mean)[at] = -sum * scale;
    });
  }

  __device__ bool is_floored(Index at) const { return plane(deviation)[at] < floor_of(at / area); }

  __device__ void find_floor_gradients(const Work& work) const {
    average(work, plane(floors) + images, [&](Index at) { return is_floored(at) ? plane(by_deviation)[at] : T(0); });
  }

  // By s^2, in place.
  __device__ void find_variance_gradients(const Work& work) const {
    for_each(work, images * area, [&](Index at) {
      const T by_floor = given_floor < 0 ? plane(floors)[images + at / area] : T(0), s = plane(deviation)[at];
      plane(by_deviation)[at] =
          s == 0 ? T(0) : ((is_floored(at) ? T(0) : plane(by_deviation)[at]) + by_floor) / (2 * s);
    });
  }

  __device__ void find_power_gradients(const Work& work) const {
    for_each(work, images * area, [&](Index at) {
      plane(by_power)[at] = blur_transposed(by_deviation, at);
      plane(by_mean)[at] += 2 * plane(by_power)[at] * plane(local_mean)[at];
    });
  }

  __device__ void finish_gradient(const Work& work, const T* x, const T* g, T* out) const {
    for_each(work, images * area, [&](Index at) {
      const T scale = inverse_divisor(at), slope = 2 * plane(by_power)[at] / maps,
              offset = blur_transposed(by_mean, at) / maps;
      for_each_map(x, at, [&](Index i, T v) { out[i] = __ldg(g + i) * scale + slope * v + offset; });
    });
  }
};

}  // namespace gibbsflow::kernels::cuda
