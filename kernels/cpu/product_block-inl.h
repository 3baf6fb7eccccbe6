// The product's innermost loops: some rows of `a` times one block of a panel, summed in registers, the dense way or the
// sparse way. Include this after hwy/foreach_target.h.
#if defined(GIBBSFLOW_KERNELS_CPU_PRODUCT_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GIBBSFLOW_KERNELS_CPU_PRODUCT_BLOCK_INL_H
#undef GIBBSFLOW_KERNELS_CPU_PRODUCT_BLOCK_INL_H
#else
#define GIBBSFLOW_KERNELS_CPU_PRODUCT_BLOCK_INL_H
#endif

#include "gibbsflow/kernels/cpu/lanes-inl.h"
#include "gibbsflow/kernels/cpu/panel.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {

// How many vectors wide a strip of sums may be. A dense tile is six rows of them.
constexpr int dense_vectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int sparse_vectors = HWY_MAX_BYTES == 64 ? 4 : 8;

template <class T>
struct Strided {
  T* data;
  int64_t stride;

  T* row(int64_t i) const { return data + i * stride; }
};

// to[rows, columns] = from + a weights. Rows of `from`, `to` and `weights` may be touched up to the panel's width.
template <class T>
struct BlockProduct {
  Strided<const T> weights;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Strided<T> from;  // null for zeros
  Strided<T> to;
};

// Bit k % 64 of word k / 64 of a row is set where that row of `a` is not zero.
using Masks = Strided<const uint64_t>;
constexpr int64_t mask_bits = 64;

// A strip of one row's running sums.
template <class T, int Vectors>
struct Sums {
  using D = hn::ScalableTag<T>;
  hn::Vec<D> parts[Vectors];

  // GCC would compile an implicit constructor without the target's options, which NEON's vectors need.
  HWY_INLINE Sums() {}

  HWY_INLINE void load(const BlockProduct<T>& block, int64_t row, int64_t column) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      parts[v] = block.from.data ? hn::LoadU(D(), block.from.row(row) + column + v * lanes_of<T>) : hn::Zero(D());
    }
  }

  HWY_INLINE void add(const T* weights) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) parts[v] = hn::Add(parts[v], hn::Load(D(), weights + v * lanes_of<T>));
  }

  HWY_INLINE void add(const T* weights, T factor) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      parts[v] = hn::MulAdd(hn::Set(D(), factor), hn::Load(D(), weights + v * lanes_of<T>), parts[v]);
    }
  }

  // A sum that underflows to -0 would become +0 only on the way that adds the zero terms; adding 0 settles it.
  HWY_INLINE void store(const BlockProduct<T>& block, int64_t row, int64_t column) const {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
      hn::StoreU(hn::Add(parts[v], hn::Zero(D())), D(), block.to.row(row) + column + v * lanes_of<T>);
    }
  }
};

template <int Rows, int Vectors, class T>
HWY_NOINLINE void dense_tile(const BlockProduct<T>& block, Strided<const T> a, int64_t row, int64_t column) {
  Sums<T, Vectors> sums[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) sums[i].load(block, row + i, column);
  const T* weights = block.weights.data + column;
  for (int64_t k = 0; k < block.depth; ++k, weights += block.weights.stride) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) sums[i].add(weights, a.row(row + i)[k]);
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) sums[i].store(block, row + i, column);
}

template <class T, int Vectors = dense_vectors>
void dense_block(const BlockProduct<T>& block, Strided<const T> a) {
  if constexpr (Vectors > 1) {
    if (block.columns <= Vectors / 2 * lanes_of<T>) return dense_block<T, Vectors / 2>(block, a);
  }
  constexpr int tall = Vectors == 1 ? 8 : 6;
  for (int64_t row = 0; row < block.rows;) {
    const int64_t left = block.rows - row;
    const int rows = left >= tall ? tall : left >= 4 ? 4 : left >= 2 ? 2 : 1;
    const auto tile = rows == tall ? dense_tile<tall, Vectors, T>
                      : rows == 4  ? dense_tile<4, Vectors, T>
                      : rows == 2  ? dense_tile<2, Vectors, T>
                                   : dense_tile<1, Vectors, T>;
    for (int64_t column = 0; column < block.columns; column += Vectors * lanes_of<T>) tile(block, a, row, column);
    row += rows;
  }
}

// Walks the masks' bits. A list of indices is slower: on Zen 5 the scalar load of an index costs as much as two vectors
// of weights. Software prefetch of the next block gains nothing.
template <class T, bool Binary, int Vectors = sparse_vectors>
HWY_NOINLINE void sparse_block(const BlockProduct<T> block, Strided<const T> a, Masks masks) {
  if constexpr (Vectors > 1) {
    if (block.columns <= Vectors / 2 * lanes_of<T>) return sparse_block<T, Binary, Vectors / 2>(block, a, masks);
  }
  // Known to the compiler where the strip leaves no doubt, which saves a multiplication for each term.
  const int64_t stride = Vectors * lanes_of<T> == widest_panel<T> ? widest_panel<T> : block.weights.stride;
  for (int64_t column = 0; column < block.columns; column += Vectors * lanes_of<T>) {
    for (int64_t row = 0; row < block.rows; ++row) {
      Sums<T, Vectors> sums;
      sums.load(block, row, column);
      const uint64_t* mask = masks.row(row);
      for (int64_t first = 0; first < block.depth; first += mask_bits) {
        const T* weights = block.weights.row(first) + column;
        const T* factors = a.row(row) + first;
#pragma GCC unroll 2
        for (uint64_t rest = *mask++; rest != 0; rest &= rest - 1) {
          const auto k = int64_t(hwy::Num0BitsBelowLS1Bit_Nonzero64(rest));
          if constexpr (Binary) {
            sums.add(weights + k * stride);
          } else {
            sums.add(weights + k * stride, factors[k]);
          }
        }
      }
      sums.store(block, row, column);
    }
  }
}

}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
