#include "gibbsflow/graph/cuda/dispatch.h"

#include <tbb/flow_graph.h>

#include <atomic>
#include <deque>

namespace gibbsflow::cuda {
namespace {

using Dispatch = std::function<void()>;

// Unset for a loop or a CPU op.
std::optional<Command> command_of(const Operation& operation, const Placement& placement) {
  if (const auto* kernel = std::get_if<KernelLaunch>(&operation.work)) {
    Launch launch{placement.library,
                  kernel->kernel,
                  kernel->blocks,
                  kernel->threads,
                  kernel->cluster,
                  kernel->shared_bytes,
                  {kernel->first_row, kernel->rows, placement.status, placement.claimed}};
    for (const int buffer : kernel->buffers) launch.buffers.push_back(placement.buffers[buffer]);
    return launch;
  }
  if (const auto* call = std::get_if<GemmCall>(&operation.work)) {
    Gemm gemm = call->gemm;
    gemm.a = placement.at(call->a);
    gemm.b = placement.at(call->b);
    gemm.c = placement.at(call->c);
    return gemm;
  }
  if (const auto* copy = std::get_if<Transfer>(&operation.work))
    return Copy{placement.at(copy->to), placement.at(copy->from), copy->bytes};
  return std::nullopt;
}

Dispatch dispatch_of(const Operation& operation, const Placement& placement) {
  if (std::optional<Command> command = command_of(operation, placement)) {
    return [&placement, command = *std::move(command)] { placement.driver->enqueue(command); };
  }
  if (const auto* call = std::get_if<HostCall>(&operation.work))
    return [&placement, call] { placement.run_on_host(*call, placement); };
  // The host stays only so far ahead, so that a long loop can be cancelled.
  constexpr int64_t most_queued = 512;
  const auto& repeat = std::get<Repeat>(operation.work);
  return [&placement, count = repeat.count, body = make_dispatch(repeat.body, placement)] {
    for (int64_t iteration = 1; iteration <= count; ++iteration) {
      body();
      if (iteration % most_queued == 0) placement.check_progress();
    }
  };
}

Dispatch in_order(std::vector<Dispatch> parts) {
  return [parts = std::move(parts)] {
    for (const Dispatch& part : parts) part();
  };
}

// A recording for each stretch between loops.
Dispatch record(const Sequence& sequence, const Placement& placement) {
  std::vector<Dispatch> parts;
  std::vector<Step> steps;
  const auto close = [&] {
    if (steps.empty()) return;
    const std::shared_ptr<Recording> recording = placement.driver->record(std::exchange(steps, {}));
    parts.emplace_back([&placement, recording] { placement.driver->enqueue(*recording); });
  };
  for (size_t i = 0; i < sequence.operations.size(); ++i) {
    const Operation& operation = sequence.operations[i];
    std::optional<Command> command = command_of(operation, placement);
    if (!command) {
      close();
      parts.push_back(dispatch_of(operation, placement));
      continue;
    }
    const size_t first = i - steps.size();
    Step& step = steps.emplace_back(Step{*std::move(command)});
    for (const size_t before : operation.after) {
      if (before >= first) step.after.push_back(before - first);
    }
  }
  close();
  return in_order(std::move(parts));
}

Dispatch measure_each(const Sequence& sequence, const Placement& placement) {
  std::vector<Dispatch> parts;
  for (const Operation& operation : sequence.operations) {
    const Dispatch run = dispatch_of(operation, placement);
    parts.push_back(std::holds_alternative<Repeat>(operation.work) ? run : [&placement, &operation, run] {
      placement.measure(operation, run);
    });
  }
  return in_order(std::move(parts));
}

// Work for the device is done once it is queued, since the queue keeps the order. A copy between the two memories is
// done when the device says so.
class Flow {
 public:
  Flow(const Sequence& sequence, const Placement& placement) {
    std::vector<tbb::flow::sender<Signal>*> ends;
    for (const Operation& operation : sequence.operations) {
      Node& node =
          nodes_.emplace_back(graph_, [this, run = dispatch_of(operation, placement)](Signal) { guarded(run); });
      for (const size_t before : operation.after) tbb::flow::make_edge(*ends[before], node);
      if (operation.after.empty()) starts_.push_back(&node);
      ends.push_back(&node);
      if (!std::holds_alternative<Transfer>(operation.work)) continue;
      Wait& wait = waits_.emplace_back(
          graph_, tbb::flow::unlimited,
          [this, &placement](Signal, Wait::gateway_type& gateway) { resume_after_queue(*placement.driver, gateway); });
      tbb::flow::make_edge(node, wait);
      ends.back() = &tbb::flow::output_port<0>(wait);
    }
  }

  void run() {
    failed_ = false;
    for (Node* start : starts_) start->try_put({});
    graph_.wait_for_all();
    if (failed_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  using Signal = tbb::flow::continue_msg;
  using Node = tbb::flow::continue_node<Signal>;
  using Wait = tbb::flow::async_node<Signal, Signal>;

  bool guarded(const Dispatch& work) {
    try {
      if (!failed_) return work(), true;
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    return false;
  }

  void resume_after_queue(Driver& driver, Wait::gateway_type& gateway) {
    const auto resume = [&gateway] {
      gateway.try_put({});
      gateway.release_wait();
    };
    gateway.reserve_wait();
    if (!guarded([&] { driver.notify(resume); })) resume();
  }

  tbb::flow::graph graph_;
  std::deque<Node> nodes_;
  std::deque<Wait> waits_;
  std::vector<Node*> starts_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

}  // namespace

std::function<void()> make_dispatch(const Sequence& sequence, const Placement& placement) {
  if (placement.measure) return measure_each(sequence, placement);
  if (!sequence.uses_host) return record(sequence, placement);
  return [flow = std::make_shared<Flow>(sequence, placement)] { flow->run(); };
}

}  // namespace gibbsflow::cuda
