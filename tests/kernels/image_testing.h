// What the tests of the image kernels share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "../support/vision_reference.h"
#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {

// In [-1, 1).
template <class T>
std::vector<T> noise(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<T> values(element_count(shape));
  for (T& value : values) value = T(double(random()) * 0x1p-31 - 1);
  return values;
}

// Room for a kernel's output, where anything left unwritten shows.
template <class T>
std::vector<T> unwritten(const Shape& shape) {
  return std::vector<T>(element_count(shape), std::numeric_limits<T>::quiet_NaN());
}

template <class T>
Tensor as_float64(const Shape& shape, const std::vector<T>& values) {
  return Tensor::from(shape, values).as(DType::float64);
}

// In units of T's epsilon times the largest value wanted. NaN counts as infinite.
template <class T>
double largest_error(const std::vector<T>& found, const Tensor& wanted) {
  REQUIRE(int64_t(found.size()) == wanted.size());
  const auto values = wanted.values<double>();
  double error = 0, largest = std::numeric_limits<T>::min();
  for (size_t i = 0; i < found.size(); ++i) {
    error = std::isnan(found[i]) ? HUGE_VAL : std::max(error, std::abs(found[i] - values[i]));
    largest = std::max(largest, std::abs(values[i]));
  }
  return error / largest / std::numeric_limits<T>::epsilon();
}

template <class T>
double dot(const std::vector<T>& a, const std::vector<T>& b) {
  return double(std::inner_product(a.begin(), a.end(), b.begin(), 0.0L));
}

// For y = A x and x_gradient = A' y_gradient, the products <y, y_gradient> and <x, x_gradient> are equal. The roundings
// of their terms are independent, so they add up as a root of a sum of squares.
template <class T>
void check_adjoint(const std::vector<T>& x, const std::vector<T>& y, const std::vector<T>& y_gradient,
                   const std::vector<T>& x_gradient) {
  const double tolerance = 16 * std::numeric_limits<T>::epsilon() * std::sqrt(dot(y, y) + dot(x_gradient, x_gradient));
  CHECK(std::abs(dot(y, y_gradient) - dot(x, x_gradient)) <= tolerance);
}

}  // namespace gibbsflow::kernels::testing
