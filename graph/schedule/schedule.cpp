#include "gibbsflow/graph/schedule/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "gibbsflow/graph/core/elementwise.h"
#include "gibbsflow/graph/core/structural.h"

namespace gibbsflow {
namespace {

// Less work than this, in nanoseconds, is not worth a region of its own, nor partial sums.
constexpr double light_work = 20'000;

Block form_regions(std::vector<Task> tasks);
std::vector<Task> make_tasks(const std::vector<const Node*>& nodes);

double cost_of(const Node& node) {
  constexpr double call = 20, per_byte = 0.02;
  if (node.op->cost) return call + node.op->cost(node);
  if (!node.op->cpu) return 0;
  double bytes = 0;
  for (const Value input : node.inputs) bytes += input ? static_cast<double>(input.type().bytes()) : 0;
  for (const Type& output : node.outputs) bytes += static_cast<double>(output.bytes());
  return call + per_byte * bytes;
}

void run_whole(Task& task) {
  task.rule = {};
  for (Use& use : task.uses) use.split = false;
}

// A tile can run a loop by itself if all that the loop carries is split by rows and no row reads another. What does
// not depend on the carried values, such as a temperature, each tile computes again, if that is cheap.
bool split_body_by_rows(const Loop& loop, std::vector<Task>& body) {
  const int64_t rows = loop.carried[0].type().rows();
  const auto has_rows = [&](Value value) { return value.rank() > 0 && value.shape()[0] == rows; };
  if (rows == 0 || !std::ranges::all_of(loop.results(), has_rows)) return false;

  std::unordered_set<const Node*> needed_whole;
  std::vector<Task> changed = body;
  for (Task& task : changed | std::views::reverse) {
    if (task.block) return false;
    if (task.rule.kind != RowRule::map || task.rows != rows || needed_whole.contains(task.node)) {
      if (task.is_loop()) return false;
      run_whole(task);
    }
    for (const Use& use : task.uses) {
      if (!use.split) needed_whole.insert(use.value.node);
    }
  }
  double repeated = 0, shared = 0;
  for (const Task& task : changed) (task.rule.kind == RowRule::map ? shared : repeated) += task.cost;
  const auto is_needed_whole = [&](Value value) { return needed_whole.contains(value.node); };
  if (std::ranges::any_of(loop.carried, is_needed_whole) || repeated > std::max(light_work, shared) / 8) return false;
  body = std::move(changed);
  return true;
}

Task make_loop_task(const Node& node) {
  const Loop loop = Loop::of(node);
  std::vector<const Node*> nodes = loop.nodes();
  std::erase_if(nodes, [&](const Node* each) { return each->innermost_loop() != loop.id; });
  Task task{&node, {RowRule::map}, node.outputs[0].rows()};
  task.body = make_tasks(nodes);
  const bool by_rows = split_body_by_rows(loop, task.body);

  const auto note = [&](const Use& use) {
    if (use.value.node->innermost_loop() != loop.id) task.uses.push_back(use);
  };
  for (const Values& values : {loop.initial, loop.results()}) {
    for (const Value value : values) note({value, true});
  }
  for (const Task& inner : task.body) {
    std::ranges::for_each(inner.uses, note);
    task.cost += inner.cost * static_cast<double>(loop.count);
  }
  if (!by_rows) {
    run_whole(task);
    task.block = std::make_shared<Block>(form_regions(std::exchange(task.body, {})));
  }
  return task;
}

Task make_task(const Node& node) {
  if (node.is("loop")) return make_loop_task(node);
  Task task{&node, row_rule(node)};
  task.rows = rows_of(node, task.rule);
  task.cost = cost_of(node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]) task.uses.push_back({node.inputs[i], i < task.rule.split.size() && task.rule.split[i]});
  }
  if (task.rows == 0 || (task.folds() && task.cost < light_work)) run_whole(task);
  return task;
}

std::vector<Task> make_tasks(const std::vector<const Node*>& nodes) {
  std::vector<Task> tasks;
  for (const Node* node : nodes) {
    if (!node->is("parameter") && !node->is("loop_value") && !constant_of(node->output())) {
      tasks.push_back(make_task(*node));
    }
  }
  return tasks;
}

// Tasks can share a region if they are of one class: the same rows, or light and whole.
int64_t class_of(const Task& task) {
  if (task.rule.kind != RowRule::whole) return task.rows;
  return task.cost < light_work && !task.block ? 0 : -1 - task.node->id;
}

