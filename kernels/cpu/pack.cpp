#include <algorithm>

#include "gibbsflow/kernels/cpu/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/pack.cpp"
#include <hwy/foreach_target.h>

#include "gibbsflow/kernels/cpu/span-inl.h"
#include "gibbsflow/kernels/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

// x - x has no bit set unless x is infinite or NaN. `values` is whole, aligned cache lines.
template <class T>
HWY_INLINE bool all_finite(const T* values, int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  auto seen = hn::Zero(bits);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i += lanes_of<T>) {
    const auto value = hn::Load(d, values + i);
    seen = hn::Or(seen, hn::BitCast(bits, hn::Sub(value, value)));
  }
  return hn::AllTrue(bits, hn::Eq(seen, hn::Zero(bits)));
}

// Packs rows `first` to `first + rows` of one panel, and checks them while they are in L1.
template <class T>
HWY_INLINE void pack_band(const Packing& packing, const T* b, bool transposed, int64_t panel, int64_t first,
                          int64_t rows, T* out) {
  const int64_t width = packing.width;
  const int64_t used = columns_in(packing, panel);
  T* band = out + first * width;
  if (used < width) std::fill_n(band, rows * width, T(0));
  if (transposed) {
    transpose_matrix(b + panel * width * packing.depth + first, packing.depth, used, rows, band, width);
  } else {
    const T* from = b + first * packing.columns + panel * width;
    for (int64_t k = 0; k < rows; ++k) copy_run(from + k * packing.columns, used, band + k * width);
  }
  if (!all_finite(band, rows * width)) out[finite_flag_offset(packing)] = 0;
}

// Reads b as nearly in the order of memory as it can.
template <class T>
void pack_panels(const Packing& packing, const T* b, bool transposed, PanelRange panels, T* out) {
  for (int64_t i = 0; i < panels.count; ++i) {
    std::fill_n(out + i * packing.panel_size + finite_flag_offset(packing), line_elements<T>, T(1));
  }
  const int64_t band_rows = transposed ? 32 : 16;
  const int64_t panels_at_once = transposed ? 1 : panels.count;
  for (int64_t start = 0; start < panels.count; start += panels_at_once) {
    for (int64_t k = 0; k < packing.depth; k += band_rows) {
      const int64_t rows = std::min(band_rows, packing.depth);
      for (int64_t i = start; i < start + panels_at_once; ++i) {
        // The last band steps back, since a short one would be slow to transpose.
        pack_band(packing, b, transposed, panels.first + i, std::min(k, packing.depth - rows), rows,
                  out + i * packing.panel_size);
      }
    }
  }
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

template <class T>
Packing packing(int64_t depth, int64_t columns) {
  int64_t width = line_elements<T>;
  while (width < std::min(columns, widest_panel<T>)) width *= 2;
  return {.depth = depth,
          .columns = columns,
          .panels = (columns + width - 1) / width,
          .panel_size = depth * width + line_elements<T>,
          .width = width};
}

template <class T>
void pack(const Packing& packing, const T* b, bool transposed, PanelRange panels, T* out) {
  GIBBSFLOW_DISPATCH(pack_panels<T>)(packing, b, transposed, panels, out);
}

template Packing packing<float>(int64_t, int64_t);
template Packing packing<double>(int64_t, int64_t);
template void pack(const Packing&, const float*, bool, PanelRange, float*);
template void pack(const Packing&, const double*, bool, PanelRange, double*);

}  // namespace gibbsflow::kernels::cpu
#endif
