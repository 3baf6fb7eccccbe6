// Every op, on arguments that it was not made for: each call must give a result or an Error with a place.
#include <fmt/core.h>

#include <random>

#include "gibbsflow/graph/format/references.h"
#include "tests/support/running.h"

namespace gibbsflow::testing {
namespace {

const std::vector<std::string> values{"scalar",     "vector",        "matrix",  "matrix.T",         "square",
                                      "images",     "empty",         "empty.T", "labels",           "float64(square)",
                                      "1",          "0.5",           "[]",      "[[1, 2], [3, 4]]", "[vector, vector]",
                                      "images[:0]", "images[:, :0]", "null",    "'text'",           "tanh"};
const std::vector<std::string> settings{"0",     "1",       "-1",        "2",      "3",       "-5",
                                        "0.5",   "[]",      "[1]",       "[0, 1]", "[2, 2]",  "[-1, 0]",
                                        "[[1]]", "2 ** 62", "-2 ** 63",  "inf",    "0 * inf", "true",
                                        "null",  "'max'",   "'float64'", "vector", "tanh"};

// The variables keep the compiler from folding the calls away.
const char* const graph = R"json("variables": {
  "scalar": {"init": 0.5}, "vector": {"init": [0.25, 0.5, 1]}, "matrix": {"init": "uniform([2, 3])"},
  "square": {"init": "eye(3)"}, "images": {"init": "uniform([2, 2, 3, 3])"}, "empty": [0, 3],
  "labels": {"init": [0, 2, 1], "dtype": "int64"}})json";

std::string random_call(const std::string& name, const Model& model, std::mt19937_64& random) {
  const Op* op = registry()->find(name);
  const GraphDefinition* library = model.library_graph(name);
  std::string arguments;
  for (size_t left = op ? op->inputs.size() : library->inputs.size(); left > 0; --left) {
    arguments += values[random() % values.size()] + ", ";
  }
  for (const std::string& attribute : op ? names_of(op->attributes) : names_of(library->params.object())) {
    if (random() % 3 > 0) arguments += fmt::format("{}={}, ", attribute, settings[random() % settings.size()]);
  }
  return fmt::format("{}({})", name, arguments);
}

TEST_CASE("no arguments make an op crash, or fail without a place") {
  const Model model = model_of(graph);
  std::mt19937_64 random;
  for (const std::string& name : callable_names(*registry())) {
    for (int trial = 0; trial < trials(100); ++trial) {
      Runner runner = make_runner(model, {.threads = 1, .optimize = trial % 2 == 0});
      const std::string call = random_call(name, model, random);
      INFO(call);
      for (const std::string& formula : {call, fmt::format("gradient({}, {})", call, values[random() % 7])}) {
        std::string message;
        CHECK_NOTHROW(message = error_message([&] { fetch(runner, formula); }));
        if (message == "(no error)") continue;
        CHECK_MESSAGE(message.starts_with("test.json"), message);
        break;
      }
    }
  }
}

}  // namespace
}  // namespace gibbsflow::testing
