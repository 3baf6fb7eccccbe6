// Groups a program's nodes into regions, the units that the flow graph runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gibbsflow/graph/compile/program.h"

namespace gibbsflow {

struct Block;

struct Use {
  Value value;
  bool split;  // only the tile's rows are read
};

// A node, and how it runs.
struct Task {
  const Node* node;
  RowRule rule;
  int64_t rows = 1;
  double cost = 0;                    // in nanoseconds on one core
  std::vector<Use> uses = {};         // a loop's are what it reads from outside
  std::vector<Task> body = {};        // of a loop that each tile runs by itself
  std::shared_ptr<Block> block = {};  // of any other loop
  bool per_thread = false;            // each thread runs it whole, before its first tile

  bool is_loop() const { return node->is("loop"); }
  bool folds() const { return rule.kind != RowRule::whole && rule.kind != RowRule::map; }
};

// Tasks that run in order. With `rows`, each tile of rows passes through all of them on one core, with no barrier.
struct Region {
  int64_t rows = 0;
  std::vector<Task> tasks = {};
  std::vector<size_t> predecessors = {};
  double cost = 0;
};

struct Block {
  std::vector<Region> regions;  // each after its predecessors
  double cost = 0;
};

struct Schedule {
  Block setup;  // runs again only when a steady parameter has changed
  Block step;
};

Schedule make_schedule(const Program& program);

// A line for each region and task.
std::string describe(const Schedule& schedule);

// What a task does, such as "matmul" or "add sigmoid bernoulli".
std::string describe_work(const Node& node);

}  // namespace gibbsflow
