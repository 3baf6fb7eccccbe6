#include "gibbsflow/kernels/cpu/elementwise.h"

#include <algorithm>
#include <limits>
#include <random>
#include <stdexcept>

#include "gibbsflow/kernels/philox.h"
#include "kernel_testing.h"

namespace gibbsflow::kernels::testing {
namespace {

using Shape = std::vector<int64_t>;

int64_t size_of(const Shape& shape, size_t first_axis = 0) {
  int64_t size = 1;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) size *= shape[axis];
  return size;
}

template <class T>
struct Reference {
  Function function;
  int operands;
  T (*evaluate)(T, T, T);
};

// Every function of the table that applies to T.
template <class T>
std::vector<Reference<T>> references() {
#define GIBBSFLOW_REFERENCE(name, operands, expression) \
  {Function::name, operands, [](T a, [[maybe_unused]] T b, [[maybe_unused]] T c) { return T(expression); }},
  if constexpr (std::is_integral_v<T>) {
    return {GIBBSFLOW_NUMBER_FUNCTIONS(GIBBSFLOW_REFERENCE) GIBBSFLOW_INTEGER_FUNCTIONS(GIBBSFLOW_REFERENCE)};
  } else {
    return {GIBBSFLOW_NUMBER_FUNCTIONS(GIBBSFLOW_REFERENCE) GIBBSFLOW_REAL_FUNCTIONS(GIBBSFLOW_REFERENCE)};
  }
#undef GIBBSFLOW_REFERENCE
}

// These differ from the table's in rounding, and math_test.cpp checks them.
template <class T>
bool is_approximated(Function function) {
  const auto functions = {Function::exp,     Function::log,      Function::log1p,
                          Function::sigmoid, Function::softplus, Function::tanh};
  return std::is_same_v<T, float> && std::ranges::count(functions, function) > 0;
}

template <class T>
struct Case {
  FusedProgram program;
  std::vector<std::vector<T>> inputs;  // without the key, which is the program's last input
  int64_t key = 42;

  struct Result {
    std::vector<std::vector<T>> outputs;
    std::optional<cpu::BadProbability> bad;
  };

  Result run(int64_t rows_at_once) const {
    const cpu::Interpreter<T> interpreter(program);
    const AlignedArray<std::byte> scratch(interpreter.scratch_bytes());
    const Shape& shape = program.shape;
    const int64_t rows = shape.empty() ? 1 : shape[0];
    Result result = {{program.outputs.size(), std::vector<T>(size_of(shape))}};
    for (int64_t row = 0; row < rows && !result.bad; row += rows_at_once) {
      std::vector<const void*> from(inputs.size() + 1, &key);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Shape& own = program.input_shapes[i];
        const bool has_rows = !own.empty() && own.size() == shape.size() && own[0] == rows;
        from[i] = inputs[i].data() + (has_rows ? row * size_of(own, 1) : 0);
      }
      std::vector<void*> to(program.outputs.size());
      for (size_t i = 0; i < to.size(); ++i) to[i] = result.outputs[i].data() + row * size_of(shape, 1);
      result.bad = interpreter.run(from.data(), to.data(), row, std::min(rows_at_once, rows - row), scratch.data());
    }
    return result;
  }

  T input_at(size_t input, int64_t flat) const {
    const Shape& own = program.input_shapes[input];
    int64_t index = 0;
    int64_t stride = 1;
    for (size_t back = 1; back <= own.size(); ++back) {
      const int64_t length = program.shape[program.shape.size() - back];
      index += flat % length % own[own.size() - back] * stride;
      stride *= own[own.size() - back];
      flat /= length;
    }
    return inputs[input][index];
  }

  // One element at a time, by the table.
  std::vector<std::vector<T>> evaluate() const {
    const auto table = references<T>();
    std::vector<std::vector<T>> outputs(program.outputs.size());
    std::vector<T> values;
    for (int64_t flat = 0; flat < size_of(program.shape); ++flat) {
      values.assign(inputs.size() + 1, 0);
      for (size_t i = 0; i < inputs.size(); ++i) values[i] = input_at(i, flat);
      for (const auto& [function, operands, site] : program.instructions) {
        const auto evaluate = std::ranges::find(table, function, &Reference<T>::function)->evaluate;
        values.push_back(
            evaluate(values[operands[0]], values[std::max(operands[1], 0)], values[std::max(operands[2], 0)]));
      }
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(values[program.outputs[i]]);
    }
    return outputs;
  }
};