// A task's height is the number of barriers after it. Each starts as low as it can, so that sources join their users,
// and then rises to join a producer if it can. Tasks of one height and class form a region.
Block form_regions(std::vector<Task> tasks) {
  struct Edge {
    size_t producer;
    int barriers;
  };
  std::unordered_map<const Node*, size_t> index;
  std::vector<std::vector<Edge>> edges(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    for (const Use& use : tasks[i].uses) {
      const auto found = index.find(use.value.node);
      if (found == index.end()) continue;
      const Task& producer = tasks[found->second];
      const bool local = class_of(producer) == class_of(tasks[i]) &&
                         (class_of(producer) == 0 || (use.split && producer.rule.kind == RowRule::map));
      edges[i].push_back({found->second, local ? 0 : 1});
    }
    index[tasks[i].node] = i;
  }

  std::vector<int> height(tasks.size());
  for (size_t i = tasks.size(); i-- > 0;) {
    for (const auto [producer, barriers] : edges[i])
      height[producer] = std::max(height[producer], height[i] + barriers);
  }
  for (size_t i = 0; i < tasks.size(); ++i) {
    std::pair<int, int> highest{INT32_MAX, 1};
    for (const auto [producer, barriers] : edges[i])
      highest = std::min(highest, {height[producer] - barriers, barriers});
    if (highest.second == 0) height[i] = highest.first;
  }

  std::map<std::pair<int, int64_t>, size_t> numbers;
  const auto key = [&](size_t i) { return std::pair{-height[i], class_of(tasks[i])}; };
  for (size_t i = 0; i < tasks.size(); ++i) numbers[key(i)];
  Block block;
  for (auto& [region_key, number] : numbers) {
    number = block.regions.size();
    block.regions.push_back({std::max<int64_t>(region_key.second, 0)});
  }
  std::vector<size_t> region_of;
  for (size_t i = 0; i < tasks.size(); ++i) {
    Region& region = block.regions[region_of.emplace_back(numbers[key(i)])];
    for (const Edge& edge : edges[i]) {
      const size_t before = region_of[edge.producer];
      if (before != region_of[i] && std::ranges::count(region.predecessors, before) == 0) {
        region.predecessors.push_back(before);
      }
    }
    region.cost += tasks[i].cost;
    block.cost += tasks[i].cost;
    region.tasks.push_back(std::move(tasks[i]));
  }
  return block;
}

// A value that changes at each step, and that all tiles of just one region read, is computed by each thread for itself.
// Otherwise every line of it would pass between the cores' caches twice a step: to be read, and to be written again.
void move_to_readers(Block& block) {
  constexpr size_t largest_bytes = size_t{4} << 20;
  constexpr int64_t least_rows = 16;
  std::unordered_map<const Node*, std::set<Region*>> readers;
  for (Region& region : block.regions) {
    for (const Task& task : region.tasks) {
      for (const Use& use : task.uses) readers[use.value.node].insert(&region);
    }
  }
  for (Region& region : block.regions) {
    std::erase_if(region.tasks, [&](const Task& task) {
      const std::set<Region*>& regions = readers[task.node];
      if (!task.node->op->per_thread || task.per_thread || regions.size() != 1 ||
          (*regions.begin())->rows < least_rows || task.node->outputs[0].bytes() > largest_bytes) {
        return false;
      }
      region.cost -= task.cost;
      std::vector<Task>& tasks = (*regions.begin())->tasks;
      Task& moved = *tasks.insert(tasks.begin(), task);
      moved.per_thread = true;
      run_whole(moved);
      return true;
    });
    if (region.tasks.empty()) region.rows = 0;
  }
}

void describe(const Block& block, const std::string& indent, std::string& text);

void describe(const std::vector<Task>& tasks, const std::string& indent, std::string& text) {
  for (const Task& task : tasks) {
    if (!task.is_loop() && !task.node->op->cpu) continue;
    text += fmt::format("{}{}{} -> {}  ({})\n", indent, describe_work(*task.node),
                        task.folds()      ? ", by partial results"
                        : task.per_thread ? ", by each thread"
                                          : "",
                        to_string(task.node->outputs[0]), task.node->origin->label);
    task.block ? describe(*task.block, indent + "  ", text) : describe(task.body, indent + "  ", text);
  }
}

void describe(const Block& block, const std::string& indent, std::string& text) {
  for (size_t i = 0; i < block.regions.size(); ++i) {
    const Region& region = block.regions[i];
    text += fmt::format("{}region {}", indent, i);
    if (region.rows > 0) text += fmt::format(", in tiles of its {} rows", region.rows);
    if (!region.predecessors.empty()) text += fmt::format(", after {}", fmt::join(region.predecessors, ", "));
    text += "\n";
    describe(region.tasks, indent + "  ", text);
  }
}

}  // namespace

Schedule make_schedule(const Program& program) {
  const std::unordered_set<const Node*> steady = program.steady_nodes();
  std::vector<const Node*> once, each_time;
  for (const Node* node : reachable(program.results)) {
    if (node->loops.empty()) (steady.contains(node) ? once : each_time).push_back(node);
  }
  Schedule schedule{form_regions(make_tasks(once)), form_regions(make_tasks(each_time))};
  move_to_readers(schedule.step);
  return schedule;
}

std::string describe(const Schedule& schedule) {
  std::string text;
  for (const auto& [title, block] : {std::pair{"once:\n", &schedule.setup}, {"each step:\n", &schedule.step}}) {
    if (!block->regions.empty()) describe(*block, "  ", text += title);
  }
  return text;
}

std::string describe_work(const Node& node) {
  if (node.is("loop")) return fmt::format("repeat {}", Loop::of(node).count);
  if (!node.is("fused")) return node.op->name;
  std::string names;
  for (const Node* member : node.payload_as<Fusion>().members) names += (names.empty() ? "" : " ") + member->op->name;
  return names;
}

}  // namespace gibbsflow
