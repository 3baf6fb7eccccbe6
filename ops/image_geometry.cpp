// Ops that change the size of images. Each is a linear map along the rows and along the columns, so its gradient is
// the same kernel with those maps transposed.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <utility>

#include "gibbsflow/kernels/cpu/resample.h"
#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"
#include "gibbsflow/ops/images.h"

namespace gibbsflow::ops {
namespace {

using kernels::cpu::AxisMap;
using kernels::cpu::Resampling;
using MakeAxisMap = AxisMap (*)(int64_t from, int64_t to);

Extent output_extent(const Node& node, Extent input) {
  const Json& longest = node.attribute("longest");
  if (longest.is_null() == node.attribute("size").is_null()) {
    throw Error("exactly one of the attributes \"size\" and \"longest\" must be given");
  }
  if (longest.is_null()) return extent_attribute(node, "size");
  const int64_t length = longest.integer("longest");
  if (length < 1 || length > max_elements) {
    throw Error(fmt::format("longest must be from 1 to {}, not {}", max_elements, length));
  }
  const auto scaled = [&](int64_t side) {
    return std::max<int64_t>(1, std::llround(static_cast<double>(side) * length / std::max(input.rows, input.columns)));
  };
  return {scaled(input.rows), scaled(input.columns)};
}

Resampling resampling_of(const Node& node, MakeAxisMap make, bool transposed) {
  const Extent from = extent_of(node.inputs[0].shape()), to = extent_of(node.outputs[0].shape);
  const auto along = [&](int64_t a, int64_t b) { return transposed ? make(b, a).transposed() : make(a, b); };
  return {along(from.rows, to.rows), along(from.columns, to.columns)};
}

CudaKernel prepare_for_cuda(const Node& node, const Resampling& resampling, int64_t images) {
  const Type& type = node.outputs[0];
  CudaKernel kernel{{{fmt::format("resample<{}, {}, {}, {}, {}, {}>(work, {{constant0, constant1, constant2}}, "
                                  "{{constant3, constant4, constant5}}, in0, out0);",
                                  cuda_type(type.dtype), type.shape[1], resampling.rows.from(),
                                  resampling.columns.from(), type.shape[2], type.shape[3]),
                      images * type.row_size()}}};
  for (const AxisMap* map : {&resampling.rows, &resampling.columns}) {
    std::vector<int64_t> starts{0}, sources;
    std::vector<double> weights;
    for (int64_t position = 0; position < map->to(); ++position) {
      for (const AxisMap::Term& term : map->terms(position)) {
        sources.push_back(term.source);
        weights.push_back(term.weight);
      }
      starts.push_back(std::ssize(sources));
    }
    kernel.constants.insert(kernel.constants.end(),
                            {Tensor::from({std::ssize(starts)}, starts), Tensor::from({std::ssize(sources)}, sources),
                             Tensor::from({std::ssize(weights)}, weights)});
  }
  return kernel;
}

Kernel prepare(const Node& node, MakeAxisMap make, bool transposed) {
  const Extent from = extent_of(node.inputs[0].shape()), to = extent_of(node.outputs[0].shape);
  const auto resampling = std::make_shared<const Resampling>(resampling_of(node, make, transposed));
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) {
    const auto run = [=, maps = node.outputs[0].shape[1]](const KernelCall& call) {
      call.share(call.rows * maps, [&](int64_t first, int64_t count, std::byte* scratch) {
        resample(*resampling, count, call.input<T>(0) + first * from.area(), call.output<T>() + first * to.area(),
                 scratch);
      });
    };
    return Kernel{run, resampling->scratch_bytes()};
  });
}

// Completes and adds an op whose gradient is the op named `transpose`.
void add_linear(Registry& registry, Op op, const std::string& transpose, MakeAxisMap make, bool transposed) {
  op.inputs = {{"x"}};
  op.shape = [](const Node& node) {
    const Shape& x = image_shape(node);
    return std::vector<Type>{{node.inputs[0].dtype(), with_extent(x, output_extent(node, extent_of(x)))}};
  };
  op.gradient = [transpose](const Backward& backward) {
    return Values{call(transpose, {backward.gradient()}, {{"size", to_json(extent_of(backward.input(0).shape()))}})};
  };
  op.rows = all_by_rows;
  op.cpu = [=](const Node& node, int64_t) { return prepare(node, make, transposed); };
  op.cuda = {.kernel =
                 [=](const Node& node, const CudaCall& call) {
                   return prepare_for_cuda(node, resampling_of(node, make, transposed), call.max_rows);
                 },
             .headers = {"kernels/cuda/resample.cuh"}};
  op.cost = [](const Node& node) { return 0.5 * node.inputs[0].type().size() + 2.0 * node.outputs[0].size(); };
  registry.add(std::move(op));
}

void add_with_gradient(Registry& registry, const Op& op, MakeAxisMap make) {
  const std::string gradient = op.name + "_gradient";
  add_linear(registry, op, gradient, make, false);
  add_linear(registry, {.name = gradient, .attributes = {{.name = "size", .required = true}}}, op.name, make, true);
}

}  // namespace

void add_image_geometry(Registry& registry) {
  const std::string size_doc = "The new size: a number, or [rows, columns].";
  add_with_gradient(
      registry,
      {.name = "resize",
       .family = "Vision",
       .doc = "Bilinear interpolation between pixel centres. When shrinking, the triangle filter widens by the same "
              "factor, so nothing aliases (as in Pillow's BILINEAR).",
       .attributes = {{"size", {}, size_doc},
                      {"longest", {}, "Instead of size: the new longer side. The other keeps the aspect, rounded."}}},
      AxisMap::bilinear);
  add_with_gradient(registry,
                    {.name = "crop_or_pad",
                     .family = "Vision",
                     .doc = "Keeps the middle of each axis that is too long, and pads each that is too short with "
                            "zeros. An odd row or column is cut or added at the bottom or right.",
                     .attributes = {{.name = "size", .doc = size_doc, .required = true}}},
                    AxisMap::centred);
}

}  // namespace gibbsflow::ops
