#include <cmath>

#include "tests/ops/conformance.h"

namespace gibbsflow::testing {
namespace {

// NumPy's matmul.
Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.type().rank() == 2 && b.type().rank() == 2) return multiply_matrices(a, b);
  const Tensor left = a.type().rank() == 1 ? a.reshaped({1, a.size()}) : a;
  const Tensor right = b.type().rank() == 1 ? b.reshaped({b.size(), 1}) : b;
  const size_t last = std::max(left.shape().size(), right.shape().size()) - 1;
  Shape shape =
      broadcast(with(left.shape(), left.shape().size() - 1, 1), with(right.shape(), right.shape().size() - 2, 1));
  const Tensor y = tabulate(shape, [&](const Index& i) {
    double sum = 0;
    for (int64_t k = 0; k < left.shape().back(); ++k)
      sum += element(left, with(i, last, k)) * element(right, with(i, last - 1, k));
    return sum;
  });
  if (a.type().rank() == 1) shape.erase(shape.end() - 2);
  if (b.type().rank() == 1) shape.pop_back();
  return y.reshaped(shape);
}

Tensor identity(int64_t size) {
  return tabulate({size, size}, [](const Index& i) { return i[0] == i[1]; });
}

// a + 8 I, which is far from singular.
Tensor dominant(const Tensor& a) {
  return tabulate(a.shape(), [&](const Index& i) { return element(a, i) + 8 * (i[0] == i[1]); });
}

Tensor symmetric(const Tensor& a) {
  return tabulate(a.shape(), [&](const Index& i) { return element(a, i) + element(a, {i[1], i[0]}); });
}

struct Elimination {
  Tensor solution;
  double determinant = 1;
};

// Gauss-Jordan, without pivoting.
Elimination eliminate(const Tensor& matrix, const Tensor& right) {
  const Tensor a = matrix.clone();
  Elimination result{right.clone()};
  const int64_t size = a.shape()[0];
  const auto add_row = [&](int64_t to, int64_t from, double factor) {
    for (const Tensor& each : {a, result.solution}) {
      const int64_t width = each.type().row_size();
      for (int64_t k = 0; k < width; ++k) each.values<double>()[to * width + k] += factor * each.at(from * width + k);
    }
  };
  for (int64_t pivot = 0; pivot < size; ++pivot) {
    result.determinant *= element(a, {pivot, pivot});
    add_row(pivot, pivot, 1 / element(a, {pivot, pivot}) - 1);
    for (int64_t row = 0; row < size; ++row) {
      if (row != pivot) add_row(row, pivot, -element(a, {row, pivot}));
    }
  }
  return result;
}

Tensor cholesky(const Tensor& a) {
  const Tensor l({DType::float64, a.shape()});
  for_each_index(a.shape(), [&](const Index& i) {
    if (i[1] > i[0]) return;
    double rest = element(a, i);
    for (int64_t k = 0; k < i[1]; ++k) rest -= element(l, {i[0], k}) * element(l, {i[1], k});
    l.values<double>()[i[0] * a.shape()[0] + i[1]] = i[0] == i[1] ? std::sqrt(rest) : rest / element(l, {i[1], i[1]});
  });
  return l;
}

Case ill_conditioned(Case test) {
  test.conditioning = 16;
  return test;
}

}  // namespace

