// Matrix products out[rows, columns] = a[rows, depth] b[depth, columns], with b packed in panels of columns.
//
// Every element is summed in the order of depth, so skipping the zeros of `a` changes no bit: the kernel takes the
// sparse or the dense way by what it finds, and a row's result never depends on the rows beside it.
// T is float or double.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gibbsflow::kernels::cpu {

// How a [depth, columns] matrix is packed on the instruction set in use.
struct Packing {
  int64_t depth;
  int64_t columns;
  int64_t panels;
  int64_t panel_size;  // in elements; a multiple of 64 bytes
  int64_t width;       // panel p holds the columns from p * width on
};

template <class T>
Packing packing(int64_t depth, int64_t columns);

struct PanelRange {
  int64_t first;
  int64_t count;
};

// Packs some panels of b, which is stored [depth, columns], or [columns, depth] if `transposed`. `out` points at the
// first of them, and is aligned to 64 bytes.
template <class T>
void pack(const Packing& packing, const T* b, bool transposed, PanelRange panels, T* out);

// Element (i, k) is data[i * row_stride + k * depth_stride]. One of the strides is 1.
template <class T>
struct LeftMatrix {
  const T* data;
  int64_t rows;
  int64_t row_stride;
  int64_t depth_stride;
};

// Enough for up to `rows` rows, and bounded however many they are.
template <class T>
size_t product_scratch_bytes(const Packing& packing, int64_t rows);

// Writes the columns of `out` that belong to `panels`. `packed` points at panel 0 and `out` at column 0. `scratch` is
// aligned to 64 bytes; `a` and `out` need be neither aligned nor padded.
template <class T>
void product(const LeftMatrix<T>& a, const Packing& packing, const T* packed, PanelRange panels, T* out,
             std::byte* scratch);

}  // namespace gibbsflow::kernels::cpu
