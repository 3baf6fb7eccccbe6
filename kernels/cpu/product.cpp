// `a` is taken a tile at a time. The tile's non-zeros are marked in bit masks; then all its rows pass
// over one L1-sized block of a panel before the next.
#include "gibbsflow/kernels/cpu/product.h"

#include <algorithm>

#include "gibbsflow/kernels/cpu/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gibbsflow/kernels/cpu/product.cpp"
#include <hwy/foreach_target.h>

#include "gibbsflow/kernels/cpu/product_block-inl.h"
#include "gibbsflow/kernels/cpu/span-inl.h"
#include "gibbsflow/kernels/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gibbsflow::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t tile_rows = 128;
constexpr int64_t tile_depth = 1024;
constexpr int64_t block_depth = 2 * mask_bits;  // 32 KiB of the widest panel

// With fewer rows a block's weights are hardly reused, and the sums stay in registers for the tile's whole depth.
constexpr int64_t rows_worth_blocking = 4;

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The size of the fewest equal parts that are no larger than `limit`, itself a multiple of `grain`.
constexpr int64_t even_part(int64_t total, int64_t limit, int64_t grain) {
  return total <= limit ? total : divide_up(divide_up(total, divide_up(total, limit)), grain) * grain;
}

// Where each part of scratch begins, in bytes.
template <class T>
struct ScratchLayout {
  ScratchLayout(const Packing& packing, int64_t all_rows) {
    const int64_t rows = std::min(all_rows, tile_rows);
    const int64_t depth = std::min(packing.depth, tile_depth);
    sums = reserve(rows * packing.width * sizeof(T));
    masks = reserve(rows * divide_up(depth, mask_bits) * sizeof(uint64_t));
    transposed = reserve(rows * depth * sizeof(T));
  }

  int64_t reserve(int64_t bytes) {
    const int64_t offset = size;
    size += divide_up(bytes, 64) * 64;
    return offset;
  }

  int64_t size = 0;
  int64_t sums, masks, transposed;
};

template <class T>
struct Tile {
  Strided<const T> a;
  int64_t rows;
  int64_t first_depth;
  int64_t depth;
};

enum class Way { dense, sparse, binary };

// Marks the non-zeros, NaN among them, of up to 64 values, and notes whether any is other than 1.
template <class T, class Flags>
HWY_INLINE uint64_t mark_word(const T* values, int64_t count, Flags& not_binary) {
  const hn::ScalableTag<T> d;
  uint64_t mask = 0;
  for (int64_t k = 0; k < count; k += lanes_of<T>) {
    const auto value = k + lanes_of<T> <= count ? hn::LoadU(d, values + k) : load_first(d, values + k, count - k);
    const auto active = hn::Not(hn::Eq(value, hn::Zero(d)));
    not_binary = hn::Or(not_binary, hn::IfThenElseZero(active, hn::Xor(value, hn::Set(d, 1))));
    uint64_t bits = 0;
    hn::StoreMaskBits(d, active, reinterpret_cast<uint8_t*>(&bits));
    mask |= bits << k;
  }
  return mask;
}

// Fills the masks, and picks the quickest way for what they show.
template <class T>
Way mark_nonzeros(const Tile<T>& tile, int64_t width, uint64_t* masks) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  auto not_binary = hn::Zero(d);
  int64_t nonzeros = 0;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t k = 0; k < tile.depth; k += mask_bits) {
      const T* values = tile.a.row(row) + k;
      const int64_t left = tile.depth - k;
      *masks = left >= mask_bits ? mark_word(values, mask_bits, not_binary) : mark_word(values, left, not_binary);
      nonzeros += int64_t(hwy::PopCount(*masks++));
    }
  }
  const bool binary = hn::AllTrue(bits, hn::Eq(hn::BitCast(bits, not_binary), hn::Zero(bits)));

  // A sparse term costs more than one in a dense tile, whose rows share each load of weights and hide each other's
  // latency; and it costs no less in a panel narrower than four vectors. A lone row has nothing to share.
  const double fullness = std::min(1.0, double(width) / (4 * lanes_of<T>));
  const double density_limit = tile.rows == 1 ? 1 : (binary ? 0.65 : 0.4) * fullness;
  if (double(nonzeros) > density_limit * double(tile.rows * tile.depth)) return Way::dense;
  return binary ? Way::binary : Way::sparse;
}

template <class T>
void copy_rows(Strided<T> from, int64_t rows, int64_t columns, Strided<T> to) {
  for (int64_t row = 0; row < rows; ++row) copy_run(from.row(row), columns, to.row(row));
}

