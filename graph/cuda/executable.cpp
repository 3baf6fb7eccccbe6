#include "gibbsflow/graph/cuda/executable.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <map>
#include <thread>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/cuda/dispatch.h"

namespace gibbsflow::cuda {
namespace {

using namespace std::chrono_literals;
using kernels::cuda::Status;

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(Program program, DevicePlan plan, const Resources& resources)
      : program_(std::move(program)), plan_(std::move(plan)), driver_(resources.driver), profiler_(resources.profiler) {
    if (!plan_.source.empty()) library_ = driver_->compile(plan_.source);
    compile_host_calls(plan_.setup, *resources.host);
    compile_host_calls(plan_.step, *resources.host);
    allocate_buffers(resources);
    const std::vector<const Node*> parameters = program_.parameters();
    for (const HostValue& counter : plan_.counters) {
      if (parameters[counter.index]->outputs[0].rank() == 1) cases_ = counter;
    }
  }

  ~CudaExecutable() override { memory_.reset(); }  // which waits for the device, before the recordings go

  const Program& program() const override { return program_; }
  std::string describe() const override { return cuda::describe(plan_); }

  // Results that stay on the device until they are fetched would be overwritten by a run that started early.
  bool runs_ahead() const override {
    const auto is_staged = [&](const HostValue& result) {
      return plan_.buffers[result.address.buffer].kind == DeviceBuffer::staging;
    };
    return !plan_.step.uses_host && !profiler_ && std::ranges::all_of(plan_.results, is_staged);
  }

  void run(const Bindings& bindings) override {
    cancel_ = bindings.cancel;
    try {
      if (!bindings.started && lanes_[lane_].end) recover();
      if (!lanes_[lane_].end) start(bindings, lane_);
      if (bindings.next && can_read(*bindings.next)) start(*bindings.next, 1 - lane_);
      wait_for(*std::exchange(lanes_[lane_].end, nullptr), lanes_[lane_]);
    } catch (...) {
      recover();
      throw;
    }
    for (const HostValue& result : plan_.results) {
      const void* from = lanes_[lane_].buffers[result.address.buffer] + result.address.offset;
      const bool staged = plan_.buffers[result.address.buffer].kind == DeviceBuffer::staging;
      staged ? void(std::memcpy(bindings.results[result.index], from, result.bytes))
             : copy_now(*driver_, bindings.results[result.index], from, result.bytes);
    }
    lane_ = 1 - lane_;
  }

 private:
  // Two runs may be in flight, each with staging of its own.
  struct Lane {
    std::vector<std::byte*> buffers;
    Status* status = nullptr;
    int32_t* claimed = nullptr;
    std::unique_ptr<Event> end;
  };

  struct Instance {
    Placement placement;
    std::function<void()> step;
  };

  void compile_host_calls(const Sequence& sequence, Device& host) {
    for (const Operation& operation : sequence.operations) {
      if (const auto* repeat = std::get_if<Repeat>(&operation.work)) compile_host_calls(repeat->body, host);
      const auto* call = std::get_if<HostCall>(&operation.work);
      if (call == nullptr) continue;
      Values inputs = call->node->inputs;
      int given = 0;
      for (Value& input : inputs)
        input = input ? parameter(*program_.graph, std::to_string(given++), input.type()) : input;
      host_calls_[call] = host.compile({program_.graph, program_.graph->reapply(*call->node, inputs)});
    }
  }

  void run_on_host(const HostCall& call, const Placement& placement) {
    if (placement.status->site != 0) throw fault(*placement.status);
    Executable& executable = *host_calls_.at(&call);
    std::vector<void*> inputs, outputs;
    for (const Node* node : executable.program().parameters())
      inputs.push_back(placement.at(call.inputs[std::stoul(parameter_name(*node))]));
    outputs.reserve(call.outputs.size());
    for (const Address& output : call.outputs) outputs.push_back(placement.at(output));
    try {
      executable.run({inputs, outputs, true, cancel_});
    } catch (DomainError& error) {
      error.node = call.node;
      throw;
    }
  }

  // One block of each memory.
  void allocate_buffers(const Resources& resources) {
    constexpr size_t alignment = 256;
    size_t device_bytes = alignment, lane_bytes = alignment;
    std::vector<size_t> offsets;
    for (const DeviceBuffer& buffer : plan_.buffers) {
      size_t& total = buffer.kind == DeviceBuffer::staging ? lane_bytes : device_bytes;
      offsets.push_back(std::exchange(total, total + (buffer.bytes + alignment - 1) / alignment * alignment));
    }
    const size_t stagings = runs_ahead() ? lanes_.size() : 1;
    memory_ = allocate(driver_, device_bytes, Driver::Memory::device, "the plan");
    staging_ = allocate(driver_, stagings * lane_bytes, Driver::Memory::host, "the plan");
    for (size_t i = 0; i < lanes_.size(); ++i) {
      std::byte* staging = static_cast<std::byte*>(staging_.get()) + i % stagings * lane_bytes;
      lanes_[i].status = reinterpret_cast<Status*>(staging);
      lanes_[i].claimed = static_cast<int32_t*>(memory_.get()) + i;
      for (size_t j = 0; j < offsets.size(); ++j) {
        lanes_[i].buffers.push_back(
            (plan_.buffers[j].kind == DeviceBuffer::staging ? staging : static_cast<std::byte*>(memory_.get())) +
            offsets[j]);
      }
    }
    for (size_t j = 0; j < offsets.size(); ++j) {
      const DeviceBuffer& buffer = plan_.buffers[j];
      if (buffer.tensor) driver_->enqueue(Copy{lanes_[0].buffers[j], buffer.tensor.data(), buffer.bytes});
      if (buffer.kind != DeviceBuffer::data) continue;
      lanes_[0].buffers[j] = lanes_[1].buffers[j] =
          static_cast<std::byte*>(data_.emplace_back(resources.data_for(*buffer.node))->pointer());
    }
    recover();
  }

