// What the ops that work along axes share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "gibbsflow/graph/core/op.h"
#include "gibbsflow/kernels/reduction.h"

namespace gibbsflow::ops {

// A negative axis counts from the end.
inline int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) throw Error(fmt::format("there is no axis {} among {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

inline int64_t axis_of(const Node& node) {
  return normalize_axis(node.attribute("axis").integer("axis"), node.inputs[0].rank());
}

inline std::vector<int64_t> all_axes(int64_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// From a number, a list, or null for all; in the order given.
inline std::vector<int64_t> normalize_axes(const Json& given, int64_t rank) {
  if (given.is_null()) return all_axes(rank);
  std::vector<int64_t> axes;
  for (const int64_t axis : given.integers("axis")) {
    const int64_t normal = normalize_axis(axis, rank);
    if (std::ranges::count(axes, normal) > 0) throw Error(fmt::format("the axis {} is named twice", normal));
    axes.push_back(normal);
  }
  return axes;
}

inline Shape with_axis(Shape shape, int64_t axis, int64_t length) {
  shape[axis] = length;
  return shape;
}

// Sees the axes from `first` to `last` as one, in a tile of `rows` rows.
class AxisSpan {
 public:
  AxisSpan(const Shape& shape, int64_t first, int64_t last) : first_(first) {
    const auto count = [&](int64_t from, int64_t to) {
      return element_count({shape.begin() + std::min(from, to), shape.begin() + to});
    };
    one_row_ = {count(1, first), count(std::max<int64_t>(first, 1), last + 1), count(last + 1, std::ssize(shape))};
  }

  kernels::AxisView of(int64_t rows) const {
    kernels::AxisView view = one_row_;
    (first_ == 0 ? view.length : view.outer) *= rows;
    return view;
  }

  // The view's outer size, for the rows of a CUDA kernel's work.
  std::string outer_code() const { return first_ == 0 ? "1" : fmt::format("work.rows * {}", one_row_.outer); }
  // Where the span starts at axis 0, the kernel gets all rows.
  kernels::AxisView for_call(const Shape& shape, int64_t rows) const { return of(first_ == 0 ? shape[0] : rows); }

 private:
  int64_t first_;
  kernels::AxisView one_row_;
};

// For an op with an `axis`, along which rows are mixed only if it is 0.
inline RowRule by_rows_unless_axis_0(const Node& node) { return axis_of(node) == 0 ? RowRule{} : all_by_rows(node); }

}  // namespace gibbsflow::ops
