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
  };
  registry.add(op);
  registry.add({.name = "contrast_norm_gradient",
                .inputs = {{"x"}, {"y_gradient"}},
                .attributes = op.attributes,
                .shape = op.shape,
                .rows = op.rows,
                .cpu = op.cpu,
                .cost = op.cost});
}

}  // namespace gibbsflow::ops