  // Drops whatever is in flight, and clears its faults.
  void recover() {
    driver_->wait();
    constexpr std::array<int32_t, 2> unclaimed{};
    copy_now(*driver_, lanes_[0].claimed, unclaimed.data(), sizeof(unclaimed));
    for (Lane& lane : lanes_) {
      *lane.status = {};
      lane.end.reset();
    }
  }

  void require_data(const Bindings& bindings) {
    for (const auto& data : data_)
      data->require({static_cast<const int64_t*>(bindings.parameters[cases_.index]), cases_.bytes / sizeof(int64_t)});
  }

  // A fault in the next run's data must wait for its turn.
  bool can_read(const Bindings& bindings) {
    try {
      require_data(bindings);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // A recording holds addresses, so there is one for each way that the variables' buffers rotate.
  Instance& instance_for(const Bindings& bindings, size_t lane_index) {
    constexpr size_t most_instances = 32;
    const Lane& lane = lanes_[lane_index];
    key_.assign(lane.buffers.begin(), lane.buffers.end());
    for (size_t i = 0; i < key_.size(); ++i) {
      if (plan_.buffers[i].kind == DeviceBuffer::variable) key_[i] = bindings.parameters[plan_.buffers[i].index];
      if (plan_.buffers[i].kind == DeviceBuffer::update) key_[i] = bindings.results[plan_.buffers[i].index];
    }
    key_.push_back(lane.claimed);
    if (const auto found = instances_.find(key_); found != instances_.end() && found->second.step) return found->second;
    if (instances_.size() == most_instances) {
      driver_->wait();
      instances_.clear();
    }
    Instance& instance = instances_[key_];
    instance.placement = {driver_.get(),
                          library_.get(),
                          key_,
                          lane.status,
                          lane.claimed,
                          [this](const HostCall& call, const Placement& placement) { run_on_host(call, placement); },
                          [this, &lane] { wait_for(*driver_->mark(), lane); }};
    if (profiler_)
      instance.placement.measure = [this](const Operation& operation, const std::function<void()>& work) {
        measure(operation, work);
      };
    instance.step = make_dispatch(plan_.step, instance.placement);
    return instance;
  }

  void measure(const Operation& operation, const std::function<void()>& work) {
    std::string label = operation.label;
    std::ranges::replace(label, '\n', ' ');
    const auto begin = Profiler::Clock::now();
    work();
    driver_->wait();
    profiler_->record(profiler_->add(label, std::holds_alternative<HostCall>(operation.work) ? "CPU" : "GPU"), 0, begin,
                      Profiler::Clock::now());
  }

  void start(const Bindings& bindings, size_t lane_index) {
    Lane& lane = lanes_[lane_index];
    require_data(bindings);
    for (const HostValue& counter : plan_.counters) {
      std::memcpy(lane.buffers[counter.address.buffer] + counter.address.offset, bindings.parameters[counter.index],
                  counter.bytes);
    }
    const Instance& instance = instance_for(bindings, lane_index);
    const std::jthread watcher = plan_.step.uses_host && cancel_ ? watch_for_cancellation() : std::jthread();
    set_up_ = set_up_ && !bindings.steady_changed;
    if (!set_up_ && !plan_.setup.operations.empty()) {
      const std::function<void()> setup = make_dispatch(plan_.setup, instance.placement);
      setup();
      instance.placement.check_progress();
    }
    set_up_ = true;
    instance.step();
    lane.end = driver_->mark();
  }

  bool pass_on_cancellation() {
    if (cancel_ == nullptr || !*cancel_) return false;
    for (Lane& lane : lanes_) std::atomic_ref(lane.status->cancel) = 1;
    return true;
  }

  // While a flow graph waits for the device, no other thread is there to pass it on.
  std::jthread watch_for_cancellation() {
    return std::jthread([this](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      while (!stop.stop_requested() && !pass_on_cancellation()) {
        std::condition_variable_any().wait_for(lock, stop, 10ms, [] { return false; });
      }
    });
  }

  // Spins at first, since most steps take microseconds.
  void wait_for(Event& event, const Lane& lane) {
    for (const auto begin = std::chrono::steady_clock::now(); !event.reached();) {
      pass_on_cancellation();
      if (const auto waited = std::chrono::steady_clock::now() - begin; waited > 20ms)
        std::this_thread::sleep_for(100us);
    }
    if (cancel_ && *cancel_) throw Cancelled();
    if (lane.status->site != 0) throw fault(*lane.status);
  }

  DomainError fault(const Status& status) const {
    const FaultSite& site = plan_.sites.at(status.site - 1);
    DomainError error(site.explain(status.value, status.place), status.row, site.origin);
    error.node = site.node;
    return error;
  }

  Program program_;
  DevicePlan plan_;
  std::shared_ptr<Driver> driver_;
  std::shared_ptr<Profiler> profiler_;
  std::shared_ptr<Library> library_;
  std::map<const HostCall*, std::unique_ptr<Executable>> host_calls_;
  std::shared_ptr<void> memory_, staging_;
  std::vector<std::shared_ptr<ResidentData>> data_;
  HostValue cases_{};
  std::array<Lane, 2> lanes_;
  size_t lane_ = 0;
  std::vector<void*> key_;
  std::map<std::vector<void*>, Instance> instances_;
  const std::atomic<bool>* cancel_ = nullptr;
  bool set_up_ = false;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Program program, DevicePlan plan, const Resources& resources) {
  return std::make_unique<CudaExecutable>(std::move(program), std::move(plan), resources);
}

}  // namespace gibbsflow::cuda
