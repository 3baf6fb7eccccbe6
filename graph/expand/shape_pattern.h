// Reading a given shape as a declared one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

// Without a size it takes any, though dimensions of one name must agree.
struct PatternDimension {
  std::string name;
  std::optional<int64_t> size;
};

using ShapePattern = std::vector<PatternDimension>;

// The shape that `given` takes. With another number of axes, each case is reshaped row-major if there is only one way
// to. Otherwise it is an Error that gives both shapes.
Shape match_shape(const ShapePattern& pattern, const Shape& given);
// The same for image files, where the Error also says how else they could be read.
Shape match_images(const ShapePattern& pattern, const Shape& given);

}  // namespace gibbsflow
