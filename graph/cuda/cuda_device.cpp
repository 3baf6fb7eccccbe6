#include "gibbsflow/graph/cuda/cuda_device.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/cuda/executable.h"
#include "gibbsflow/graph/schedule/cpu_device.h"

namespace gibbsflow::cuda {
namespace {

std::string module_path() {
  if (const char* given = std::getenv("GIBBSFLOW_CUDA_MODULE")) return given;
  const std::filesystem::path name = "libgibbsflow_cuda.so";
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / name;
  return beside.is_absolute() && std::filesystem::exists(beside, ignored) ? beside : name;
}

Values lower(const Node& node) {
  if (!node.is("loop")) return node.op->cuda.lower ? node.op->cuda.lower(node) : Values{};
  for (const Node* inner : Loop::of(node).nodes()) {
    Values lowered = inner->op->cuda.lower_loop ? inner->op->cuda.lower_loop(node, *inner) : Values{};
    if (!lowered.empty()) return lowered;
  }
  return {};
}

class CudaDevice final : public Device {
 public:
  CudaDevice(std::shared_ptr<Driver> driver, const DeviceOptions& options)
      : driver_(std::move(driver)),
        options_(options),
        host_(make_cpu_device({options.threads, options.optimize})),
        properties_(driver_->properties()),
        room_(driver_->free_bytes()) {}

  Tensor allocate(const Type& type) override {
    return {type, cuda::allocate(driver_, type.bytes(), Driver::Memory::device, "a variable of " + to_string(type))};
  }

  Tensor upload(const Tensor& tensor) override { return copied(tensor, allocate(tensor.type())); }
  Tensor download(const Tensor& tensor) override { return copied(tensor, Tensor::uninitialized(tensor.type())); }

  std::unique_ptr<Executable> compile(Program program) override {
    program = prepare(std::move(program), lower, options_.optimize);
    const size_t scratch_limit = std::min(size_t{4} << 30, room_ / 8 + 1);
    DevicePlan plan =
        plan_for_device(program, properties_, scratch_limit, [this](const Node& node) { return runs_on_device(node); });
    return make_executable(std::move(program), std::move(plan),
                           {driver_, host_, options_.profiler, [this](const Node& read) { return data_for(read); }});
  }

 private:
  Tensor copied(const Tensor& from, Tensor to) const {
    copy_now(*driver_, to.data(), from.data(), from.type().bytes());
    return to;
  }

  // A stage's arrays stay on the device if they take no more than a quarter of it. Image files, larger arrays and the
  // inputs of a single evaluation are read on the host.
  bool runs_on_device(const Node& node) const {
    if (!node.op->cuda.kernel) return false;
    if (!node.op->reads_data) return true;
    return node.inputs[0] &&
           std::ranges::count(node.payload_as<Reading>().feed.slot->source->shape(), Source::varies) == 0 &&
           ResidentData::bytes_for(node) <= room_ / 4;
  }

  std::shared_ptr<ResidentData> data_for(const Node& read) {
    std::erase_if(data_, [](const auto& each) { return each.expired(); });
    for (const auto& each : data_) {
      if (std::shared_ptr<ResidentData> data = each.lock(); data->serves(read)) return data;
    }
    auto data = std::make_shared<ResidentData>(driver_, read);
    data_.push_back(data);
    return data;
  }

  std::shared_ptr<Driver> driver_;
  DeviceOptions options_;
  std::shared_ptr<Device> host_;
  Properties properties_;
  size_t room_;
  std::vector<std::weak_ptr<ResidentData>> data_;
};

}  // namespace

std::shared_ptr<Driver> open_driver() {
  // It is never closed: the CUDA runtime keeps threads of its own.
  void* module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "gibbsflow_open_cuda_driver") : nullptr;
  if (entry == nullptr) {
    throw Error(
        fmt::format("the device \"cuda\" is absent: its module, which is built where the CUDA toolkit is found, cannot "
                    "be opened ({})",
                    dlerror()));
  }
  std::string reason;
  if (Driver* driver = reinterpret_cast<decltype(&gibbsflow_open_cuda_driver)>(entry)(driver_version, &reason))
    return std::shared_ptr<Driver>(driver);
  throw Error(fmt::format("the device \"cuda\" is absent: {}; use the device \"cpu\"", reason));
}

std::shared_ptr<Device> make_device(std::shared_ptr<Driver> driver, const DeviceOptions& options) {
  return std::make_shared<CudaDevice>(std::move(driver), options);
}

}  // namespace gibbsflow::cuda
