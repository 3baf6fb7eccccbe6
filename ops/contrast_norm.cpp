// Local contrast normalisation across maps (Jarrett et al., 2009), with the window renormalised at the borders.
#include "gibbsflow/kernels/cpu/contrast_norm.h"

#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "gibbsflow/ops/algebra.h"
#include "gibbsflow/ops/families.h"
#include "gibbsflow/ops/images.h"

namespace gibbsflow::ops {
namespace {

struct Settings {
  int64_t window;
  double sigma;
  std::optional<double> floor;

  explicit Settings(const Node& node) : window(node.attribute("window").integer("window")), sigma(window / 4.0) {
    if (window < 1 || window % 2 == 0) {
      throw Error(fmt::format("window must be positive and odd, so that it has a centre, not {}", window));
    }
    if (const Json& given = node.attribute("sigma"); !given.is_null()) sigma = given.number("sigma");
    if (!(sigma > 0)) throw Error(fmt::format("sigma must be positive, not {}", sigma));
    if (const Json& given = node.attribute("floor"); !given.is_null()) floor = given.number("floor");
    if (floor && !(*floor >= 0)) throw Error(fmt::format("floor must be zero or more, not {}", *floor));
  }
};

std::vector<Type> same_images(const Node& node) {
  [[maybe_unused]] const Settings checked(node);
  return {{node.inputs[0].dtype(), image_shape(node)}};
}

// Of the op, or with a second input, of its gradient.
template <class T>
Kernel prepare(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  const Settings settings(node);
  const kernels::cpu::ContrastNorm<T> norm(shape[1], extent_of(shape), settings.window, settings.sigma, settings.floor);
  const auto run = [norm, is_gradient = node.inputs.size() == 2](const KernelCall& call) {
    call.share(call.rows, [&](int64_t first, int64_t count, std::byte* scratch) {
      const int64_t start = first * norm.maps * norm.extent.area();
      const T* const x = call.input<T>(0) + start;
      T* const out = call.output<T>() + start;
      is_gradient ? norm.gradient(count, x, call.input<T>(1) + start, out, scratch)
                  : norm.normalize(count, x, out, scratch);
    });
  };
  return {run, norm.scratch_bytes()};
}

template <class T>
CudaKernel prepare_for_cuda(const Node& node, int64_t images) {
  const Shape& shape = node.inputs[0].shape();
  const Settings settings(node);
  const kernels::cpu::ContrastNorm<T> norm(shape[1], extent_of(shape), settings.window, settings.sigma, settings.floor);
  const int64_t positions = images * norm.extent.area();
  CudaKernel kernel{.scratch_bytes = (8 * positions + 2 * images) * sizeof(T)};
  for (const std::vector<T>* numbers : {&norm.row_weights, &norm.column_weights, &norm.inverse_mass}) {
    kernel.constants.push_back(Tensor::from({std::ssize(*numbers)}, *numbers));
  }
  const std::string object = fmt::format(
      "ContrastNorm<{0}, {1}, {2}, {3}, {4}, {5}>{{constant0, constant1, constant2, reinterpret_cast<{0}*>(scratch), "
      "work.rows, {0}({6:a})}}",
      cuda_type(dtype_of<T>), shape[1], shape[2], shape[3], norm.row_weights.size(), norm.column_weights.size(),
      std::min(settings.floor.value_or(-1), 1e300));
  const auto add = [&](std::string_view call, bool by_images = false) {
    if (!by_images || !settings.floor)
      kernel.passes.push_back({fmt::format("const auto norm = {};\nnorm.{};", object, call),
                               by_images ? 32 * images : positions, 0, by_images ? 32 : 256});
  };
  add("find_moments(work, in0)");
  add("start_local_means(work)");
  add("find_local_means(work)");
  add("start_blur(work, norm.power)");
  add("find_deviations(work)");
  add("find_floors(work)", true);
  if (node.is("contrast_norm")) add("normalize(work, in0, out0)");
  if (node.is("contrast_norm_pool")) {
    const Extent size = extent_attribute(node, "size"), stride = extent_attribute(node, "stride");
    const int64_t group = std::clamp<int64_t>(4608 / shape[3], 1, std::min<int64_t>(shape[1], 32));
    const int64_t threads = std::min<int64_t>(256, (shape[3] + 31) / 32 * 32);
    add(fmt::format("normalize_and_pool<{}, {}, {}, {}, {}>(work, in0, out0)", size.rows, size.columns, stride.rows,
                    stride.columns, group));
    kernel.passes.back() = {kernel.passes.back().code,
                            threads * images * node.outputs[0].shape[2] * ((shape[1] + group - 1) / group),
                            group * shape[3] * sizeof(T), static_cast<int>(threads)};
  }
  if (!node.is("contrast_norm_gradient")) return kernel;
  for (const char* call :
       {"start_gradient(work, in0, in1)", "find_floor_gradients(work)", "find_variance_gradients(work)",
        "start_transposed_blur(work, norm.by_deviation)", "find_power_gradients(work)",
        "start_transposed_blur(work, norm.by_mean)", "finish_gradient(work, in0, in1, out0)"}) {
    add(call, std::string_view(call).starts_with("find_floor"));
  }
  return kernel;
}

std::optional<CudaKernel> cuda_kernel(const Node& node, const CudaCall& call) {
  if (call.in_block) return std::nullopt;
  return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) { return prepare_for_cuda<T>(node, call.max_rows); });
}

}  // namespace

void add_contrast_norm(Registry& registry) {
  Op op{
      .name = "contrast_norm",
      .family = "Vision",
      .doc =
          "y = (x - local mean) / max(local deviation, floor). Both are taken under a Gaussian window that sums to 1 "
          "over all maps and the positions inside the image. A blank or constant case gives zeros.",
      .inputs = {{"x"}},
      .attributes = {{"window", 9, "The side of the window; odd."},
                     {"sigma", {}, "The Gaussian's standard deviation; by default, window / 4."},
                     {"floor", {}, "The least divisor; by default, the case's mean local deviation."}},
      .shape = same_images,
      .gradient =
          [](const Backward& backward) {
            return Values{call("contrast_norm_gradient", {backward.input(0), backward.gradient()},
                               backward.node.attributes.object())};
          },
      .rows = all_by_rows,
      .cpu = [](const Node& node,
                int64_t) { return dispatch_real(node.outputs[0].dtype, [&]<class T>(T) { return prepare<T>(node); }); },
      .cost =
          [](const Node& node) {
            const Shape& shape = node.outputs[0].shape;
            return (0.25 * shape[1] + 2) * node.inputs.size() * shape[0] * extent_of(shape).area();
          },
      .cuda = {.kernel = cuda_kernel, .headers = {"kernels/cuda/contrast_norm.cuh"}},
  };
  registry.add(op);
  // What a GPU runs for an average pooling that follows at once.
  registry.add({.name = "contrast_norm_pool",
                .inputs = op.inputs,
                .shape =
                    [](const Node& node) {
                      return std::vector<Type>{{node.inputs[0].dtype(), node.attribute("shape").integers()}};
                    },
                .rows = op.rows,
                .cost = op.cost,
                .cuda = op.cuda});
  registry.add({.name = "contrast_norm_gradient",
                .inputs = {{"x"}, {"y_gradient"}},
                .attributes = op.attributes,
                .shape = op.shape,
                .rows = op.rows,
                .cpu = op.cpu,
                .cost = op.cost,
                .cuda = op.cuda});
}

}  // namespace gibbsflow::ops
