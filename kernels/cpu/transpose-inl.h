// Transposes a matrix in square tiles held in registers. Include this after hwy/foreach_target.h.
#if defined(GIBBSFLOW_KERNELS_CPU_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_TRANSPOSE_INL_H
#undef GIBBSFLOW_KERNELS_CPU_TRANSPOSE_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_TRANSPOSE_INL_H
#endif

#include <algorithm>

#include "gibbsflow/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

// Each pass rotates the bits of (row, column) by one place, so log2 n passes swap row and column.
template <class T>
HWY_INLINE void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  const hn::ScalableTag<T> d;
  constexpr int n = lanes_of<T>;
  hn::Vec<decltype(d)> rows[n];
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i, from += from_stride) rows[i] = hn::LoadU(d, from);
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int pass = 0; pass < __builtin_ctz(n); ++pass) {
    hn::Vec<decltype(d)> next[n];
#pragma GCC unroll 8
    for (int i = 0; i < n / 2; ++i) {
      next[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
      next[i + n / 2] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < n; ++i) rows[i] = next[i];
  }
#endif
#pragma GCC unroll 16
  for (int i = 0; i < n; ++i, to += to_stride) hn::StoreU(rows[i], d, to);
}

// to[j * to_stride + i] = from[i * from_stride + j], for i < rows and j < columns.
template <class T>
void transpose_matrix(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to, int64_t to_stride) {
  constexpr int64_t n = lanes_of<T>;
  if (rows < n || columns < n) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
    return;
  }
  // The last tile each way steps back to overlap the one before.
  for (int64_t row = 0; row < rows; row += n) {
    for (int64_t column = 0; column < columns; column += n) {
      const int64_t i = std::min(row, rows - n);
      const int64_t j = std::min(column, columns - n);
      transpose_tile(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
    }
  }
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
