#include <algorithm>

#include "gibbsflow/ops/cuda/rules.h"

namespace gibbsflow::ops {
namespace {

constexpr int64_t longest_for_a_thread = 16, longest_strided = 128, longest_for_a_warp = 8192;

// Few, long lines are first cut into parts, so that all of the device has work. The order of the sum then depends on
// the shape alone.
CudaKernel reduction_kernel(const std::string& kind, const Node& node, const AxisSpan& span, const CudaCall& call) {
  const DType dtype = node.outputs[0].dtype;
  const std::string total = dtype == DType::int64 || kind == "max" || kind == "min" ? cuda_type(dtype) : "double";
  auto [outer, length, inner] = span.for_call(node.inputs[0].shape(), call.max_rows);
  const int64_t lines = outer * inner;
  CudaKernel kernel;
  std::string input = "in0";
  const auto add = [&](bool by_warps, int64_t parts, const std::string& output) {
    kernel.passes.push_back({fmt::format("reduce_by_{}<Reduction::{}, {}, {}, {}{}>(work, {}, {}, {});",
                                         by_warps ? "warps" : "threads", kind, total, length, inner,
                                         by_warps ? "" : fmt::format(", {}", parts), span.outer_code(), input, output),
                             lines * (by_warps ? 32 : parts)});
  };
  constexpr int64_t enough_threads = 1 << 16;
  if (length > (inner == 1 ? longest_for_a_warp : longest_strided) && lines < enough_threads) {
    const int64_t parts = std::min({length / longest_for_a_thread, enough_threads / lines + 1, longest_for_a_warp});
    const std::string scratch = fmt::format("reinterpret_cast<{}*>(scratch)", total);
    add(false, parts, scratch);
    kernel.scratch_bytes = lines * parts * sizeof(double);
    input = scratch;
    length = parts;
  }
  add(length > (inner == 1 ? longest_for_a_thread : longest_strided) && (inner == 1 || lines < enough_threads), 1,
      "out0");
  return kernel;
}

}  // namespace

CudaRules cuda_reduction(const std::string& kind, AxisSpan (*span_of)(const Node&)) {
  return {.kernel = [=](const Node& node,
                        const CudaCall& call) { return reduction_kernel(kind, node, span_of(node), call); },
          .headers = {"kernels/cuda/reduce.cuh"}};
}

CudaRules cuda_scan(const char* call_text) {
  const auto kernel = [call_text](const Node& node, const CudaCall& call) {
    const AxisSpan span(node.inputs[0].shape(), axis_of(node), axis_of(node));
    const auto [outer, length, inner] = span.for_call(node.inputs[0].shape(), call.max_rows);
    return CudaKernel{{{fmt::format(fmt::runtime(call_text), length, inner, span.outer_code()),
                        outer * inner * (node.is("argsort") ? length : 1)}}};
  };
  return {.kernel = kernel, .headers = {"kernels/cuda/reduce.cuh"}};
}

}  // namespace gibbsflow::ops
