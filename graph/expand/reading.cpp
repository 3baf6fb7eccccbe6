#include "gibbsflow/graph/expand/reading.h"

#include <numeric>

namespace gibbsflow {
namespace {

Kernel read_kernel(const Node& node, int64_t max_rows) {
  const Type& type = node.outputs[0];
  const auto run = [slot = node.payload_as<Reading>().feed.slot, dtype = type.dtype,
                    case_size = type.row_size()](const KernelCall& call) {
    const int64_t* cases = call.input<int64_t>(0);
    if (cases == nullptr) {
      auto* in_order = reinterpret_cast<int64_t*>(call.scratch);
      std::iota(in_order, in_order + call.rows, call.first_row);
      cases = in_order;
    }
    slot->source->read({cases, static_cast<size_t>(call.rows)}, case_size, dtype, call.outputs[0]);
  };
  return {run, node.inputs[0] ? 0 : max_rows * sizeof(int64_t)};
}

}  // namespace

Value read(Graph& graph, const Feed& feed, Type type, Value cases) {
  static const Op op{
      .name = "read",
      .inputs = {{"cases", Port::any, Port::optional}},
      .shape = [](const Node& node) { return std::vector{node.payload_as<Reading>().type}; },
      .rows = all_by_rows,
      .cpu = read_kernel,
      .cost = [](const Node& node) { return 0.3 * static_cast<double>(node.outputs[0].size()); },
      .cuda = {.kernel =
                   [](const Node& node, const CudaCall& call) {
                     const int64_t size = node.outputs[0].row_size();
                     return CudaKernel{
                         {{"read_cases<" + std::to_string(size) + ">(work, data, in0, out0);", call.max_rows * size}}};
                   },
               .headers = {"kernels/cuda/rearrange.cuh"}},
      .reads_data = true,
  };
  return graph.apply(op, {cases}, {}, std::make_shared<Reading>(Reading{feed, std::move(type)}))[0];
}

}  // namespace gibbsflow
