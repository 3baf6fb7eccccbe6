#include "gibbsflow/kernels/cpu/random.h"

#include <algorithm>
#include <array>

#include "gibbsflow/kernels/philox.h"
#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

constexpr uint64_t stream = 0x0123'4567'89AB'CDEF;

// The last crosses the carry into the counter's second word, in float32.
constexpr std::array<int64_t, 6> firsts = {0, 1, 63, 64, 500, (int64_t{1} << 34) - 70};
constexpr std::array<int64_t, 7> counts = {0, 1, 15, 64, 65, 128, 784};

template <class T>
std::vector<T> numbers(void (*fill)(uint64_t, int64_t, int64_t, T*), int64_t first, int64_t count) {
  std::vector<T> values(count);
  fill(stream, first, count, values.data());
  return values;
}

template <class T>
double moment(const std::vector<T>& values, int power) {
  double sum = 0;
  for (const T value : values) sum += std::pow(double(value), power);
  return sum / double(values.size());
}

template <class T>
double mean_lagged_product(const std::vector<T>& values, size_t lag) {
  double sum = 0;
  for (size_t i = lag; i < values.size(); ++i) sum += values[i] * values[i - lag];
  return sum / double(values.size() - lag);
}

TEST_CASE("Philox gives Random123's known answers") {
  using Words = std::array<uint32_t, 4>;
  const auto answer = [](philox::Block counter, uint64_t key) {
    return std::to_array(philox::generate(counter, key).words);
  };
  CHECK(answer({{0, 0, 0, 0}}, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(answer({{~0u, ~0u, ~0u, ~0u}}, ~uint64_t{0}) == Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(answer({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0x299f31d0'a4093822) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("a stream's numbers are laid out word by word") {
  CHECK(philox::uniform<float>(0, 0) == 0x6627e8 * 0x1p-24f);
  CHECK(philox::uniform<float>(0, 48) == 0x9b00db * 0x1p-24f);
  CHECK(philox::uniform<double>(0, 16) == double(0xbc57ac4c'9b00dbd8 >> 11) * 0x1p-53);
}

TEST_CASE("extreme words stay inside their intervals") {
  CHECK(philox::unit_interval(~0u) < 1);
  CHECK(philox::unit_interval(~0u, ~0u) < 1);
  CHECK(philox::above_zero(0) > 0);
  CHECK(philox::above_zero(~0u) <= 1);
}

TEST_CASE_TEMPLATE("any run of a stream follows the scalar definition", T, float, double) {
  on_each_instruction_set([] {
    for (const int64_t first : firsts) {
      for (const int64_t count : counts) {
        CAPTURE(first);
        CAPTURE(count);
        const std::vector<T> normals = numbers(cpu::fill_normal<T>, first, count);
        std::vector<T> uniforms(count);
        std::vector<T> normals_one_by_one(count);
        int wrong_normals = 0;
        for (int64_t i = 0; i < count; ++i) {
          uniforms[i] = philox::uniform<T>(stream, first + i);
          cpu::fill_normal(stream, first + i, 1, &normals_one_by_one[i]);
          wrong_normals +=
              !(std::abs(normals[i] - philox::normal<T>(stream, first + i)) < (sizeof(T) == 4 ? 2e-6 : 1e-14));
        }
        CHECK(first_difference(numbers(cpu::fill_uniform<T>, first, count), uniforms) == -1);
        CHECK(first_difference(normals, normals_one_by_one) == -1);
        CHECK(wrong_normals == 0);
      }
    }
  });
}

TEST_CASE_TEMPLATE("streams have the right moments, within five standard errors", T, float, double) {
  constexpr int64_t count = 100'000;
  const auto tolerance = [](double variance) { return 5 * std::sqrt(variance / count); };
  on_each_instruction_set([&] {
    const std::vector<T> uniforms = numbers(cpu::fill_uniform<T>, 0, count);
    CHECK(std::abs(moment(uniforms, 1) - 1. / 2) < tolerance(1. / 12));
    CHECK(std::abs(moment(uniforms, 2) - 1. / 3) < tolerance(4. / 45));
    const std::vector<T> normals = numbers(cpu::fill_normal<T>, 0, count);
    CHECK(std::abs(moment(normals, 1)) < tolerance(1));
    CHECK(std::abs(moment(normals, 2) - 1) < tolerance(2));
    CHECK(std::abs(moment(normals, 4) - 3) < tolerance(96));
    for (const size_t lag : {1, 16, 32, 64}) CHECK(std::abs(mean_lagged_product(normals, lag)) < tolerance(1));
  });
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
