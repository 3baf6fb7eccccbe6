// The layout of a packed panel, which pack writes and product reads: `depth` rows of `width` elements, zero past the
// matrix's last column, then one cache line whose first element is 1 if every value is finite, and else 0.
//
// Four cache lines a row suit every instruction set: a sum of rows fits in registers, and so does a dense tile.
#pragma once

#include <algorithm>
#include <cstdint>

#include "gibbsflow/kernels/cpu/product.h"

namespace gibbsflow::kernels::cpu {

template <class T>
constexpr int64_t line_elements = 64 / sizeof(T);

template <class T>
constexpr int64_t widest_panel = 4 * line_elements<T>;

// How many of a panel's columns belong to the matrix.
inline int64_t columns_in(const Packing& packing, int64_t panel) {
  return std::min(packing.width, packing.columns - panel * packing.width);
}

inline int64_t finite_flag_offset(const Packing& packing) { return packing.depth * packing.width; }

}  // namespace gibbsflow::kernels::cpu
