#include "gibbsflow/graph/schedule/cpu_device.h"

#include <fmt/format.h>
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>

#include "gibbsflow/graph/schedule/cpu_step.h"
#include "gibbsflow/graph/schedule/cpu_tiling.h"

namespace gibbsflow {
namespace {

// In nanoseconds: a fork and join takes about 1,200.
constexpr double least_parallel_region = 12'000;

// With only short stretches between barriers, a second core costs more in traffic between caches than it saves.
bool is_worth_threads(const Block& block) {
  return block.cost >= 200'000 ||
         std::ranges::any_of(block.regions, [](const Region& region) { return region.cost >= 50'000; });
}

Tensor allocate_bytes(size_t bytes) {
  return Tensor::uninitialized({DType::int64, {static_cast<int64_t>(bytes / sizeof(int64_t) + 1)}});
}

struct Threads {
  explicit Threads(int wanted) : count(wanted > 0 ? wanted : tbb::info::default_concurrency()) {
    if (count == 1) return;
    if (count > tbb::info::default_concurrency()) limit.emplace(tbb::global_control::max_allowed_parallelism, count);
    arena.emplace(count);
  }

  int count;
  std::optional<tbb::global_control> limit;
  std::optional<tbb::task_arena> arena;
};

// What all of an executable's blocks share during a run.
struct RunState final : Helpers {
  Worker& worker() { return workers[parallel ? tbb::this_task_arena::current_thread_index() : 0]; }

  // Isolated, or a waiting thread might start another tile in the scratch that holds this one.
  void share(int64_t total, Part part, const void* context) override {
    const int64_t parts = std::min<int64_t>(total, std::ssize(workers));
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(int64_t{0}, parts, [&](int64_t i) {
        const int64_t first = total * i / parts;
        part(context, first, total * (i + 1) / parts - first, worker().kernel_scratch);
      });
    });
  }

  bool parallel = false;
  std::vector<Worker> workers;
  std::vector<std::byte*> buffers;
  const std::atomic<bool>* cancel = nullptr;
};

class CpuRegion {
 public:
  CpuRegion(const Region& region, RunState& state, StepBuilder& builder)
      : state_(state),
        rows_(std::max<int64_t>(region.rows, 1)),
        tiling_(builder.plan.tilings.at(&region)),
        steps_(CpuStep::build(region.tasks, tiling_, builder)),
        parallel_(state.parallel && tiling_.lanes > 1 && region.cost >= least_parallel_region),
        claims_(std::min<size_t>(tiling_.lanes, state.workers.size())) {}

  void run() const {
    if (parallel_) {
      run_in_parallel();
    } else {
      for (int64_t lane = 0; lane < tiling_.lanes; ++lane) run_lane(lane, lane == 0);
    }
    const Tile whole{state_.worker(), state_.buffers.data(), 0, rows_, 0, false, false, nullptr, nullptr};
    for (const CpuStep& step : steps_) step.finish(whole);
  }

  bool occupies_all_threads() const { return parallel_ && tiling_.lanes >= std::ssize(state_.workers); }

 private:
  struct alignas(Tensor::alignment) Claims {
    std::atomic<int64_t> count;
  };

  // Each thread starts with the same lanes at every step, whose memory is then still in its cache, and helps the others
  // when it has done those.
  void run_in_parallel() const {
    const int64_t shares = std::ssize(claims_);
    for (Claims& claims : claims_) claims.count.store(0, std::memory_order_relaxed);
    tbb::parallel_for(int64_t{0}, shares, [&](int64_t) {
      bool is_first = true;
      for (int64_t turn = 0; turn < shares; ++turn) {
        const int64_t share = (state_.worker().index + turn) % shares;
        const int64_t first = tiling_.lanes * share / shares, end = tiling_.lanes * (share + 1) / shares;
        std::atomic<int64_t>& claimed = claims_[share].count;
        for (int64_t lane = first + claimed++; lane < end; lane = first + claimed++) {
          run_lane(lane, std::exchange(is_first, false));
        }
      }
    });
  }

  void run_lane(int64_t lane, bool starts_thread) const {
    Helpers* helpers = state_.parallel && tiling_.lanes < std::ssize(state_.workers) ? &state_ : nullptr;
    const int64_t first_tile = tiling_.tiles * lane / tiling_.lanes;
    const auto first_row = [&](int64_t tile) { return static_cast<int64_t>(__int128_t{rows_} * tile / tiling_.tiles); };
    for (int64_t i = first_tile; i < tiling_.tiles * (lane + 1) / tiling_.lanes; ++i) {
      if (state_.cancel && state_.cancel->load(std::memory_order_relaxed)) throw Cancelled();
      const Tile tile{state_.worker(),
                      state_.buffers.data(),
                      first_row(i),
                      first_row(i + 1) - first_row(i),
                      lane,
                      i == first_tile,
                      i == first_tile && starts_thread,
                      helpers,
                      state_.cancel};
      for (const CpuStep& step : steps_) step.run(tile);
    }
  }

