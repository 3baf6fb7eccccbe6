// Copies and lookups. T is float, double or int64_t.
#pragma once

#include "gibbsflow/kernels/rearrangement.h"

namespace gibbsflow::kernels::cpu {

// Copies `rows` in place of counts[0].
template <class T>
void copy_strided(const StridedCopy& copy, int64_t rows, const T* from, T* to);

// These return the place in `indices` of the first that is out of range, or -1.
template <class T>
int64_t gather(const Lookup& lookup, const T* x, const int64_t* indices, T* picked);

// The transpose of gather: x gets the sum of what was picked from each place.
template <class T>
int64_t scatter(const Lookup& lookup, const T* picked, const int64_t* indices, T* x);

}  // namespace gibbsflow::kernels::cpu
