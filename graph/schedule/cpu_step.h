// A task made ready for the CPU: its kernel, and where each operand lies.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "gibbsflow/graph/schedule/memory_plan.h"
#include "gibbsflow/graph/schedule/profiler.h"

namespace gibbsflow {

// What one thread brings to a run.
struct Worker {
  int index = 0;
  std::byte* tile_scratch = nullptr;
  std::byte* kernel_scratch = nullptr;
  std::vector<void*> pointers;  // for the operands of a call
};

// Some rows on their way through a region.
struct Tile {
  Worker& worker;
  std::byte* const* buffers;
  int64_t first_row;
  int64_t rows;
  int64_t lane;
  bool starts_lane;
  bool starts_thread;  // its thread has run no tile of this region yet
  Helpers* helpers;
  const std::atomic<bool>* cancel;
};

// What steps need while they are built, and what they ask for.
struct StepBuilder {
  const MemoryPlan& plan;
  Profiler* profiler;
  std::function<std::function<void()>(const Block&)> build_block;
  size_t kernel_scratch_bytes = 0;
  size_t most_operands = 0;
};

class CpuStep {
 public:
  // Leaves out the tasks that only rename memory.
  static std::vector<CpuStep> build(const std::vector<Task>& tasks, const Tiling& tiling, StepBuilder& builder);

  void run(const Tile& tile) const;
  // Joins the lanes' partial results, in order, once all tiles have run.
  void finish(const Tile& tile) const;

 private:
  struct Operand {
    static constexpr int absent = -2;

    int buffer = absent;
    size_t offset = 0;
    size_t row_stride = 0;

    void* in(const Tile& tile) const;
  };

  struct Copy {
    Operand from, to;
    size_t bytes;  // a row; or in all, if the loop is not split by rows
  };

  struct Repeat {
    int64_t count = 0;
    Operand iteration;
    std::vector<Copy> enter, carry, leave;
    std::vector<CpuStep> body;
    std::function<void()> block;
  };

  static Operand locate(const Place& place, const Type& type, bool split);
  static Operand locate(const MemoryPlan& plan, Value value, bool split);
  void prepare_kernel(const Task& task, const Tiling& tiling, StepBuilder& builder);
  void prepare_loop(const Task& task, const Tiling& tiling, StepBuilder& builder);
  void run_kernel(const Tile& tile) const;
  void run_loop(const Tile& tile) const;
  void accumulate(const Tile& tile) const;

  const Node* node_ = nullptr;
  RowRule::Kind kind_ = RowRule::whole;
  int64_t whole_rows_ = 0;
  bool per_thread_ = false;
  bool worth_sharing_ = false;
  Kernel kernel_;
  std::vector<Operand> operands_;  // inputs, then outputs
  Tensor partials_;                // [lanes, size], in float64 or int64
  Operand folded_;
  std::shared_ptr<Repeat> repeat_;
  Profiler* profiler_ = nullptr;
  size_t profile_entry_ = 0;
};

}  // namespace gibbsflow
