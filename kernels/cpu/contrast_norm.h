// Local contrast normalisation of each image, and its exact gradient:
//
//   v = x - blur(mean over maps of x),   s = sqrt(blur(mean over maps of v^2)),   y = v / max(s, floor),
//
// where blur is a Gaussian average over the part of the window inside the image, and y = 0 where the divisor is 0.
// See images.h for what the buffers must be.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gibbsflow/kernels/cpu/images.h"

namespace gibbsflow::kernels::cpu {

template <class T>
struct ContrastNorm {
  // `window` is odd and `sigma` positive. Without a `floor`, each image's is its mean of s.
  ContrastNorm(int64_t maps, Extent extent, int64_t window, double sigma, std::optional<double> floor);

  size_t scratch_bytes() const;
  void normalize(int64_t images, const T* x, T* y, std::byte* scratch) const;
  void gradient(int64_t images, const T* x, const T* y_gradient, T* x_gradient, std::byte* scratch) const;

  int64_t maps;
  Extent extent;
  std::optional<double> floor;
  std::vector<T> row_weights;  // the Gaussian, cut to what can fall inside the image
  std::vector<T> column_weights;
  std::vector<T> inverse_mass;  // by position: 1 / the weight inside the image
};

}  // namespace gibbsflow::kernels::cpu
