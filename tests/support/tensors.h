// Making and comparing tensors.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"
#include "tests/support/sample_files.h"

namespace gibbsflow::testing {

Tensor floats(const Shape& shape, const Numbers& numbers);
Tensor doubles(const Shape& shape, const Numbers& numbers);
Tensor integers(const Shape& shape, const Numbers& numbers);
// 0, 1, 2, ... in float32.
Tensor counting(const Shape& shape);
// Float64 numbers, spread evenly over [low, high), that float32 holds exactly.
Tensor random_tensor(std::mt19937_64& random, const Shape& shape, double low = -1, double high = 1);

// A float32's for float32; 0 for int64.
double epsilon_of(DType dtype);
// Among the finite elements.
double largest_magnitude(const Tensor& tensor);
double dot(const Tensor& a, const Tensor& b);

// What first differs, the shape or an element by more than `tolerance`; empty if nothing does. NaN equals NaN.
std::string difference(const Tensor& found, const Tensor& wanted, double tolerance = 0);
// The same for the elements alone.
std::string difference(const Tensor& found, const Numbers& wanted, double tolerance = 0);
bool same_bits(const Tensor& a, const Tensor& b);
bool same_bits(const Tensors& a, const Tensors& b);

}  // namespace gibbsflow::testing

// Takes the arguments of difference().
#define CHECK_CLOSE(...) CHECK(gibbsflow::testing::difference(__VA_ARGS__) == "")