template <class T>
T random_value(std::mt19937& random) {
  using Limits = std::numeric_limits<T>;
  const T edges[] = {0, 1, -1, Limits::lowest(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  if (random() % 16 == 0) return edges[random() % std::size(edges)];
  return T(T(int(random() % 2001) - 1000) / 128);
}

template <class T>
Case<T> random_case(const Shape& shape, bool exact, std::mt19937& random) {
  Case<T> result = {{shape}};
  FusedProgram& program = result.program;
  const int key = 1 + int(random() % 8);
  for (int i = 0; i < key; ++i) {
    Shape own(shape.begin() + (random() % 3 == 0 ? int(random() % (shape.size() + 1)) : 0), shape.end());
    for (int64_t& length : own) length = random() % 3 == 0 ? 1 : length;
    for (T& value : result.inputs.emplace_back(size_of(own))) value = random_value<T>(random);
    program.input_shapes.push_back(own);
  }
  program.input_shapes.emplace_back();

  auto table = references<T>();
  if (exact) std::erase_if(table, [](const auto& entry) { return is_approximated<T>(entry.function); });
  const int end = key + 2 + int(random() % 14);
  for (int value = key + 1; value < end; ++value) {
    const Reference<T>& entry = table[random() % table.size()];
    FusedProgram::Instruction instruction = {entry.function, {-1, -1, -1}};
    for (int i = 0; i < entry.operands; ++i) {
      const int operand = int(random() % (value - 1));
      instruction.operands[i] = operand + (operand >= key);
    }
    if (!exact && random() % 6 == 0) instruction = {Function::normal, {key, -1, -1}, uint64_t(value)};
    program.instructions.push_back(instruction);
    if (value + 1 == end || random() % 3 == 0) program.outputs.push_back(value);
  }
  return result;
}

std::vector<Shape> shapes() {
  return {{},       {1},      {1300},    {0, 5},     {4, 0},         {700, 1},       {450, 3},
          {5, 500}, {1, 784}, {3, 1100}, {7, 9, 33}, {40, 1, 2, 17}, {6, 5, 4, 3, 4}};
}

TEST_CASE_TEMPLATE("random programs agree with scalar evaluation", T, float, double, int64_t) {
  std::mt19937 random(1);
  for (const Shape& shape : shapes()) {
    for (int trial = 0; trial < 10; ++trial) {
      const Case<T> test = random_case<T>(shape, true, random);
      const auto expected = test.evaluate();
      const int64_t rows_at_once = trial % 2 == 0 ? 10'000 : 1 + trial / 2;
      on_each_instruction_set([&] {
        const auto found = test.run(rows_at_once).outputs;
        for (size_t i = 0; i < found.size(); ++i) CHECK(first_difference(found[i], expected[i]) == -1);
      });
    }
  }
}

TEST_CASE_TEMPLATE("no bit of a program's result depends on how rows are split", T, float, double) {
  std::mt19937 random(2);
  for (const Shape& shape : shapes()) {
    for (const int64_t rows_at_once : {1, 2, 37}) {
      const Case<T> test = random_case<T>(shape, false, random);
      on_each_instruction_set([&] {
        const auto whole = test.run(10'000).outputs;
        const auto split = test.run(rows_at_once).outputs;
        for (size_t i = 0; i < whole.size(); ++i) CHECK(first_difference(whole[i], split[i]) == -1);
      });
    }
  }
}

TEST_CASE_TEMPLATE("a draw takes the number at its flat index", T, float, double) {
  Case<T> test = {
      {{9, 301}, {{301}, {}}, {{Function::uniform, {1, -1, -1}, 7}, {Function::bernoulli, {1, 0, -1}, 8}}, {2, 3}}};
  std::vector<T>& p = test.inputs.emplace_back(301);
  for (int i = 0; i <= 300; ++i) p[i] = T(i) / 300;
  std::vector<T> uniforms(9 * 301);
  std::vector<T> bits(9 * 301);
  for (size_t i = 0; i < bits.size(); ++i) {
    uniforms[i] = philox::uniform<T>(scalar::mix(test.key, 7), i);
    bits[i] = philox::uniform<T>(scalar::mix(test.key, 8), i) < p[i % 301];
  }
  on_each_instruction_set([&] {
    const auto result = test.run(5);
    CHECK(!result.bad);
    CHECK(first_difference(result.outputs[0], uniforms) == -1);
    CHECK(first_difference(result.outputs[1], bits) == -1);
  });
}

TEST_CASE("the bad probability with the lowest index is reported") {
  Case<float> test = {{{30, 100},
                       {{30, 100}, {30, 100}, {}},
                       {{Function::bernoulli, {2, 0, -1}}, {Function::bernoulli, {2, 1, -1}}},
                       {3, 4}}};
  test.inputs.assign(2, std::vector<float>(3000, 0.5f));
  test.inputs[0][2310] = NAN;
  test.inputs[1][2290] = 1.5f;
  on_each_instruction_set([&] {
    for (const int64_t rows_at_once : {1, 7, 30}) {
      const auto bad = test.run(rows_at_once).bad;
      REQUIRE(bad);
      CHECK(bad->instruction == 1);
      CHECK(bad->index == 2290);
      CHECK(bad->value == 1.5);
    }
  });
}

TEST_CASE("a function that does not apply to the type is refused") {
  CHECK_THROWS_AS(cpu::Interpreter<int64_t>({{}, {{}}, {{Function::exp, {0, -1, -1}}}, {1}}), std::invalid_argument);
}

TEST_CASE_TEMPLATE("find_outside finds the first stray value", T, float, double) {
  on_each_instruction_set([] {
    CHECK(cpu::find_outside<T>(nullptr, 0, 0, 1) == -1);
    for (const T stray : {T(-0.5), T(2), T(NAN)}) {
      std::vector<T> values(70, 1);
      CHECK(cpu::find_outside<T>(values.data(), 70, 0, 1) == -1);
      for (int64_t i = 69; i >= 0; i -= 3) {
        values[i] = stray;
        CHECK(cpu::find_outside<T>(values.data(), 70, 0, 1) == i);
      }
    }
  });
}

}  // namespace
}  // namespace gibbsflow::kernels::testing
