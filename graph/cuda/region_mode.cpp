#include "gibbsflow/graph/cuda/region_mode.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/cuda/chain_code.h"

namespace gibbsflow::cuda {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();

// In nanoseconds, bytes and multiply-adds, as on an H100. Only their ratios matter.
constexpr double launch = 2500, barrier = 300, product_in_block = 1000, product_in_cluster = 1900;
constexpr int largest_cluster = 8;
constexpr double block_bytes_rate = 80, block_arithmetic_rate = 150;  // of one multiprocessor
constexpr double cache_bytes_rate = 40;                               // its share of L2
constexpr size_t longest_block_kernel = 128;                          // statements

struct Estimate {
  double latency = 0;
  double busy = 0;  // of a block, or of the whole grid
  double bytes = 0;
  size_t shared_bytes = 0;
  size_t statements = 0;
  bool reads_weights = false;
};

void add_tasks(const std::vector<Task>& tasks, const Frame& frame, double times, const Properties& device,
               Estimate& estimate) {
  DevicePlan unused;
  CodeContext context(unused);
  for (const Task& task : tasks) {
    if (task.is_loop()) {
      const double count = times * static_cast<double>(Loop::of(*task.node).count);
      estimate.latency += count * (frame.in_block ? barrier : 2 * launch);
      add_tasks(task.body, frame, count, device, estimate);
    }
    const Chain* chain = chain_of(*task.node);
    if (chain == nullptr || task.node->has_no_elements()) continue;
    const auto statements =
        chain->on_host ? std::nullopt
                       : chain_statements(*chain, std::vector<Operand>(chain->inputs.size()),
                                          std::vector<Operand>(chain->outputs.size()), frame_for(task, frame), context);
    if (!statements && frame.in_block) estimate.latency = impossible;
    for (const Statement& statement : statements.value_or(std::vector<Statement>{})) {
      const double cores = frame.in_block || statement.small ? 1 : device.multiprocessors;
      const double bytes_rate = cores == 1 ? block_bytes_rate : cache_bytes_rate / 2 * cores;
      estimate.latency += times * (frame.in_block ? barrier : statement.small ? 2 * barrier : launch);
      estimate.busy += times * std::max(statement.bytes_read / bytes_rate,
                                        statement.multiply_adds / (block_arithmetic_rate * cores));
      estimate.bytes += times * statement.bytes_read;
      estimate.shared_bytes = std::max(estimate.shared_bytes, statement.shared_bytes);
      ++estimate.statements;
      const bool is_product = frame.in_block && statement.block_threads > 0;
      estimate.latency += is_product ? times * (frame.cluster > 1 ? product_in_cluster : product_in_block) : 0;
      estimate.reads_weights |= is_product;
    }
  }
}

}  // namespace

Frame frame_for(const Task& task, Frame frame) {
  if (task.rule.kind == chain_of(*task.node)->rule.kind) return frame;
  frame.first_row = std::to_string(frame.launch_first_row = 0);
  frame.cluster = 1;
  frame.rows = std::to_string(frame.max_rows = frame.launch_rows = task.rows);
  return frame;
}

RegionMode choose_mode(const Region& region, const std::function<size_t(int64_t)>& tile_bytes, const Properties& device,
                       size_t scratch_limit) {
  const auto estimate_for = [&](const RegionMode& mode) {
    Estimate estimate;
    add_tasks(region.tasks, mode.frame(region), 1, device, estimate);
    return estimate;
  };
  const auto tiles = static_cast<int64_t>(tile_bytes(region.rows) / scratch_limit + 1);
  RegionMode best{false, (region.rows + tiles - 1) / tiles};
  best.tile_bytes = tile_bytes(best.tile_rows);
  const Estimate by_grids = estimate_for(best);
  if (by_grids.statements < 2 && std::ranges::none_of(region.tasks, &Task::is_loop)) return best;
  double shortest = static_cast<double>(tiles) * (by_grids.latency + by_grids.busy);

  for (int cluster = 1; cluster <= (device.has_clusters ? largest_cluster : 1); cluster *= 2) {
    for (int64_t rows = 1; rows < 2 * region.rows; rows *= 2) {
      const RegionMode mode{true, std::min(rows, region.rows), tile_bytes(std::min(rows, region.rows)), cluster};
      const Estimate block = estimate_for(mode);
      if (block.latency == impossible || block.shared_bytes >= device.shared_bytes ||
          block.statements > longest_block_kernel)
        break;
      if (cluster > 1 && !block.reads_weights) return best;
      // A cluster's blocks must be neighbours, so some multiprocessors stay idle.
      const double blocks =
          cluster * std::ceil(static_cast<double>(region.rows) / static_cast<double>(mode.cluster_rows()));
      const double load = blocks / device.multiprocessors, waves = std::ceil(load * (cluster > 2 ? 1.15 : 1));
      const double time =
          launch + waves * block.latency + std::max(waves * block.busy, load * block.bytes / cache_bytes_rate);
      if (time >= shortest) continue;
      shortest = time;
      best = mode;
    }
  }
  return best;
}

}  // namespace gibbsflow::cuda
