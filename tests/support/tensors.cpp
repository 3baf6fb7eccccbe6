#include "tests/support/tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <numeric>

namespace gibbsflow::testing {

Tensor doubles(const Shape& shape, const Numbers& numbers) { return Tensor::from(shape, numbers); }
Tensor floats(const Shape& shape, const Numbers& numbers) { return doubles(shape, numbers).as(DType::float32); }
Tensor integers(const Shape& shape, const Numbers& numbers) { return doubles(shape, numbers).as(DType::int64); }

Tensor counting(const Shape& shape) {
  Numbers numbers(element_count(shape));
  std::iota(numbers.begin(), numbers.end(), 0);
  return floats(shape, numbers);
}

Tensor random_tensor(std::mt19937_64& random, const Shape& shape, double low, double high) {
  Tensor tensor({DType::float64, shape});
  for (double& x : tensor.values<double>()) {
    x = static_cast<float>(low + (high - low) * std::ldexp(static_cast<double>(random()), -64));
  }
  return tensor;
}

double epsilon_of(DType dtype) {
  return dtype == DType::float32 ? FLT_EPSILON : dtype == DType::float64 ? DBL_EPSILON : 0;
}

double largest_magnitude(const Tensor& tensor) {
  const Tensor wide = tensor.as(DType::float64);
  double largest = 0;
  for (const double x : wide.values<double>()) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  return largest;
}

double dot(const Tensor& a, const Tensor& b) {
  const Tensor wide_a = a.as(DType::float64), wide_b = b.as(DType::float64);
  const auto x = wide_a.values<double>();
  return std::inner_product(x.begin(), x.end(), wide_b.values<double>().begin(), 0.0);
}

std::string difference(const Tensor& found, const Tensor& wanted, double tolerance) {
  if (!found) return "the tensor is unset";
  if (found.shape() != wanted.shape()) {
    return fmt::format("the shape is {}, not {}", to_string(found.shape()), to_string(wanted.shape()));
  }
  const Tensor wide_found = found.as(DType::float64), wide_wanted = wanted.as(DType::float64);
  const auto a = wide_found.values<double>(), b = wide_wanted.values<double>();
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    return fmt::format("element {} is {}, not {} (tolerance {:g})", i, a[i], b[i], tolerance);
  }
  return "";
}

std::string difference(const Tensor& found, const Numbers& wanted, double tolerance) {
  const bool fits = found && found.size() == std::ssize(wanted);
  return difference(found, doubles(fits ? found.shape() : Shape{std::ssize(wanted)}, wanted), tolerance);
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a && b && a.type() == b.type() && std::memcmp(a.data(), b.data(), a.type().bytes()) == 0;
}

bool same_bits(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && same_bits(x.second, y.second); });
}

}  // namespace gibbsflow::testing
