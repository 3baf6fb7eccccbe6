// The vision ops as plain loops over float64 tensors [n, maps, rows, columns], straight from their definitions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow::reference {

inline double pixel(const Tensor& x, int64_t n, int64_t map, int64_t row, int64_t column) {
  const Shape& shape = x.shape();
  return static_cast<const double*>(x.data())[((n * shape[1] + map) * shape[2] + row) * shape[3] + column];
}

// The images whose pixels are at(n, map, row, column).
template <class At>
Tensor images(const Shape& shape, const At& at) {
  Tensor y(Type{DType::float64, shape});
  double* out = y.values<double>().data();
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t map = 0; map < shape[1]; ++map) {
      for (int64_t row = 0; row < shape[2]; ++row) {
        for (int64_t column = 0; column < shape[3]; ++column) *out++ = at(n, map, row, column);
      }
    }
  }
  return y;
}

// An empty Tensor stands for an input that is not given.
inline Tensor filter_bank(const Tensor& x, const Tensor& filters, const Tensor& gain = {}, const Tensor& bias = {},
                          const Tensor& table = {}, bool tanh = true) {
  const Shape& f = filters.shape();
  const Shape shape{x.shape()[0], f[0], x.shape()[2] - f[2] + 1, x.shape()[3] - f[3] + 1};
  return images(shape, [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    double sum = bias ? bias.at(map) : 0;
    for (int64_t k = 0; k < f[1]; ++k) {
      const int64_t source = table ? static_cast<int64_t>(table.at(map * f[1] + k)) : k;
      for (int64_t p = 0; p < f[2]; ++p) {
        for (int64_t q = 0; q < f[3]; ++q)
          sum += pixel(filters, map, k, p, q) * pixel(x, n, source, row + p, column + q);
      }
    }
    return (gain ? gain.at(map) : 1) * (tanh ? std::tanh(sum) : sum);
  });
}

// [n, 1, rows, columns]: the Gaussian average over all maps and the positions of the window that are inside the image.
inline Tensor local_average(const Tensor& x, int64_t window, double sigma) {
  const Shape& shape = x.shape();
  const int64_t radius = window / 2;
  return images({shape[0], 1, shape[2], shape[3]}, [&](int64_t n, int64_t, int64_t row, int64_t column) {
    double sum = 0, mass = 0;
    for (int64_t r = std::max<int64_t>(0, row - radius); r < shape[2] && r <= row + radius; ++r) {
      for (int64_t c = std::max<int64_t>(0, column - radius); c < shape[3] && c <= column + radius; ++c) {
        const double weight = std::exp(-((r - row) * (r - row) + (c - column) * (c - column)) / (2 * sigma * sigma));
        for (int64_t map = 0; map < shape[1]; ++map) sum += weight * pixel(x, n, map, r, c);
        mass += weight * shape[1];
      }
    }
    return sum / mass;
  });
}

inline Tensor contrast_norm(const Tensor& x, int64_t window = 9, std::optional<double> sigma = {},
                            std::optional<double> floor = {}) {
  const Shape& shape = x.shape();
  const double width = sigma.value_or(window / 4.0);
  const Tensor mean = local_average(x, window, width);
  const auto centred = [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    return pixel(x, n, map, row, column) - pixel(mean, n, 0, row, column);
  };
  const Tensor variance =
      local_average(images(shape, [&](auto... at) { return std::pow(centred(at...), 2); }), window, width);
  const int64_t area = shape[2] * shape[3];
  std::vector<double> mean_deviation(shape[0]);
  for (int64_t i = 0; i < shape[0] * area; ++i) mean_deviation[i / area] += std::sqrt(variance.at(i)) / area;
  return images(shape, [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    const double divisor = std::max(std::sqrt(pixel(variance, n, 0, row, column)), floor.value_or(mean_deviation[n]));
    return divisor == 0 ? 0 : centred(n, map, row, column) / divisor;
  });
}

// `size` and `stride` are [rows, columns].
inline Tensor pool(const Tensor& x, bool max, const Shape& size, const Shape& stride) {
  Shape shape = x.shape();
  for (const int axis : {0, 1}) shape[2 + axis] = (shape[2 + axis] - size[axis]) / stride[axis] + 1;
  return images(shape, [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    double sum = 0, most = -HUGE_VAL;
    for (int64_t p = 0; p < size[0]; ++p) {
      for (int64_t q = 0; q < size[1]; ++q) {
        const double value = pixel(x, n, map, row * stride[0] + p, column * stride[1] + q);
        sum += value;
        if (value > most || std::isnan(value)) most = value;
      }
    }
    return max ? most : sum / (size[0] * size[1]);
  });
}

inline Tensor resize(const Tensor& x, int64_t rows, int64_t columns) {
  const Shape& shape = x.shape();
  const auto triangle = [](int64_t source, int64_t position, double scale) {
    return std::max(0.0, 1 - std::abs(source + 0.5 - (position + 0.5) * scale) / std::max(scale, 1.0));
  };
  return images({shape[0], shape[1], rows, columns}, [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    double sum = 0, mass = 0;
    for (int64_t r = 0; r < shape[2]; ++r) {
      for (int64_t c = 0; c < shape[3]; ++c) {
        const double weight = triangle(r, row, 1.0 * shape[2] / rows) * triangle(c, column, 1.0 * shape[3] / columns);
        sum += weight * pixel(x, n, map, r, c);
        mass += weight;
      }
    }
    return sum / mass;
  });
}

inline Tensor crop_or_pad(const Tensor& x, int64_t rows, int64_t columns) {
  const Shape& shape = x.shape();
  return images({shape[0], shape[1], rows, columns}, [&](int64_t n, int64_t map, int64_t row, int64_t column) {
    const int64_t r = row + (shape[2] - rows) / 2, c = column + (shape[3] - columns) / 2;
    return r >= 0 && r < shape[2] && c >= 0 && c < shape[3] ? pixel(x, n, map, r, c) : 0;
  });
}

}  // namespace gibbsflow::reference
