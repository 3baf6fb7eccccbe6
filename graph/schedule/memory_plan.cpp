#include "gibbsflow/graph/schedule/memory_plan.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "gibbsflow/graph/core/structural.h"

namespace gibbsflow {
namespace {

using ValueSet = std::unordered_set<Value, ValueHash>;

// Bit k is set if a region waits for the one k places before it. Forgetting the distant ones keeps planning linear.
using Ancestors = std::bitset<2048>;

// Hands out offsets, reusing the smallest freed block that fits.
class Pool {
 public:
  struct Block {
    size_t offset;
    size_t bytes;
    std::vector<size_t> users = {};  // the regions that must be over before it is used again
  };

  template <class IsOver>
  Block take(size_t bytes, const IsOver& is_over) {
    bytes = (bytes + Tensor::alignment - 1) / Tensor::alignment * Tensor::alignment;
    constexpr int most_tried = 64;
    auto found = free_.lower_bound(bytes);
    for (int tried = 0; found != free_.end() && tried < most_tried; ++found, ++tried) {
      if (std::ranges::all_of(found->second.users, is_over)) return free_.extract(found).mapped();
    }
    return {std::exchange(size_, size_ + bytes), bytes};
  }
  Block take(size_t bytes) {
    return take(bytes, [](size_t) { return true; });
  }
  void give_back(const Block& block) { free_.emplace(block.bytes, block); }
  size_t size() const { return size_; }

 private:
  std::multimap<size_t, Block> free_;
  size_t size_ = 0;
};

ValueSet storages_of(const Values& values) {
  ValueSet storages;
  for (const Value value : values) storages.insert(storage_of(value));
  return storages;
}

// Places what lives only while a tile passes through a region.
class TilePlanner {
 public:
  TilePlanner(MemoryPlan& plan, const ValueSet& shared, int64_t rows) : plan_(plan), shared_(shared), rows_(rows) {}

  size_t plan(const std::vector<Task>& tasks) {
    plan(tasks, {});
    return pool_.size();
  }

 private:
  // Returns the blocks of `kept`, which are still in use.
  std::vector<Pool::Block> plan(const std::vector<Task>& tasks, const ValueSet& kept) {
    ValueMap<const Task*> last_user;
    for (const Task& task : tasks) {
      for (const Use& use : task.uses) last_user[storage_of(use.value)] = &task;
    }
    std::unordered_map<const Task*, std::vector<Pool::Block>> dying;  // by last user
    for (const Task& task : tasks) {
      for (const Value output : task.node->values()) {
        if (task.node->op->view || shared_.contains(output)) continue;
        const Task* last = kept.contains(output) || task.per_thread ? nullptr
                           : last_user.contains(output)             ? last_user[output]
                                                                    : &task;
        dying[last].push_back(place(plan_.places[output], output.type(), task.rule.kind == RowRule::map));
      }
      std::vector<Pool::Block>& freed = dying[&task];
      if (task.folds()) freed.push_back(place(plan_.partials[task.node], task.node->outputs[0], false));
      if (task.is_loop()) {
        const Loop loop = Loop::of(*task.node);
        freed.push_back(place(plan_.iterations[loop.id], {DType::int64, {}}, false));
        for (const Value value : loop.carried) freed.push_back(place(plan_.places[value], value.type(), true));
        for (Pool::Block& block : plan(task.body, storages_of(loop.results()))) freed.push_back(std::move(block));
      }
      for (const Pool::Block& block : freed) pool_.give_back(block);
    }
    return dying[nullptr];
  }

  Pool::Block place(Place& place, const Type& type, bool by_rows) {
    Pool::Block block = pool_.take(by_rows ? rows_ * type.row_size() * size_of(type.dtype) : type.bytes());
    place = {Place::tile_scratch, block.offset, by_rows};
    return block;
  }

  MemoryPlan& plan_;
  const ValueSet& shared_;
  int64_t rows_;
  Pool pool_;
};

class Planner {
 public:
  Planner(MemoryPlan& plan, const Tiler& tiler) : plan_(plan), tiler_(tiler) {}

