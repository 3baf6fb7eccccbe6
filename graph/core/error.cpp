#include "gibbsflow/graph/core/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace gibbsflow {
namespace {

// Edits between two names, ignoring case; swapping neighbours counts as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string Location::prefix() const {
  if (!file) return {};
  return line == 0 ? *file + ": " : fmt::format("{}:{}:{}: ", *file, line, column);
}

const std::string* nearest(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t longest_compared = 64;
  name = name.substr(0, longest_compared);
  const size_t tolerance = 1 + name.size() / 4;
  const std::string* best = nullptr;
  size_t best_distance = tolerance + 2;
  for (const std::string& candidate : candidates) {
    size_t distance = edit_distance(name, std::string_view(candidate).substr(0, longest_compared));
    if (distance > tolerance) {
      if (!name.starts_with(candidate) && !candidate.starts_with(name)) continue;
      distance = tolerance + 1;
    }
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates, std::string_view kind) {
  constexpr size_t most_listed = 20;
  const std::string* best = nearest(name, candidates);
  std::string text = best ? fmt::format("; did you mean \"{}\"?", *best) : "";
  if (candidates.empty()) return fmt::format(" (it has no {})", kind);
  if (candidates.size() <= most_listed) text += fmt::format(" ({}: {})", kind, fmt::join(candidates, ", "));
  return text;
}

}  // namespace gibbsflow
