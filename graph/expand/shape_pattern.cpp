#include "gibbsflow/graph/expand/shape_pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {
namespace {

bool fits(const ShapePattern& pattern, const Shape& shape) {
  if (pattern.size() != shape.size()) return false;
  std::map<std::string, int64_t> bound;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (pattern[i].size.value_or(shape[i]) != shape[i]) return false;
    if (!pattern[i].name.empty() && bound.emplace(pattern[i].name, shape[i]).first->second != shape[i]) return false;
  }
  return true;
}

// Adds or drops axes of length 1. Images without an axis of maps have one map.
Shape by_unit_axes(const ShapePattern& pattern, const Shape& given) {
  if (pattern.size() == 4 && given.size() == 3 && !pattern[1].size) return {given[0], 1, given[1], given[2]};
  const auto wanted =
      std::count_if(pattern.begin() + 1, pattern.end(), [](const auto& each) { return each.size != 1; });
  Shape rest(given.begin() + 1, given.end()), shape{given[0]};
  if (std::ssize(rest) > wanted) std::erase(rest, 1);
  if (std::ssize(rest) != wanted) return {};
  auto next = rest.begin();
  for (size_t i = 1; i < pattern.size(); ++i) shape.push_back(pattern[i].size == 1 ? 1 : *next++);
  return shape;
}

// Solves for the one free name, however often it stands. Unset if there are several.
std::optional<Shape> by_case_size(const ShapePattern& pattern, const Shape& given) {
  double rest = static_cast<double>(element_count({given.begin() + 1, given.end()}));
  std::vector<std::string> free;
  for (size_t i = 1; i < pattern.size(); ++i) {
    if (pattern[i].size) rest /= static_cast<double>(std::max<int64_t>(*pattern[i].size, 1));
    if (!pattern[i].size) free.push_back(pattern[i].name);
  }
  if (free.size() > 1 && (free[0].empty() || std::ranges::count(free, free[0]) != std::ssize(free)))
    return std::nullopt;
  const int64_t size = free.empty() ? 0 : std::llround(std::pow(rest, 1 / static_cast<double>(free.size())));
  Shape shape{given[0]};
  for (size_t i = 1; i < pattern.size(); ++i) shape.push_back(pattern[i].size.value_or(size));
  return shape;
}

std::string describe(const ShapePattern& pattern) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : pattern) {
    const std::string label = name.empty() && !size ? "null" : name;
    parts.push_back(size ? fmt::format("{}{}{}", label, label.empty() ? "" : " = ", *size) : label);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

const char* image_mend(const ShapePattern& pattern, const Shape& given) {
  std::optional<double> case_size = 1;
  for (size_t i = 1; i < pattern.size() && case_size; ++i) {
    case_size = pattern[i].size ? std::optional(*case_size * static_cast<double>(*pattern[i].size)) : std::nullopt;
  }
  const auto wants_maps = [&](int64_t maps) {
    if (given[1] == maps) return false;
    return pattern.size() == 4 ? pattern[1].size == maps : case_size == static_cast<double>(maps * given[2] * given[3]);
  };
  if (case_size == 1) return R"(for a folder's labels, give the data "key": "label")";
  if (wants_maps(3)) return R"(images are grey unless the data has "colour": true)";
  if (wants_maps(1)) return R"(for grey images, leave "colour" out of the data)";
  return "images are [n, maps, rows, columns]; for other sizes, declare the rows and columns as null and use "
         "crop_or_pad or resize";
}

}  // namespace

Shape match_shape(const ShapePattern& pattern, const Shape& given) {
  if (fits(pattern, given)) return given;
  if (pattern.empty() && element_count(given) == 1) return {};
  std::string mend;
  if (pattern.size() != given.size() && !pattern.empty() && !given.empty()) {
    if (Shape shape = by_unit_axes(pattern, given); fits(pattern, shape)) return shape;
    const std::optional<Shape> shape = by_case_size(pattern, given);
    if (shape && fits(pattern, *shape) && element_count(*shape) == element_count(given)) return *shape;
    if (!shape) mend = "; a case could be reshaped in several ways, so write the dimensions as numbers";
  }
  throw Error(fmt::format("it has the shape {}, but must be {}{}", to_string(given), describe(pattern), mend));
}

Shape match_images(const ShapePattern& pattern, const Shape& given) {
  try {
    return match_shape(pattern, given);
  } catch (const Error& error) {
    throw Error(fmt::format("{}; {}", error.what(), image_mend(pattern, given)));
  }
}

}  // namespace gibbsflow
