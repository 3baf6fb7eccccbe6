// Contrast normalisation and its gradient; kernels/cpu/contrast_norm.h gives the equations. Each function is one pass.
// With m the mean over maps and u = blur(m), the mean of v^2 over maps is variance + (m - u)^2, so x is read only
// twice.
#pragma once

#include "gibbsflow/kernels/cuda/work.cuh"

namespace gibbsflow::kernels::cuda {

template <class T, Index maps, Index rows, Index columns, int window_rows, int window_columns>
struct ContrastNorm {
  static constexpr Index area = rows * columns;
  enum Plane { mean, power, local_mean, deviation, by_deviation, by_power, by_mean, half_blurred, floors };

  const T* row_weights;
  const T* column_weights;
  const T* inverse_mass;
  T* scratch;  // a plane of each kind for each image
  Index images;
  T given_floor;  // negative for the mean deviation

  __device__ T* plane(Plane which) const { return scratch + int64_t{which} * images * area; }
  __device__ T floor_of(Index image) const { return given_floor < 0 ? plane(floors)[image] : given_floor; }
  __device__ T inverse_divisor(Index at) const {
    const T divisor = plane(deviation)[at] < floor_of(at / area) ? floor_of(at / area) : plane(deviation)[at];
    return divisor == 0 ? T(0) : 1 / divisor;
  }
  __device__ static Index first_element(Index at) { return at / area * maps * area + at % area; }

  // The weighted sums of value(neighbour) along the part of the window's row, or column, that is inside the image.
  template <class Value>
  __device__ __forceinline__ T sum_across(Index at, Value value) const {
    T sum = 0;
#pragma unroll 16
    for (int q = -window_columns / 2; q <= window_columns / 2; ++q) {
      if (Place(at % columns + q) < columns) sum = std::fma(column_weights[q + window_columns / 2], value(at + q), sum);
    }
    return sum;
  }

  template <class Value>
  __device__ __forceinline__ T sum_down(Index at, Value value) const {
    T sum = 0;
#pragma unroll 16
    for (int p = -window_rows / 2; p <= window_rows / 2; ++p) {
      if (Place(at % area / columns + p) < rows)
        sum = std::fma(row_weights[p + window_rows / 2], value(at + p * columns), sum);
    }
    return sum;
  }

  // A blur is this pass and then sum_down() of `half_blurred`.
  template <class Value>
  __device__ __forceinline__ void blur_rows(const Work& work, Value value) const {
    for_each(work, images * area, [&](Index at) {
      plane(half_blurred)[at] = sum_across(at, [&](Index other) { return value(at, other); });
    });
  }

  __device__ T finish_blur(Index at) const {
    return sum_down(at, [&](Index other) { return plane(half_blurred)[other]; });
  }

  __device__ void start_blur(const Work& work, Plane which) const {
    blur_rows(work, [&](Index, Index other) { return plane(which)[other]; });
  }

  __device__ void start_transposed_blur(const Work& work, Plane which) const {
    blur_rows(work, [&](Index, Index other) { return plane(which)[other] * inverse_mass[other % area]; });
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

  __device__ void start_local_means(const Work& work) const {
    blur_rows(work, [&](Index at, Index other) { return plane(mean)[other] - plane(mean)[at]; });
  }

  __device__ void find_local_means(const Work& work) const {
    for_each(work, images * area, [&](Index at) {
      const T own = plane(mean)[at], row_mass = sum_across(at, [](Index) { return T(1); });
      const auto row_sum = [&](Index other) {
        return plane(half_blurred)[other] + (plane(mean)[other] - own) * row_mass;
      };
      const T shift = sum_down(at, row_sum) * inverse_mass[at % area];
      plane(local_mean)[at] = shift;  // less the position's own mean
      plane(power)[at] += shift * shift;
    });
  }

  __device__ void find_deviations(const Work& work) const {
    for_each(work, images * area,
             [&](Index at) { plane(deviation)[at] = std::sqrt(finish_blur(at) * inverse_mass[at % area]); });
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

  // The averages of y over windows, without storing y. A block takes a row of windows through `group` maps, a thread
  // one column of it, whose means and divisors it holds.
  template <int size_rows, int size_columns, Index stride_rows, Index stride_columns, Index group>
  __device__ void normalize_and_pool(const Work& work, const T* x, T* out) const {
    constexpr Index down = (rows - size_rows) / stride_rows + 1, across = (columns - size_columns) / stride_columns + 1;
    constexpr Index groups = (maps + group - 1) / group;
    auto* column_sums = reinterpret_cast<T(*)[columns]>(work.shared);
    for (Index item = work.block; item < images * groups * down; item += work.blocks) {
      const Index row = item % down, first_map = item / down % groups * group, image = item / down / groups;
      const Index count = least(group, maps - first_map);
      __syncthreads();
      for (Index column = threadIdx.x; column < columns; column += blockDim.x) {
        const Index top = image * area + row * stride_rows * columns + column;
        T means[size_rows], scales[size_rows], offset = 0;
#pragma unroll
        for (int p = 0; p < size_rows; ++p) {
          means[p] = plane(mean)[top + p * columns];
          scales[p] = inverse_divisor(top + p * columns);
          offset -= scales[p] * plane(local_mean)[top + p * columns];
        }
#pragma unroll 2
        for (Index map = 0; map < count; ++map) {
          const T* values = x + first_element(top) + (first_map + map) * area;
          T sum = offset;
#pragma unroll
          for (int p = 0; p < size_rows; ++p) sum = std::fma(__ldg(values + p * columns) - means[p], scales[p], sum);
          column_sums[map][column] = sum;
        }
      }
      __syncthreads();
      for (Index i = threadIdx.x; i < count * across; i += blockDim.x) {
        T sum = 0;
#pragma unroll 16
        for (int q = 0; q < size_columns; ++q) sum += column_sums[i / across][i % across * stride_columns + q];
        out[((image * maps + first_map + i / across) * down + row) * across + i % across] =
            sum / (size_rows * size_columns);
      }
    }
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
      plane(by_power)[at] = finish_blur(at);
      plane(by_mean)[at] += 2 * plane(by_power)[at] * plane(local_mean)[at];
    });
  }

  __device__ void finish_gradient(const Work& work, const T* x, const T* g, T* out) const {
    for_each(work, images * area, [&](Index at) {
      const T scale = inverse_divisor(at), slope = 2 * plane(by_power)[at] / maps, offset = finish_blur(at) / maps;
      for_each_map(x, at, [&](Index i, T v) { out[i] = __ldg(g + i) * scale + slope * v + offset; });
    });
  }
};

}  // namespace gibbsflow::kernels::cuda