// Adds one tile's terms to `out`, or sets `out` if they are the first.
template <class T>
void tile_product(const Tile<T>& tile, const Packing& packing, const T* packed, PanelRange panels, T* out,
                  const ScratchLayout<T>& layout, std::byte* scratch) {
  auto* masks = reinterpret_cast<uint64_t*>(scratch + layout.masks);
  const Way way = mark_nonzeros(tile, packing.width, masks);
  const int64_t step = tile.rows >= rows_worth_blocking ? block_depth : tile.depth;

  const int64_t width = packing.width;
  const Strided<T> sums = {reinterpret_cast<T*>(scratch + layout.sums), width};
  for (int64_t panel = panels.first; panel < panels.first + panels.count; ++panel) {
    const T* weights = packed + panel * packing.panel_size + tile.first_depth * width;
    const bool finite = packed[panel * packing.panel_size + finite_flag_offset(packing)] != 0;
    const int64_t columns = columns_in(packing, panel);
    const Strided<T> result = {out + panel * width, packing.columns};
    if (tile.first_depth > 0) {
      std::fill_n(sums.data, tile.rows * width, T(0));
      copy_rows(result, tile.rows, columns, sums);
    }

    for (int64_t k = 0; k < tile.depth; k += step) {
      const bool last = k + step >= tile.depth;
      const BlockProduct<T> block = {.weights = {weights + k * width, width},
                                     .rows = tile.rows,
                                     .depth = std::min(step, tile.depth - k),
                                     .columns = columns,
                                     .from = {tile.first_depth + k > 0 ? sums.data : nullptr, width},
                                     .to = last && columns == width ? result : sums};
      const Strided<const T> a = {tile.a.data + k, tile.a.stride};
      const Masks block_masks = {masks + k / mask_bits, divide_up(tile.depth, mask_bits)};
      if (way == Way::dense || !finite) {  // 0 times infinity is NaN, so then no term may be skipped
        dense_block(block, a);
      } else if (way == Way::binary) {
        sparse_block<T, true>(block, a, block_masks);
      } else {
        sparse_block<T, false>(block, a, block_masks);
      }
    }
    if (columns < width) copy_rows(sums, tile.rows, columns, result);
  }
}

template <class T>
void whole_product(const LeftMatrix<T>& a, const Packing& packing, const T* packed, PanelRange panels, T* out,
                   std::byte* scratch) {
  if (panels.count == 0) return;
  if (packing.depth == 0) {
    const int64_t first = panels.first * packing.width;
    const int64_t columns = std::min(panels.count * packing.width, packing.columns - first);
    for (int64_t row = 0; row < a.rows; ++row) std::fill_n(out + row * packing.columns + first, columns, T(0));
    return;
  }
  const ScratchLayout<T> layout(packing, a.rows);
  const int64_t row_step = even_part(a.rows, tile_rows, 16);
  const int64_t depth_step = even_part(packing.depth, tile_depth, 16);
  for (int64_t row = 0; row < a.rows; row += row_step) {
    for (int64_t k = 0; k < packing.depth; k += depth_step) {
      Tile<T> tile = {.a = {a.data + row * a.row_stride + k * a.depth_stride, a.row_stride},
                      .rows = std::min(row_step, a.rows - row),
                      .first_depth = k,
                      .depth = std::min(depth_step, packing.depth - k)};
      if (a.depth_stride != 1) {
        T* transposed = reinterpret_cast<T*>(scratch + layout.transposed);
        transpose_matrix(tile.a.data, a.depth_stride, tile.depth, tile.rows, transposed, tile.depth);
        tile.a = {transposed, tile.depth};
      }
      tile_product(tile, packing, packed, panels, out + row * packing.columns, layout, scratch);
    }
  }
}

}  // namespace
}  // namespace gibbsflow::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gibbsflow::kernels::cpu {

// The layout is the same on every instruction set.
template <class T>
size_t product_scratch_bytes(const Packing& packing, int64_t rows) {
  return HWY_STATIC_DISPATCH(ScratchLayout)<T>(packing, rows).size;
}

template <class T>
void product(const LeftMatrix<T>& a, const Packing& packing, const T* packed, PanelRange panels, T* out,
             std::byte* scratch) {
  GIBBSFLOW_DISPATCH(whole_product<T>)(a, packing, packed, panels, out, scratch);
}

template size_t product_scratch_bytes<float>(const Packing&, int64_t);
template size_t product_scratch_bytes<double>(const Packing&, int64_t);
template void product(const LeftMatrix<float>&, const Packing&, const float*, PanelRange, float*, std::byte*);
template void product(const LeftMatrix<double>&, const Packing&, const double*, PanelRange, double*, std::byte*);

}  // namespace gibbsflow::kernels::cpu
#endif
