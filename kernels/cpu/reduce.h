// Work along one axis. T is float, double or int64_t; floats are summed in float64, in an order that only the view's
// length and inner size decide. NaN counts as greater than any number, and wins a maximum or a minimum.
#pragma once

#include "gibbsflow/kernels/reduction.h"

namespace gibbsflow::kernels::cpu {

// out is [outer, inner].
template <class T>
void reduce(Reduction kind, const AxisView& view, const T* x, T* out);

// out is [outer, inner]: the first place of the maximum or minimum.
template <class T>
void find_extreme(Reduction kind, const AxisView& view, const T* x, int64_t* out);

template <class T>
void cumulative_sum(const AxisView& view, const T* x, T* out);

// The places that would sort x; equal values keep their order. `order` is scratch for `length` places.
template <class T>
void sorting_order(const AxisView& view, const T* x, int64_t* out, int64_t* order);

}  // namespace gibbsflow::kernels::cpu
