#include "host_library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>

#include "grid.h"

#ifdef GIBBSFLOW_HAS_NVRTC
#include "gibbsflow/graph/cuda/module/compiler.h"
#endif

namespace gibbsflow::testing {
namespace {

namespace fs = std::filesystem;

// Results are kept by the hash of the source and of the headers that it is built with, since tests meet the same plans
// again and again.
fs::path cached(const std::string& source, const char* extension) {
  std::ostringstream all;
  all << source;
  for (const char* header : {"/cuda_on_host.h", "/running_thread.h"}) {
    all << std::ifstream(std::string(GIBBSFLOW_EMULATOR_SOURCE) + header).rdbuf();
  }
  fs::create_directories(GIBBSFLOW_EMULATOR_CACHE);
  return fs::path(GIBBSFLOW_EMULATOR_CACHE) / fmt::format("{:016x}.{}", std::hash<std::string>()(all.str()), extension);
}

}  // namespace

HostLibrary::HostLibrary(std::string source) : source_(std::move(source)) {
#ifdef GIBBSFLOW_HAS_NVRTC
  constexpr int h100 = 90;
  if (const fs::path path = cached(source_, "cubin"); !fs::exists(path)) {
    std::ofstream(cached(source_, "cu")) << source_;  // for whoever has to mend or tune it
    const std::string code = cuda::compile_source(source_, h100);
    std::ofstream(path, std::ios::binary) << code;
  }
#endif
}

HostLibrary::~HostLibrary() {
  if (module_) dlclose(module_);
}

// Each kernel gets a caller that takes its argument as bytes.
void HostLibrary::build() {
  const fs::path library = cached(source_, "so");
  if (!fs::exists(library)) {
    std::string text = "#include \"cuda_on_host.h\"\n" + source_ +
                       "template <class T> void call(void (*kernel)(T), const void* bytes) { kernel(*static_cast<const "
                       "T*>(bytes)); }\n";
    for (int i = 0; source_.find(fmt::format(" kernel{}(", i)) != std::string::npos; ++i) {
      text += fmt::format(
          "extern \"C\" void call{0}(const void* bytes) {{ call(gibbsflow::kernels::cuda::kernel{0}, bytes); }}\n", i);
    }
    const std::string source = cached(source_, "cpp"), temporary = fmt::format("{}.{}", library.string(), getpid());
    std::ofstream(source) << text;
    const std::string command = fmt::format(
        "'{}' -std=c++20 -O1 -w -shared -fPIC -fno-gnu-unique -fno-strict-aliasing -ffp-contract=off -I'{}' '{}' -o "
        "'{}'",
        GIBBSFLOW_HOST_COMPILER, GIBBSFLOW_EMULATOR_SOURCE, source, temporary);
    if (std::system(command.c_str()) != 0) throw std::runtime_error("this failed: " + command);
    fs::rename(temporary, library);
  }
  module_ = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module_ == nullptr) throw std::runtime_error(dlerror());
}

void HostLibrary::run(const cuda::Launch& launch) {
  static std::mutex one_at_a_time;  // two drivers may have opened the same file
  const std::lock_guard lock(one_at_a_time);
  if (module_ == nullptr) build();
  const auto call =
      reinterpret_cast<void (*)(const void*)>(dlsym(module_, fmt::format("call{}", launch.kernel).c_str()));
  const std::vector<std::byte> argument = launch.argument();
  run_grid(launch, *static_cast<RunningThread**>(dlsym(module_, "running_thread")), [&] { call(argument.data()); });
}

}  // namespace gibbsflow::testing