Cases algebra_cases() {
  const Operand a{"a", -1, 1}, b{"b", -1, 1}, bits{"a", 0, 1.2, Operand::whole};
  const std::vector<std::vector<Shape>> squares{{{1, 1}}, {{2, 2}}, {{7, 7}}};
  const auto products = [](bool transpose_a, bool transpose_b) {
    std::vector<std::vector<Shape>> all;
    for (const Shape& n : std::vector<Shape>{{1, 1, 1},
                                             {3, 5, 7},
                                             {1, 257, 129},
                                             {17, 16, 15},
                                             {5, 33, 64},
                                             {0, 3, 2},
                                             {2, 0, 3},
                                             {2, 3, 0},
                                             {263, 67, 131},
                                             {5, 4099, 19}}) {
      all.push_back(
          {transpose_a ? Shape{n[1], n[0]} : Shape{n[0], n[1]}, transpose_b ? Shape{n[2], n[1]} : Shape{n[1], n[2]}});
    }
    return all;
  };
  const std::string shifted = "a + 8 * eye(len(a))";
  return {
      {"matmul", "matmul(a, b)", {a, b}, products(false, false), REFERENCE(matmul(in[0], in[1]))},
      {"matmul", "a @ b", {bits, b}, products(false, false), REFERENCE(matmul(in[0], in[1]))},
      {"matmul", "a.T @ b", {a, b}, products(true, false), REFERENCE(matmul(transposed(in[0]), in[1]))},
      {"matmul", "a @ b.T", {a, b}, products(false, true), REFERENCE(matmul(in[0], transposed(in[1])))},
      {"matmul", "a.T @ b.T", {a, b}, products(true, true), REFERENCE(transposed(matmul(in[1], in[0])))},
      // Too large to be held whole, so summed tile by tile.
      {"matmul",
       "(a.T @ b)",
       {bits, {"b", 0, 2, Operand::whole}},
       {{{70001, 17}, {70001, 14}}},
       REFERENCE(matmul(transposed(in[0]), in[1]))},
      {"matmul",
       "(a @ b)",
       {a, b},
       {{{5}, {5}}, {{5}, {5, 3}}, {{3, 17}, {17}}, {{2, 3, 5}, {5, 7}}, {{2, 1, 3, 5}, {4, 5, 2}}, {{5}, {2, 5, 3}}},
       REFERENCE(matmul(in[0], in[1]))},
      {"dot", "dot(a, b)", {a, b}, {{{33}, {33}}, {{3, 5}, {5, 2}}}, REFERENCE(matmul(in[0], in[1]))},
      {"outer",
       "outer(a, b)",
       {a, b},
       {{{1}, {1}}, {{2, 3}, {17}}},
       TABLE((Shape{in[0].size(), in[1].size()}), in[0].at(i[0]) * in[1].at(i[1]))},
      {"trace", "trace(a)", {a}, squares, TABLE(Shape{}, dot(in[0], identity(in[0].shape()[0])))},
      {"solve",
       "solve(" + shifted + ", b)",
       {a, b},
       {{{1, 1}, {1}}, {{7, 7}, {7}}, {{5, 5}, {5, 3}}},
       REFERENCE(eliminate(dominant(in[0]), in[1]).solution)},
      {"inv",
       "inv(" + shifted + ")",
       {a},
       squares,
       REFERENCE(eliminate(dominant(in[0]), identity(in[0].shape()[0])).solution)},
      {"slogdet",
       "slogdet(-(" + shifted + ")).logabsdet",
       {a},
       squares,
       TABLE(Shape{}, std::log(eliminate(dominant(in[0]), in[0]).determinant))},
      {"slogdet",
       "slogdet(-(" + shifted + ")).sign",
       {a},
       squares,
       TABLE(Shape{}, in[0].shape()[0] % 2 != 0 ? -1 : 1),
       Gradient::zero},
      {"cholesky",
       "cholesky(a.T + " + shifted + ")",
       {a},
       squares,
       REFERENCE(cholesky(dominant(symmetric(in[0])))),
       Gradient::error},
      ill_conditioned(
          {"lstsq",
           "lstsq(a, b)",
           {a, b},
           {{{17, 3}, {17}}, {{33, 5}, {33, 2}}},
           REFERENCE(eliminate(matmul(transposed(in[0]), in[0]), matmul(transposed(in[0]), in[1])).solution),
           Gradient::error}),
      // Eigenvectors have no fixed sign, but V diag(w^2) V^T is the matrix squared.
      ill_conditioned({"eigh",
                       "eigh(a + a.T).vectors * sort(eigh(a + a.T).values) ** 2 @ eigh(a + a.T).vectors.T",
                       {a},
                       squares,
                       REFERENCE(matmul(symmetric(in[0]), symmetric(in[0])))}),
  };
}

}  // namespace gibbsflow::testing
