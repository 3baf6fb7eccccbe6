#include "gibbsflow/kernels/cpu/product.h"

#include <algorithm>
#include <limits>
#include <random>

#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

struct Sizes {
  int64_t rows, depth, columns;
};

struct Filling {
  double density;
  bool binary;
};

// How the work is handed to the kernels.
struct Manner {
  int64_t rows_at_once = 1'000;
  int64_t panels_at_once = 1'000;
  bool transposed_a = false;
  bool transposed_b = false;
};

template <class T>
std::vector<T> random_values(int64_t count, Filling filling, std::mt19937& random) {
  std::vector<T> values(count);
  for (T& value : values) {
    if (double(random()) * 0x1p-32 < filling.density) value = filling.binary ? 1 : T(double(random()) * 0x1p-31 - 1);
  }
  return values;
}

template <class T>
std::vector<T> transpose(const std::vector<T>& matrix, int64_t rows, int64_t columns) {
  std::vector<T> result(matrix.size());
  for (int64_t i = 0; i < rows * columns; ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

template <class T>
std::vector<T> multiply(std::vector<T> a, std::vector<T> b, Sizes sizes, Manner manner = {}) {
  const auto [rows, depth, columns] = sizes;
  if (manner.transposed_a) a = transpose(a, rows, depth);
  if (manner.transposed_b) b = transpose(b, depth, columns);
  const int64_t row_stride = manner.transposed_a ? 1 : depth;
  const int64_t depth_stride = manner.transposed_a ? rows : 1;

  const cpu::Packing packing = cpu::packing<T>(depth, columns);
  const AlignedArray<T> packed(packing.panels * packing.panel_size);
  const AlignedArray<std::byte> scratch(cpu::product_scratch_bytes<T>(packing, std::min(rows, manner.rows_at_once)));
  std::vector<T> out(rows * columns, 99);
  for (int64_t panel = 0; panel < packing.panels; panel += manner.panels_at_once) {
    const cpu::PanelRange panels = {panel, std::min(manner.panels_at_once, packing.panels - panel)};
    cpu::pack(packing, b.data(), manner.transposed_b, panels, packed.data() + panel * packing.panel_size);
    for (int64_t row = 0; row < rows; row += manner.rows_at_once) {
      const cpu::LeftMatrix<T> left = {a.data() + (depth > 0 ? row * row_stride : 0),
                                       std::min(manner.rows_at_once, rows - row), row_stride, depth_stride};
      cpu::product(left, packing, packed.data(), panels, out.data() + row * columns, scratch.data());
    }
  }
  return out;
}

// A sum of n terms is within n epsilon of the sum of their magnitudes.
template <class T>
int64_t count_wrong(const std::vector<T>& out, const std::vector<T>& a, const std::vector<T>& b, Sizes sizes) {
  int64_t wrong = 0;
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    double sum = 0;
    double magnitude = 0;
    for (int64_t k = 0; k < sizes.depth; ++k) {
      const double term = double(a[i / sizes.columns * sizes.depth + k]) * b[k * sizes.columns + i % sizes.columns];
      sum += term;
      magnitude += std::abs(term);
    }
    const double tolerance = double(sizes.depth) * std::numeric_limits<T>::epsilon() * magnitude;
    wrong += std::isfinite(sum) ? !(std::abs(out[i] - sum) <= tolerance) : !identical<double>(out[i], sum);
  }
  return wrong;
}

template <class T>
void check_product(const std::vector<T>& a, const std::vector<T>& b, Sizes sizes) {
  CAPTURE(sizes.rows);
  CAPTURE(sizes.depth);
  CAPTURE(sizes.columns);
  on_each_instruction_set([&] {
    const std::vector<T> out = multiply(a, b, sizes);
    CHECK(count_wrong(out, a, b, sizes) == 0);
    for (const Manner manner : {Manner{1, 2, false, true}, Manner{5, 1, true, false}, Manner{1'000, 3, true, true}}) {
      CHECK(first_difference(multiply(a, b, sizes, manner), out) == -1);
    }
  });
}

TEST_CASE_TEMPLATE("products match a float64 loop, and no bit depends on how they are split", T, float, double) {
  const Sizes all_sizes[] = {{0, 5, 5},   {3, 0, 70},    {3, 5, 0},      {1, 1, 1},     {1, 784, 130},
                             {2, 17, 64}, {23, 300, 1},  {19, 257, 10},  {50, 130, 25}, {13, 500, 80},
                             {7, 33, 47}, {261, 20, 97}, {17, 1030, 66}, {4, 20'000, 3}};
  std::mt19937 random(1);
  for (const Sizes sizes : all_sizes) {
    const std::vector<T> b = random_values<T>(sizes.depth * sizes.columns, {1, false}, random);
    for (const Filling filling : {Filling{0, true}, {0.13, true}, {0.55, true}, {0.15, false}, {1, false}}) {
      CAPTURE(filling.density);
      check_product(random_values<T>(sizes.rows * sizes.depth, filling, random), b, sizes);
    }
  }
}

TEST_CASE_TEMPLATE("sparse rows give the same bits among dense ones", T, float, double) {
  const Sizes sizes = {12, 300, 100};
  std::mt19937 random(2);
  std::vector<T> a = random_values<T>(sizes.rows * sizes.depth, {1, false}, random);
  std::vector<T> b = random_values<T>(sizes.depth * sizes.columns, {1, false}, random);
  std::ranges::copy(random_values<T>(sizes.depth, {0.2, true}, random), a.begin());
  std::ranges::copy(random_values<T>(sizes.depth, {0.2, false}, random), a.begin() + sizes.depth);
  check_product(a, b, sizes);

  // The first sum underflows to -0, and only the dense way goes on to add zeros to it.
  std::fill_n(a.begin(), sizes.depth, 0);
  a[0] = std::numeric_limits<T>::min();
  b[0] = -a[0];
  on_each_instruction_set([&] { CHECK(first_difference(multiply(a, b, sizes, {1}), multiply(a, b, sizes)) == -1); });
}

TEST_CASE_TEMPLATE("zero times infinity is NaN, however sparse the rows", T, float, double) {
  const Sizes sizes = {9, 150, 200};
  std::mt19937 random(3);
  std::vector<T> a = random_values<T>(sizes.rows * sizes.depth, {0.1, true}, random);
  std::vector<T> b = random_values<T>(sizes.depth * sizes.columns, {1, false}, random);
  b[3 * sizes.columns + 70] = INFINITY;
  b.back() = NAN;
  check_product(a, b, sizes);
  a[sizes.depth + 5] = NAN;
  check_product(a, b, sizes);
}

TEST_CASE("a product's scratch is bounded") {
  CHECK(cpu::product_scratch_bytes<float>(cpu::packing<float>(1'000'000, 1'000'000), 1'000'000) < 2'000'000);
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
