#include "gibbsflow/graph/data/split.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow {

std::vector<int64_t> Split::select(int64_t count, std::span<const int64_t> labels) const {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (seed) {
    for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[kernels::scalar::mix(*seed, i) % (i + 1)]);
  }
  // Counts one more case, and tells whether it falls in the window.
  const auto admits = [](int64_t& seen, std::optional<int64_t> skipped, std::optional<int64_t> taken) {
    const int64_t place = seen++ - skipped.value_or(0);
    return place >= 0 && place < taken.value_or(INT64_MAX);
  };
  std::unordered_map<int64_t, int64_t> seen_in_class;
  int64_t seen = 0, kept = 0;
  for (const int64_t index : order) {
    if (needs_labels() && !admits(seen_in_class[labels[index]], skip_per_class, per_class)) continue;
    if (admits(seen, skip, take)) order[kept++] = index;
  }
  order.resize(kept);
  if (seed) std::ranges::sort(order);
  return order;
}

}  // namespace gibbsflow
