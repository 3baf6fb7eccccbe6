#include "gibbsflow/graph/run/assumed_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace gibbsflow {
namespace {

std::vector<int64_t> numbers_in(std::string_view text) {
  std::vector<int64_t> numbers;
  for (size_t at = 0; (at = text.find_first_of("123456789", at)) != std::string_view::npos;) {
    int64_t number = 0;
    at = std::from_chars(text.data() + at, text.data() + text.size(), number).ptr - text.data();
    if (number > 0) numbers.push_back(number);
  }
  return numbers;
}

// Those after the message's place.
std::set<int64_t> sizes_in(std::string_view message) {
  const std::vector<int64_t> numbers = numbers_in(message.substr(std::min(message.find(": "), message.size())));
  return {numbers.begin(), numbers.end()};
}

std::vector<Shape> shapes_in(std::string_view message) {
  std::vector<Shape> shapes;
  for (size_t at = 0; (at = message.find('[', at)) != std::string_view::npos; ++at) {
    shapes.push_back(numbers_in(message.substr(at, message.find(']', at) - at)));
  }
  return shapes;
}

// The elements of one case, in each shape that the message shows: what a reshape needs.
std::set<int64_t> case_sizes_in(std::string_view message) {
  std::set<int64_t> sizes;
  for (const Shape& shape : shapes_in(message)) {
    double size = 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) size *= static_cast<double>(shape[axis]);
    if (size > 1 && size <= max_elements) sizes.insert(static_cast<int64_t>(size));
  }
  return sizes;
}

}  // namespace

AssumedSizes::AssumedSizes(const Model& model) {
  for (const InputDefinition& input : model.definition().inputs) {
    for (const Formula& dimension : input.dimensions(model.params())) {
      axes_[input.name].push_back(dimension.kind == Formula::name ? dimension.text : "");
    }
  }
}

// All have many factors. A count of cases is one that weights seldom have; the others are squares, and large enough
// for a few convolutions.
int64_t AssumedSizes::first_guess(const std::string& name) {
  const bool cases = counts_cases(name);
  const int64_t earlier =
      std::ranges::count_if(first_guesses_, [&](const auto& each) { return counts_cases(each.first) == cases; });
  return first_guesses_.emplace(name, cases ? 420 * (earlier + 1) : 36 * (earlier + 2) * (earlier + 2)).first->second;
}

bool AssumedSizes::counts_cases(const std::string& name) const {
  bool leads = false;
  for (const auto& [input, axes] : axes_) {
    if (std::count(axes.begin() + 1, axes.end(), name) > 0) return false;
    leads |= axes[0] == name;
  }
  return leads;
}

// A graph must work for any number of cases, unless another input or a stage's batch fixes it.
bool AssumedSizes::may_take(const std::string& name, int64_t size, const Tried& tried) const {
  if (size == tried.sizes.at(name)) return false;
  if (!counts_cases(name)) {
    return std::ranges::none_of(tried.sizes,
                                [&](const auto& each) { return each.second == size && counts_cases(each.first); });
  }
  bool is_fixed = tried.batches.contains(size);
  for (const auto& [input, shape] : tried.inputs) {
    if (shape.empty()) continue;
    if (axes_.at(input)[0] == name && std::count(shape.begin() + 1, shape.end(), size) > 0) return false;
    is_fixed |= axes_.at(input)[0] != name && size > 1 && std::ranges::count(shape, size) > 0;
  }
  return is_fixed;
}

// Two shapes may differ along several axes, and then no single change comes any further.
Sizes AssumedSizes::making_equal(const Shape& a, const Shape& b, const Tried& tried) const {
  Sizes guess = tried.sizes;
  const auto change = [&](int64_t from, int64_t to) {
    bool changed = false;
    for (const auto& [name, size] : tried.sizes) {
      if (size != from || !may_take(name, to, tried)) continue;
      guess[name] = to;
      changed = true;
    }
    return changed;
  };
  for (auto i = a.rbegin(), j = b.rbegin(); i != a.rend() && j != b.rend(); ++i, ++j) {
    if (*i != 1 && *j != 1 && !change(*j, *i)) change(*i, *j);
  }
  return guess;
}

std::vector<Sizes> AssumedSizes::next_guesses(const Tried& tried, std::string_view fault) const {
  std::vector<Sizes> guesses;
  const auto add = [&](const Sizes& start, const std::set<int64_t>& sizes) {
    for (const int64_t size : sizes) {
      for (const auto& entry : tried.sizes) {
        if (!may_take(entry.first, size, tried)) continue;
        Sizes guess = start;
        guess[entry.first] = size;
        if (std::ranges::count(guesses, guess) == 0) guesses.push_back(std::move(guess));
      }
    }
  };
  add(tried.sizes, case_sizes_in(fault));
  add(tried.sizes, sizes_in(fault));
  if (const std::vector<Shape> shapes = shapes_in(fault); shapes.size() >= 2) {
    guesses.push_back(making_equal(shapes[0], shapes[1], tried));
  }
  add(tried.sizes, {1});
  // A case of several axes has the right size if one axis takes it all.
  for (const auto& [input, axes] : axes_) {
    Sizes flat = tried.sizes;
    for (size_t axis = 1; axes.size() > 2 && axis < axes.size(); ++axis) {
      if (flat.contains(axes[axis])) flat[axes[axis]] = 1;
    }
    add(flat, case_sizes_in(fault));
  }
  return guesses;
}

std::string AssumedSizes::explain(const Tried& tried, const std::string& fault) const {
  std::vector<std::string> relevant;
  for (const auto& [name, size] : tried.sizes) {
    if (size == 1 || !sizes_in(fault).contains(size)) continue;
    relevant.push_back(fmt::format("{} = {}{}", name, size, counts_cases(name) ? " cases" : ""));
  }
  return relevant.empty() ? fault : fmt::format("{} (with no data given, trying {})", fault, fmt::join(relevant, ", "));
}

}  // namespace gibbsflow
