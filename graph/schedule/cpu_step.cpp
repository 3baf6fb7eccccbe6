#include "gibbsflow/graph/schedule/cpu_step.h"

#include <algorithm>
#include <cstring>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/schedule/device.h"

namespace gibbsflow {
namespace {

constexpr double least_shared_call = 30'000;  // nanoseconds

template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

template <class Total, class Part>
void fold_into(Total* total, const Part* part, int64_t count, RowRule::Kind kind) {
  using kernels::scalar::wrapping;
  if (kind == RowRule::sum) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) total[i] = static_cast<Total>(wrapping(total[i]) + wrapping(part[i]));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const bool better = kind == RowRule::max ? part[i] > total[i] : part[i] < total[i];
    if (better || kernels::scalar::is_nan(part[i])) total[i] = part[i];
  }
}

}  // namespace

inline void* CpuStep::Operand::in(const Tile& tile) const {
  if (buffer == absent) return nullptr;
  std::byte* start = buffer == Place::tile_scratch ? tile.worker.tile_scratch : tile.buffers[buffer];
  return start + offset + row_stride * tile.first_row;
}

CpuStep::Operand CpuStep::locate(const Place& place, const Type& type, bool split) {
  return {place.buffer, place.offset, split && !place.tile_rows_only ? type.row_size() * size_of(type.dtype) : 0};
}

CpuStep::Operand CpuStep::locate(const MemoryPlan& plan, Value value, bool split) {
  return value ? locate(plan.place_of(storage_of(value)), value.type(), split) : Operand{};
}

std::vector<CpuStep> CpuStep::build(const std::vector<Task>& tasks, const Tiling& tiling, StepBuilder& builder) {
  std::vector<CpuStep> steps;
  for (const Task& task : tasks) {
    if (!task.is_loop() && (!task.node->op->cpu || task.node->has_no_elements())) continue;
    CpuStep& step = steps.emplace_back();
    step.node_ = task.node;
    step.kind_ = task.rule.kind;
    step.whole_rows_ = task.rows;
    step.per_thread_ = task.per_thread;
    task.is_loop() ? step.prepare_loop(task, tiling, builder) : step.prepare_kernel(task, tiling, builder);
  }
  return steps;
}

void CpuStep::prepare_kernel(const Task& task, const Tiling& tiling, StepBuilder& builder) {
  const Node& node = *task.node;
  const bool whole = kind_ == RowRule::whole;
  kernel_ = node.op->cpu(node, whole ? task.rows : tiling.max_rows);
  worth_sharing_ = task.cost / static_cast<double>(whole ? 1 : tiling.tiles) > least_shared_call;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    operands_.push_back(
        locate(builder.plan, node.inputs[i], !whole && i < task.rule.split.size() && task.rule.split[i]));
  }
  for (const Value output : node.values()) operands_.push_back(locate(builder.plan, output, kind_ == RowRule::map));
  if (task.folds()) {
    const Type& type = node.outputs[0];
    folded_ = std::exchange(operands_.back(), locate(builder.plan.partials.at(&node), type, false));
    partials_ =
        Tensor::uninitialized({type.dtype == DType::int64 ? type.dtype : DType::float64, {tiling.lanes, type.size()}});
  }
  builder.kernel_scratch_bytes = std::max(builder.kernel_scratch_bytes, kernel_.scratch_bytes);
  builder.most_operands = std::max(builder.most_operands, operands_.size());
  profiler_ = builder.profiler;
  if (profiler_) profile_entry_ = profiler_->add(node.origin->label, describe_work(node));
}

void CpuStep::prepare_loop(const Task& task, const Tiling& tiling, StepBuilder& builder) {
  const Loop loop = Loop::of(*task.node);
  const bool split = kind_ == RowRule::map;
  const auto copies = [&](const Values& from, const Values& to) {
    std::vector<Copy> list;
    list.reserve(from.size());
    for (size_t i = 0; i < from.size(); ++i) {
      list.push_back({locate(builder.plan, from[i], split), locate(builder.plan, to[i], split),
                      from[i].type().bytes() / (split ? task.rows : 1)});
    }
    return list;
  };
  repeat_ = std::make_shared<Repeat>(Repeat{
      loop.count, locate(builder.plan.iterations.at(loop.id), {DType::int64, {}}, false),
      copies(loop.initial, loop.carried), copies(loop.next, loop.carried), copies(loop.results(), task.node->values()),
      build(task.body, tiling, builder), task.block ? builder.build_block(*task.block) : nullptr});
}

void CpuStep::run(const Tile& tile) const {
  if (repeat_) return run_loop(tile);
  if (per_thread_ && !tile.starts_thread) return;
  if (profiler_ == nullptr) return run_kernel(tile);
  const auto start = Profiler::Clock::now();
  run_kernel(tile);
  profiler_->record(profile_entry_, tile.worker.index, start, Profiler::Clock::now());
}

void CpuStep::run_kernel(const Tile& tile) const {
  void** pointers = tile.worker.pointers.data();
  for (size_t i = 0; i < operands_.size(); ++i) pointers[i] = operands_[i].in(tile);
  const bool whole = kind_ == RowRule::whole;
  try {
    kernel_.run({pointers, pointers + node_->inputs.size(), whole ? 0 : tile.first_row, whole ? whole_rows_ : tile.rows,
                 tile.worker.kernel_scratch, worth_sharing_ ? tile.helpers : nullptr});
  } catch (DomainError& error) {
    error.node = node_;
    if (!error.origin) error.origin = node_->origin;
    throw;
  }
  if (partials_) accumulate(tile);
}

void CpuStep::run_loop(const Tile& tile) const {
  const int64_t rows = kind_ == RowRule::map ? tile.rows : 1;
  const auto copy = [&](const std::vector<Copy>& copies) {
    for (const Copy& each : copies) std::memcpy(each.to.in(tile), each.from.in(tile), each.bytes * rows);
  };
  for (int64_t iteration = 0; iteration < repeat_->count; ++iteration) {
    if (tile.cancel && tile.cancel->load(std::memory_order_relaxed)) throw Cancelled();
    copy(iteration == 0 ? repeat_->enter : repeat_->carry);
    *static_cast<int64_t*>(repeat_->iteration.in(tile)) = iteration;
    if (repeat_->block) repeat_->block();
    for (const CpuStep& step : repeat_->body) step.run(tile);
  }
  copy(repeat_->leave);
}

void CpuStep::accumulate(const Tile& tile) const {
  const int64_t size = partials_.shape()[1];
  dispatch(node_->outputs[0].dtype, [&]<class T>(T) {
    const auto* part = static_cast<const T*>(operands_.back().in(tile));
    Wide<T>* total = static_cast<Wide<T>*>(partials_.data()) + tile.lane * size;
    tile.starts_lane ? void(std::copy_n(part, size, total)) : fold_into(total, part, size, kind_);
  });
}

void CpuStep::finish(const Tile& tile) const {
  if (!partials_) return;
  const int64_t size = partials_.shape()[1];
  dispatch(node_->outputs[0].dtype, [&]<class T>(T) {
    auto* total = static_cast<Wide<T>*>(partials_.data());
    for (int64_t lane = 1; lane < partials_.shape()[0]; ++lane) fold_into(total, total + lane * size, size, kind_);
    convert(total, partials_.dtype(), folded_.in(tile), dtype_of<T>, size);
  });
}

}  // namespace gibbsflow
