// The kinds of reduction, and the view of an array that they and lookups share.
#pragma once

#include <cstdint>
#include <type_traits>

#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow::kernels {

// An array seen as [outer, length, inner], where `length` is the axis that is worked along.
struct AxisView {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

enum class Reduction { sum, prod, max, min };

// The functions below serve both devices. A line is `length` elements, `step` apart.

// The first maximum or minimum, or the first NaN.
template <class T>
int64_t place_of_extreme(Reduction kind, const T* line, int64_t length, int64_t step) {
  int64_t place = 0;
  T best = line[0];
  for (int64_t i = 1; i < length && !scalar::is_nan(best); ++i) {
    if (kind == Reduction::max ? line[i * step] <= best : line[i * step] >= best) continue;
    best = line[i * step];
    place = i;
  }
  return place;
}

template <class Total, class T>
void add_up(const T* line, int64_t length, int64_t step, T* out) {
  Total total = 0;
  for (int64_t i = 0; i < length; ++i) out[i * step] = T(total += Total(line[i * step]));
}

template <class T>
void running_sums(const T* line, int64_t length, int64_t step, T* out) {
  std::is_integral_v<T> ? add_up<uint64_t>(line, length, step, out) : add_up<double>(line, length, step, out);
}

// Of the value a at place i, and b at j: NaN comes last, and equal values keep their order.
template <class T>
bool sorts_before(T a, int64_t i, T b, int64_t j) {
  return scalar::is_nan(b) ? !scalar::is_nan(a) || i < j : a < b || (a == b && i < j);
}

}  // namespace gibbsflow::kernels