  RunState& state_;
  int64_t rows_;
  Tiling tiling_;
  std::vector<CpuStep> steps_;
  bool parallel_;
  mutable std::vector<Claims> claims_;  // by thread
};

// A flow graph binds to the arena in which it is built, so a block is built and run inside the device's.
class CpuBlock {
 public:
  CpuBlock(const Block& block, RunState& state, StepBuilder& builder) {
    regions_.reserve(block.regions.size());
    for (const Region& region : block.regions) regions_.emplace_back(region, state, builder);
    if (!state.parallel || !is_worth_threads(block)) return;
    flow_.emplace();
    // Two regions that each occupy all threads gain nothing by overlapping, and would disturb each other's caches.
    std::optional<size_t> last_wide;
    for (size_t i = 0; i < regions_.size(); ++i) {
      Node& node = nodes_.emplace_back(*flow_, [this, i](tbb::flow::continue_msg) { run_region(i); });
      std::set<size_t> predecessors(block.regions[i].predecessors.begin(), block.regions[i].predecessors.end());
      if (regions_[i].occupies_all_threads() && last_wide) predecessors.insert(*last_wide);
      if (regions_[i].occupies_all_threads()) last_wide = i;
      for (const size_t before : predecessors) tbb::flow::make_edge(nodes_[before], node);
      if (predecessors.empty()) starts_.push_back(&node);
    }
  }

  void run() {
    if (!flow_) {
      for (const CpuRegion& region : regions_) region.run();
      return;
    }
    failed_ = false;
    for (Node* start : starts_) start->try_put({});
    flow_->wait_for_all();
    if (failed_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  using Node = tbb::flow::continue_node<tbb::flow::continue_msg>;

  // An exception that left a node would cancel the graph, which could then not run again.
  void run_region(size_t index) {
    try {
      if (!failed_) regions_[index].run();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::vector<CpuRegion> regions_;
  std::optional<tbb::flow::graph> flow_;
  std::deque<Node> nodes_;
  std::vector<Node*> starts_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Program program, std::shared_ptr<Threads> threads, std::shared_ptr<Profiler> profiler)
      : program_(std::move(program)),
        threads_(std::move(threads)),
        profiler_(std::move(profiler)),
        schedule_(make_schedule(program_)),
        plan_(plan_memory(program_, schedule_, [this](const Region& region, const auto& scratch_bytes) {
          return tile_for_cpu(region, scratch_bytes, threads_->count);
        })) {
    state_.parallel = threads_->arena && (is_worth_threads(schedule_.setup) || is_worth_threads(schedule_.step));
    state_.workers.resize(state_.parallel ? threads_->count : 1);
    StepBuilder builder{plan_, profiler_.get()};
    builder.build_block = [&](const Block& block) {
      return [built = std::make_shared<CpuBlock>(block, state_, builder)] { built->run(); };
    };
    in_arena([&] {
      setup_ = builder.build_block(schedule_.setup);
      step_ = builder.build_block(schedule_.step);
    });
    allocate(builder);
  }

  const Program& program() const override { return program_; }
  std::string describe() const override { return gibbsflow::describe(schedule_); }

  void run(const Bindings& bindings) override {
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.kind == Buffer::parameter)
        state_.buffers[i] = static_cast<std::byte*>(bindings.parameters[buffer.index]);
      if (buffer.kind == Buffer::result) state_.buffers[i] = static_cast<std::byte*>(bindings.results[buffer.index]);
    }
    state_.cancel = bindings.cancel;
    set_up_ = set_up_ && !bindings.steady_changed;
    in_arena([&] {
      if (!set_up_) setup_();
      set_up_ = true;
      step_();
    });
  }

 private:
  template <class Work>
  void in_arena(const Work& work) {
    state_.parallel ? threads_->arena->execute(work) : work();
  }

  void allocate(const StepBuilder& builder) {
    size_t total = state_.workers.size() * (plan_.tile_scratch_bytes + builder.kernel_scratch_bytes);
    for (const Buffer& buffer : plan_.buffers) total += buffer.bytes;
    require_memory(total, "the graph");
    const auto take = [&](size_t bytes) {
      return static_cast<std::byte*>(memory_.emplace_back(allocate_bytes(bytes)).data());
    };
    for (const Buffer& buffer : plan_.buffers) {
      state_.buffers.push_back(buffer.kind == Buffer::arena ? take(buffer.bytes)
                                                            : static_cast<std::byte*>(buffer.tensor.data()));
    }
    int index = 0;
    for (Worker& worker : state_.workers) {
      // Padded, so that two threads' pointers never share a cache line.
      worker = {index++, take(plan_.tile_scratch_bytes), take(builder.kernel_scratch_bytes),
                std::vector<void*>(builder.most_operands + Tensor::alignment / sizeof(void*))};
    }
  }

  Program program_;
  std::shared_ptr<Threads> threads_;
  std::shared_ptr<Profiler> profiler_;
  Schedule schedule_;
  MemoryPlan plan_;
  std::vector<Tensor> memory_;
  RunState state_;
  std::function<void()> setup_, step_;
  bool set_up_ = false;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : options_(options), threads_(std::make_shared<Threads>(options.threads)) {}

  Tensor allocate(const Type& type) override { return Tensor::uninitialized(type); }
  Tensor upload(const Tensor& tensor) override { return tensor.clone(); }
  Tensor download(const Tensor& tensor) override { return tensor.clone(); }

  std::unique_ptr<Executable> compile(Program program) override {
    const auto lower = [](const Node& node) {
      return node.op->lower_for_cpu ? node.op->lower_for_cpu(node) : Values{};
    };
    return std::make_unique<CpuExecutable>(prepare(std::move(program), lower, options_.optimize), threads_,
                                           options_.profiler);
  }

 private:
  DeviceOptions options_;
  std::shared_ptr<Threads> threads_;
};

}  // namespace

std::shared_ptr<Device> make_cpu_device(const DeviceOptions& options) {
  if (options.threads < 0 || options.threads > max_threads) {
    throw Error(fmt::format("the number of threads must be from 1 to {}, not {}", max_threads, options.threads));
  }
  return std::make_shared<CpuDevice>(options);
}

}  // namespace gibbsflow
