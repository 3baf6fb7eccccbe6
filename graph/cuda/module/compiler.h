// Compiles generated source with NVRTC, which needs no GPU.
#pragma once

#include <nvrtc.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>

namespace gibbsflow::cuda {

inline void check(nvrtcResult result, const char* call) {
  if (result != NVRTC_SUCCESS) throw std::runtime_error(std::string(call) + " failed: " + nvrtcGetErrorString(result));
}

// Machine code for a compute capability, such as 90. Products ask for their own fused multiply-adds; the compiler adds
// none, so that element-wise results round as they do on the CPU.
inline std::string compile_source(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "plan.cu", 0, nullptr, nullptr), "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture);
  const std::array options{target.c_str(), "--std=c++20", "--device-as-default-execution-space", "--fmad=false",
                           "--disable-warnings"};
  const nvrtcResult result = nvrtcCompileProgram(program, options.size(), options.data());
  size_t size = 0;
  if (result != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size), "nvrtcGetProgramLogSize");
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()), "nvrtcGetProgramLog");
    throw std::runtime_error(std::string("NVRTC could not compile the plan's kernels: ") + nvrtcGetErrorString(result) +
                             "\n" + log);
  }
  check(nvrtcGetCUBINSize(program, &size), "nvrtcGetCUBINSize");
  std::string code(size, '\0');
  check(nvrtcGetCUBIN(program, code.data()), "nvrtcGetCUBIN");
  return code;
}

}  // namespace gibbsflow::cuda
