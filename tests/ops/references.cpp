#include <algorithm>

#include "tests/ops/conformance.h"

namespace gibbsflow::testing {

double element(const Tensor& x, const Index& index) {
  const Shape& shape = x.shape();
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return static_cast<const double*>(x.data())[flat];
}

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Tensor tabulate(const Shape& shape, const std::function<double(const Index&)>& at) {
  Tensor table({DType::float64, shape});
  double* next = table.values<double>().data();
  for_each_index(shape, [&](const Index& index) { *next++ = at(index); });
  return table;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape shape = a;
  std::transform(b.rbegin(), b.rend(), a.rbegin(), shape.rbegin(), [](int64_t x, int64_t y) { return x == 1 ? y : x; });
  return shape;
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  const int64_t depth = a.shape()[1], columns = b.shape()[1];
  const double *left = a.values<double>().data(), *right = b.values<double>().data();
  return tabulate({a.shape()[0], columns}, [&](const Index& i) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += left[i[0] * depth + k] * right[k * columns + i[1]];
    return sum;
  });
}

Tensor transposed(const Tensor& matrix) {
  return tabulate({matrix.shape()[1], matrix.shape()[0]},
                  [&](const Index& i) { return element(matrix, {i[1], i[0]}); });
}

}  // namespace gibbsflow::testing
