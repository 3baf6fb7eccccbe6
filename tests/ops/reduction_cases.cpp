#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ops/conformance.h"

namespace gibbsflow::testing {
namespace {

using Summary = double (*)(const Numbers& line);
using Scan = Numbers (*)(Numbers line);
#define OF_LINE(...) [](const Numbers& x) -> double { return __VA_ARGS__; }

double total(const Numbers& x, const std::function<double(double)>& term = std::identity()) {
  long double sum = 0;
  for (const double each : x) sum += term(each);
  return static_cast<double>(sum);
}

double mean(const Numbers& x) { return total(x) / static_cast<double>(x.size()); }

double variance(const Numbers& x) {
  return total(x, [centre = mean(x)](double each) { return std::pow(each - centre, 2); }) /
         static_cast<double>(x.size());
}

double log_sum_exp(const Numbers& x) {
  return std::log(total(x, [](double each) { return std::exp(each); }));
}

// The elements that share the index `i` but for `axes`.
Numbers line_through(const Tensor& x, Index i, const Index& axes) {
  Shape lengths;
  for (const int64_t axis : axes) lengths.push_back(x.shape()[axis]);
  Numbers line;
  for_each_index(lengths, [&](const Index& along) {
    for (size_t k = 0; k < axes.size(); ++k) i[axes[k]] = along[k];
    line.push_back(element(x, i));
  });
  return line;
}

Tensor summarise(const Tensor& x, const Index& axes, bool keepdims, Summary summary) {
  Shape kept = x.shape(), dropped;
  for (int64_t axis = 0; axis < x.type().rank(); ++axis) {
    std::ranges::count(axes, axis) > 0 ? void(kept[axis] = 1) : dropped.push_back(kept[axis]);
  }
  const Tensor y = tabulate(kept, [&](const Index& i) { return summary(line_through(x, i, axes)); });
  return keepdims ? y : y.reshaped(dropped);
}

Tensor scan_along(const Tensor& x, int64_t axis, Scan scan) {
  const Tensor y({DType::float64, x.shape()});
  const Shape& shape = x.shape();
  for_each_index(with(shape, axis, 1), [&](Index i) {
    for (const double value : scan(line_through(x, i, {axis}))) {
      y.values<double>()[(i[0] * shape[1] + i[1]) * shape[2] + i[2]] = value;
      ++i[axis];
    }
  });
  return y;
}

Numbers log_softmax(Numbers x) {
  const double normaliser = log_sum_exp(x);
  for (double& each : x) each -= normaliser;
  return x;
}

Numbers softmax(Numbers x) {
  for (double& each : x = log_softmax(x)) each = std::exp(each);
  return x;
}

Numbers running_sums(Numbers x) {
  std::partial_sum(x.begin(), x.end(), x.begin());
  return x;
}

Numbers sorted(Numbers x) {
  std::ranges::sort(x);
  return x;
}

Numbers sorting_order(Numbers x) {
  Numbers order = numbers_of(counting({std::ssize(x)}));
  std::ranges::stable_sort(order, {}, [&](double place) { return x[static_cast<size_t>(place)]; });
  return order;
}

}  // namespace

Cases reduction_cases() {
  const std::vector<std::vector<Shape>> small{{{1, 1, 1}}, {{3, 5, 17}}, {{33, 2, 1}}, {{2, 16, 31}}};
  const Shape large{4099, 2, 33}, empty{0, 3, 2};
  Cases cases;
  // Large shapes reduce the rows, which is done by partial results, and one axis within them.
  const auto add = [&](const std::string& op, const Operand& x, Summary summary, const std::vector<Shape>& more,
                       Gradient gradient = Gradient::differences, std::optional<DType> result = {}) {
    for (const auto& [arguments, axes] : {std::pair<std::string, Index>{"", {0, 1, 2}},
                                          {", axis=0", {0}},
                                          {", 1", {1}},
                                          {", axis=-1, keepdims=true", {2}},
                                          {", axis=[2, 0]", {0, 2}}}) {
      if (result == DType::int64 && axes.size() == 2) continue;
      const bool keepdims = arguments.ends_with("true");
      cases.push_back({op,
                       fmt::format("{}(x{})", op, arguments),
                       {x},
                       small,
                       [=, over = axes](const Arrays& in) { return summarise(in[0], over, keepdims, summary); },
                       gradient,
                       result});
      for (const Shape& shape : more) {
        if (shape != large || axes == Index{0} || op == "sum") cases.back().shapes.push_back({shape});
      }
    }
  };
  const Operand x{"x"}, tied{"x", 0, 3, Operand::whole}, near_one{"x", 0.9, 1.1};
  add("sum", x, OF_LINE(total(x)), {large, empty});
  add("prod", near_one, OF_LINE(std::accumulate(x.begin(), x.end(), 1.0, std::multiplies())), {empty});
  add("max", x, OF_LINE(std::ranges::max(x)), {large});
  add("min", x, OF_LINE(std::ranges::min(x)), {large});
  add("mean", x, mean, {large});
  add("var", x, variance, {large});
  add("norm", x, OF_LINE(std::sqrt(total(x, [](double each) { return each * each; }))), {});
  add("logsumexp", {"x", -100, 100}, log_sum_exp, {large});
  add("any", {"x", 0, 1.1, Operand::whole}, OF_LINE(total(x) > 0), {empty}, Gradient::zero, DType::float32);
  add("all", {"x", 0.9, 2, Operand::whole}, OF_LINE(std::ranges::count(x, 0) == 0), {empty}, Gradient::zero,
      DType::float32);
  add("argmax", tied, OF_LINE(std::ranges::max_element(x) - x.begin()), {large}, Gradient::zero, DType::int64);
  add("argmin", tied, OF_LINE(std::ranges::min_element(x) - x.begin()), {}, Gradient::zero, DType::int64);
  // The deviation of one number has no derivative.
  cases.push_back({"std",
                   "std(x, axis=1)",
                   {x},
                   {small[1], small[3]},
                   REFERENCE(summarise(in[0], {1}, false, OF_LINE(std::sqrt(variance(x)))))});

  const auto add_scan = [&](const std::string& op, const Operand& operand, Scan scan,
                            std::optional<DType> result = {}) {
    for (const int64_t axis : {0, 1, 2}) {
      cases.push_back({op,
                       op + (axis == 2 && op != "cumsum" ? "(x)" : "(x, axis=" + std::to_string(axis) + ")"),
                       {operand},
                       small,
                       REFERENCE(scan_along(in[0], axis, scan)),
                       Gradient::differences,
                       result});
      if (axis > 0) cases.back().shapes.insert(cases.back().shapes.end(), {{empty}, {{1201, 3, 7}}});
    }
  };
  add_scan("softmax", x, softmax);
  add_scan("log_softmax", {"x", -100, 100}, log_softmax);
  add_scan("cumsum", x, running_sums);
  add_scan("sort", x, sorted);
  add_scan("argsort", tied, sorting_order, DType::int64);
  return cases;
}

}  // namespace gibbsflow::testing
