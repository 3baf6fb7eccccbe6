// A matrix product whose rows are found through lists of offsets, so that they may overlap or lie anywhere:
//
//   c[row.vectors + j] += sum over steps of a[row.scalars + step.scalars] * b[step.vectors + j],   0 <= j < width.
//
// Compiled once for each instruction set.
#if defined(GIBBSFLOW_KERNELS_CPU_INDIRECT_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_INDIRECT_PRODUCT_INL_H
#undef GIBBSFLOW_KERNELS_CPU_INDIRECT_PRODUCT_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_INDIRECT_PRODUCT_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "gibbsflow/kernels/cpu/images.h"
#include "gibbsflow/kernels/cpu/span-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

struct Offsets {
  int64_t scalars;
  int64_t vectors;
};

// Each sum is taken in the order of the steps, and rows are added to c in their order, however they are tiled.
template <class T>
struct IndirectProduct {
  std::span<const Offsets> rows;
  std::span<const Offsets> steps;
  const T* a;
  const T* b;  // read in whole vectors, past `width`
  T* c;
  int64_t width;
  bool overwrite;  // = for +=

  void run() const {
    // Even strips, since a narrow one has too few sums to hide the latency of a multiply-add.
    int64_t vectors = divide_up(width, lanes_of<T>);
    for (int64_t strips = divide_up(vectors, widest_strip), column = 0; strips > 0; --strips) {
      const int64_t count = divide_up(vectors, strips);
      strip<widest_strip>(count, column);
      vectors -= count;
      column += count * lanes_of<T>;
    }
  }

 private:
  // Six rows of these fill 24 of 32 registers, or 12 of 16.
  static constexpr int widest_strip = HWY_TARGET == HWY_AVX2 || lanes_of<T> == 1 ? 2 : 4;

  template <int Vectors>
  void strip(int64_t vectors, int64_t column) const {
    if constexpr (Vectors > 1) {
      if (vectors < Vectors) return strip<Vectors - 1>(vectors, column);
    }
    size_t row = 0;
    for (; row + 6 <= rows.size(); row += 6) tile<6, Vectors>(&rows[row], column);
    for (; row + 2 <= rows.size(); row += 2) tile<2, Vectors>(&rows[row], column);
    if (row < rows.size()) tile<1, Vectors>(&rows[row], column);
  }

  template <int Rows, int Vectors>
  HWY_NOINLINE void tile(const Offsets* tile_rows, int64_t column) const {
    constexpr int64_t lanes = lanes_of<T>;
    const AllLanes<T> all;
    const T* const strip_of_b = b + column;
    T* const strip_of_c = c + column;
    const T* scalars[Rows];
    VectorOf<T> sums[Rows][Vectors];
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      scalars[i] = a + tile_rows[i].scalars;
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        sums[i][j] = splat(T(0));
        hwy::Prefetch(strip_of_c + tile_rows[i].vectors + j * lanes);
      }
    }
    for (const Offsets& step : steps) {
      const T* const from = strip_of_b + step.vectors;
      VectorOf<T> vectors[Vectors];
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) vectors[j] = all.load(from + j * lanes);
#pragma GCC unroll 6
      for (int i = 0; i < Rows; ++i) {
        const auto scalar = splat(scalars[i][step.scalars]);
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) sums[i][j] = hn::MulAdd(scalar, vectors[j], sums[i][j]);
      }
    }
    const FirstLanes<T> last{std::min(lanes, width - column - (Vectors - 1) * lanes)};
    const bool add = !overwrite;
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      T* const out = strip_of_c + tile_rows[i].vectors;
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        T* const to = out + j * lanes;
        if (j < Vectors - 1 || last.count == lanes) {
          all.store(add ? hn::Add(all.load(to), sums[i][j]) : sums[i][j], to);
        } else {
          last.store(add ? hn::Add(last.load(to), sums[i][j]) : sums[i][j], to);
        }
      }
    }
  }
};

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
