// The checks and rules that the ops on images share.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gibbsflow/graph/core/op.h"
#include "gibbsflow/kernels/cpu/images.h"

namespace gibbsflow::ops {

using kernels::cpu::Extent;

inline Extent extent_of(const Shape& images) { return {images[2], images[3]}; }
inline Shape with_extent(const Shape& images, Extent extent) {
  return {images[0], images[1], extent.rows, extent.columns};
}
inline Json to_json(Extent extent) { return Shape{extent.rows, extent.columns}; }

// The shape of the node's input "x", which must be a batch of images.
inline const Shape& image_shape(const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  if (shape.size() != 4) {
    throw Error(fmt::format("\"x\" has shape {}, but must be [n, maps, rows, columns]", to_string(shape)));
  }
  if (shape[1] == 0 || extent_of(shape).area() == 0) {
    throw Error(fmt::format("\"x\" has shape {}, but needs at least one map, row and column", to_string(shape)));
  }
  return shape;
}

// An attribute that is one number or [rows, columns].
inline Extent extent_attribute(const Node& node, std::string_view name) {
  const std::vector<int64_t> sides = node.attribute(name).integers(name);
  if (sides.empty() || sides.size() > 2 || sides.front() < 1 || sides.back() < 1) {
    throw Error(
        fmt::format("{} must be a positive number or [rows, columns], not {}", name, node.attribute(name).dump()));
  }
  return {sides.front(), sides.back()};
}

inline void require_window_fits(std::string_view what, Extent window, const Shape& images) {
  if (window.rows > images[2] || window.columns > images[3]) {
    throw Error(fmt::format("a {} x {} {} does not fit in the {} x {} maps of \"x\", which has shape {}", window.rows,
                            window.columns, what, images[2], images[3], to_string(images)));
  }
}

}  // namespace gibbsflow::ops
