#include "gibbsflow/ops/rearranging.h"

#include "gibbsflow/ops/cuda/rules.h"

namespace gibbsflow::ops {
namespace {

CudaKernel copy_kernel(const Node& node, const CudaCall& call) {
  const RowRule rule = row_rule(node);
  const bool by_rows = rule.kind == RowRule::map && rule.split[0];
  const int64_t row_size = node.outputs[0].row_size();
  CudaKernel kernel;
  if (node.is("unslice"))
    kernel.passes.push_back({fmt::format("clear(work, work.rows * {}, out0);", row_size), call.max_rows * row_size});
  CudaPass& pass = kernel.passes.emplace_back(CudaPass{"", call.max_rows * row_size});
  int input = -1;
  for (const kernels::StridedCopy& copy : copies_of(node)) {
    ++input;
    if (element_count(copy.counts) == 0) continue;
    std::string axes;
    for (size_t i = 0; i < copy.counts.size(); ++i)
      axes += fmt::format("{{{}, {}, {}}}, ", copy.counts[i], copy.from_strides[i], copy.to_strides[i]);
    pass.code += fmt::format(
        "{{\nconstexpr CopyAxis axes[] = {{{}}};\ncopy_strided(work, axes, {}, in{} + {}, out0 + {});\n}}\n", axes,
        by_rows ? "work.rows" : std::to_string(copy.counts[0]), input, copy.from_offset, copy.to_offset);
  }
  return kernel;
}

CudaKernel lookup_kernel(const Node& node, const CudaCall& call) {
  const kernels::Lookup lookup = lookup_of(node);
  const Type& indices = node.inputs[1].type();
  const bool by_outer = node.attribute("axis").integer() > 0, by_picks = !by_outer && indices.rank() > 0;
  const int64_t rows = std::max<int64_t>(1, by_picks ? indices.rows() : node.attribute("whole").integers()[0]);
  const auto scaled = [&](bool with_rows, int64_t all) {
    return with_rows ? fmt::format("work.rows * {}", all / rows) : std::to_string(all);
  };
  const std::string outer = scaled(by_outer, lookup.view.outer);
  const std::string object =
      fmt::format("Lookup<{}, {}, {}, {}>{{{}, {}}}", lookup.view.length, lookup.view.inner, lookup.along,
                  by_picks || lookup.along ? indices.row_size() : 0, outer, scaled(by_picks, lookup.picks));
  const int64_t elements =
      row_rule(node).kind == RowRule::map ? call.max_rows * node.outputs[0].row_size() : node.outputs[0].size();
  if (node.is("gather")) return {{{object + ".gather(work, in0, in1, out0);", elements}}};
  return {{{fmt::format("clear(work, {} * {}, out0);", outer, lookup.view.length * lookup.view.inner), elements},
           {object + ".scatter(work, in0, in1, out0);", elements / lookup.view.length}}};
}

}  // namespace

CudaRules cuda_copies() { return {.kernel = copy_kernel, .headers = {"kernels/cuda/rearrange.cuh"}}; }

CudaRules cuda_lookup() {
  return {
      .kernel = lookup_kernel,
      .explain = [](const Node& node, double index,
                    int64_t) { return describe_bad_index(kernels::scalar::convert<int64_t>(index), lookup_of(node)); },
      .headers = {"kernels/cuda/rearrange.cuh"}};
}

}  // namespace gibbsflow::ops
