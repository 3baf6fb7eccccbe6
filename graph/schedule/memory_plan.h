// Gives every value a place, reusing memory whose value is dead.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "gibbsflow/graph/schedule/schedule.h"

namespace gibbsflow {

struct Place {
  static constexpr int tile_scratch = -1;

  int buffer;  // an index into MemoryPlan::buffers, or the running thread's own scratch
  size_t offset = 0;
  bool tile_rows_only = false;
};

struct Buffer {
  enum Kind { parameter, result, constant, arena } kind;
  size_t index = 0;  // of a parameter or result
  Tensor tensor = {};
  size_t bytes = 0;  // of an arena
};

// The rows are cut evenly into tiles, and the tiles into lanes, each of which one thread runs in order.
struct Tiling {
  int64_t tiles = 1;
  int64_t lanes = 1;
  int64_t max_rows = 1;
};

struct MemoryPlan {
  std::vector<Buffer> buffers;
  ValueMap<Place> places;                           // of each value that is no view
  std::unordered_map<const Node*, Place> partials;  // where a folding task writes one tile's result
  std::unordered_map<int, Place> iterations;        // by loop
  std::unordered_map<const Region*, Tiling> tilings;
  size_t tile_scratch_bytes = 0;

  const Place& place_of(Value storage) const;
};

// A device's choice for a region, given the scratch that a tile of so many rows would need.
using Tiler = std::function<Tiling(const Region&, const std::function<size_t(int64_t)>& scratch_bytes)>;

MemoryPlan plan_memory(const Program& program, const Schedule& schedule, const Tiler& tiler);

}  // namespace gibbsflow
