#include "gibbsflow/graph/schedule/cpu_tiling.h"

#include <algorithm>

namespace gibbsflow {
namespace {

constexpr size_t cached_tile_bytes = size_t{256} << 10;  // leaves most of L2 to the weights
constexpr size_t largest_tile_bytes = size_t{4} << 20;
constexpr size_t partial_results_bytes = size_t{32} << 20;
constexpr int64_t most_lanes = 32;
constexpr double least_work_a_thread = 6'000;  // nanoseconds; a fork and join takes about 1,200

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t preferred_rows(const std::vector<Task>& tasks) {
  int64_t rows = 1;
  for (const Task& task : tasks) rows = std::max({rows, task.node->op->preferred_rows, preferred_rows(task.body)});
  return rows;
}

}  // namespace

Tiling tile_for_cpu(const Region& region, const std::function<size_t(int64_t)>& scratch_bytes, int thread_count) {
  constexpr int64_t sample = 16;
  size_t row_bytes = std::max<size_t>(
      1, (scratch_bytes(2 * sample) - std::min(scratch_bytes(sample), scratch_bytes(2 * sample))) / sample);
  size_t folded_bytes = 0;
  for (const Task& task : region.tasks) {
    const Type& output = task.node->outputs[0];
    if (task.folds()) folded_bytes += std::max<size_t>(1, output.size() * sizeof(double));
    if (task.rule.kind == RowRule::map) row_bytes = std::max(row_bytes, output.bytes() / region.rows);
  }
  const int64_t preferred = preferred_rows(region.tasks);
  const int64_t rows = std::max<int64_t>({1, static_cast<int64_t>(cached_tile_bytes / row_bytes),
                                          std::min<int64_t>(preferred, largest_tile_bytes / row_bytes)});
  Tiling tiling{divide_up(region.rows, rows)};
  if (folded_bytes > 0) {
    tiling.tiles = std::max(tiling.tiles, std::min(most_lanes / 4, divide_up(region.rows, preferred)));
    tiling.lanes = std::min(tiling.tiles, std::clamp<int64_t>(partial_results_bytes / folded_bytes, 2, most_lanes));
  } else {
    const auto threads = static_cast<int64_t>(std::clamp<double>(region.cost / least_work_a_thread, 1, thread_count));
    tiling.lanes = tiling.tiles = std::min(region.rows, divide_up(tiling.tiles, threads) * threads);
  }
  tiling.max_rows = divide_up(region.rows, tiling.tiles);
  return tiling;
}

}  // namespace gibbsflow