  // `kept` values outlive the block. `carried` values, and the iteration count of `loop`, are placed with it.
  void plan(const Block& block, const ValueSet& kept, const Loop* loop = nullptr) {
    const int buffer = static_cast<int>(plan_.buffers.size());
    plan_.buffers.push_back({Buffer::arena});
    Pool pool;
    if (loop) {
      plan_.iterations[loop->id] = {buffer, pool.take(sizeof(int64_t)).offset};
      for (const Value value : loop->carried) plan_.places[value] = {buffer, pool.take(value.type().bytes()).offset};
    }

    ValueMap<std::vector<size_t>> users;
    const ValueSet shared = find_shared(block, kept, users);
    std::vector<Ancestors> ancestors(block.regions.size());
    std::vector<std::vector<Pool::Block>> dying(block.regions.size());
    for (size_t i = 0; i < block.regions.size(); ++i) {
      const Region& region = block.regions[i];
      for (const size_t before : region.predecessors)
        ancestors[i] |= Ancestors(ancestors[before]).set(0) << (i - before);
      const auto is_over = [&](size_t user) { return i - user < ancestors[i].size() && ancestors[i][i - user]; };
      for (const Task& task : region.tasks) {
        for (const Value output : task.node->values()) {
          if (task.node->op->view || !shared.contains(output) || plan_.places.contains(output)) continue;
          Pool::Block taken = pool.take(output.type().bytes(), is_over);
          plan_.places[output] = {buffer, taken.offset};
          taken.users = users[output];
          // Reusing a small block saves nothing, and would make its two users wait for each other on a GPU.
          if (!kept.contains(output) && taken.bytes > 4096) dying[taken.users.back()].push_back(taken);
        }
        if (!task.block) continue;
        const Loop inner = Loop::of(*task.node);
        plan(*task.block, storages_of(inner.results()), &inner);
      }
      plan_.tilings[&region] = region.rows == 0 ? Tiling{} : tile(region, shared);
      for (const Pool::Block& freed : dying[i]) pool.give_back(freed);
    }
    plan_.buffers[buffer].bytes = pool.size();
  }

 private:
  // The values that more than one tile sees, and for each value the regions that touch it, in order.
  static ValueSet find_shared(const Block& block, const ValueSet& kept, ValueMap<std::vector<size_t>>& users) {
    ValueSet shared = kept;
    for (size_t i = 0; i < block.regions.size(); ++i) {
      const auto note = [&](Value value, bool split) {
        std::vector<size_t>& regions = users[value];
        if (regions.empty() || regions.back() != i) regions.push_back(i);
        if (!split || regions.size() > 1) shared.insert(value);
      };
      for (const Task& task : block.regions[i].tasks) {
        for (const Use& use : task.uses) note(storage_of(use.value), use.split);
        for (const Value output : task.node->values()) note(output, task.rule.kind == RowRule::map);
      }
      for (const Task& task : block.regions[i].tasks) {
        if (task.per_thread) shared.erase(task.node->output());
      }
    }
    return shared;
  }

  Tiling tile(const Region& region, const ValueSet& shared) {
    const auto scratch_bytes = [&](int64_t rows) { return TilePlanner(plan_, shared, rows).plan(region.tasks); };
    const Tiling tiling = tiler_(region, scratch_bytes);
    plan_.tile_scratch_bytes = std::max(plan_.tile_scratch_bytes, scratch_bytes(tiling.max_rows));
    return tiling;
  }

  MemoryPlan& plan_;
  const Tiler& tiler_;
};

}  // namespace

const Place& MemoryPlan::place_of(Value storage) const {
  const Node& node = *storage.node;
  const bool is_iteration = node.is("loop_value") && node.attribute("index").integer() == iteration_index;
  return is_iteration ? iterations.at(node.innermost_loop()) : places.at(storage);
}

MemoryPlan plan_memory(const Program& program, const Schedule& schedule, const Tiler& tiler) {
  MemoryPlan plan;
  const auto add = [&](Value value, Buffer buffer) {
    plan.places[value] = {static_cast<int>(plan.buffers.size())};
    plan.buffers.push_back(std::move(buffer));
  };
  size_t parameters = 0;
  for (const Node* node : reachable(program.results)) {
    if (node->is("parameter")) add(node->output(), {Buffer::parameter, parameters++});
    if (const Tensor* tensor = constant_of(node->output())) add(node->output(), {Buffer::constant, 0, *tensor});
  }
  for (size_t i = 0; i < program.results.size(); ++i) add(storage_of(program.results[i]), {Buffer::result, i});

  ValueSet read_each_step = storages_of(program.results);
  for (const Region& region : schedule.step.regions) {
    for (const Task& task : region.tasks) {
      for (const Use& use : task.uses) read_each_step.insert(storage_of(use.value));
    }
  }
  Planner planner(plan, tiler);
  planner.plan(schedule.setup, read_each_step);
  planner.plan(schedule.step, storages_of(program.results));
  return plan;
}

}  // namespace gibbsflow
