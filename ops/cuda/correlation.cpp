#include <algorithm>
#include <array>
#include <limits>

#include "gibbsflow/kernels/correlation_tile.h"
#include "gibbsflow/ops/cuda/rules.h"

namespace gibbsflow::ops {
namespace {

using kernels::CorrelationTile;
using kernels::cpu::Correlation;
using kernels::cpu::divide_up;
using kernels::cpu::Extent;

constexpr int warp = 32, warps_a_block = 8;

std::string type_of(const Correlation& shapes, DType dtype) {
  return fmt::format("Correlation<{}, {}, {}, {}, {}, {}, {}, {}>", cuda_type(dtype), shapes.input_maps,
                     shapes.output_maps, shapes.fan_in, shapes.input.rows, shapes.input.columns, shapes.filter.rows,
                     shapes.filter.columns);
}

// The most lanes that read from one bank of shared memory at once.
int bank_conflicts(const CorrelationTile& tile) {
  std::array<int, warp> readers{};
  for (int lane = 0; lane < tile.lanes_down * tile.lanes_across; ++lane) {
    ++readers[(lane / tile.lanes_across * tile.rows * tile.stride + lane % tile.lanes_across * tile.columns) % warp];
  }
  return std::ranges::max(readers);
}

// Cycles for one link of one tile. Four warps issue instructions at once, but only one reaches shared memory.
double link_cycles(const CorrelationTile& tile) {
  const int taps = tile.chunk_rows * tile.chunk_columns;
  const int reads = (tile.rows + tile.chunk_rows - 1) * (tile.columns + tile.chunk_columns - 1);
  const int copies = tile.patch_rows() * static_cast<int>(divide_up(tile.patch_columns(), warp)) +
                     static_cast<int>(divide_up(taps, warp));
  const double instructions = tile.rows * tile.columns * taps + reads + taps / 4.0 + 3 * copies + 40;
  return std::max(instructions / 4, reads * bank_conflicts(tile) + taps / 4.0 + 3 * copies);
}

// Tries every tile whose sums fit in registers and whose patch is small.
CorrelationTile choose_tile(Extent result, Extent filter, int64_t planes, size_t element_bytes) {
  constexpr int longest_chunk = 11, most_sums_bytes = 112, most_patch_bytes = 12288, warps_to_fill_device = 2048;
  const auto chunk = [](int64_t side) { return static_cast<int>(divide_up(side, divide_up(side, longest_chunk))); };
  CorrelationTile best{};
  double least = std::numeric_limits<double>::infinity();
  for (int rows = 1; rows <= std::min<int64_t>(6, result.rows); ++rows) {
    for (int columns = 1; columns <= result.columns && rows * columns * element_bytes <= most_sums_bytes; ++columns) {
      for (int across = 1; across <= std::min<int64_t>(warp, divide_up(result.columns, columns)); ++across) {
        CorrelationTile tile{rows,
                             columns,
                             static_cast<int>(std::min<int64_t>(warp / across, divide_up(result.rows, rows))),
                             across,
                             chunk(filter.rows),
                             chunk(filter.columns)};
        const int64_t tiles = planes * divide_up(result.rows, tile.height()) * divide_up(result.columns, tile.width());
        for (tile.stride = tile.patch_columns(); tile.stride < tile.patch_columns() + 8; ++tile.stride) {
          const double cycles = static_cast<double>(std::max<int64_t>(tiles, warps_to_fill_device)) * link_cycles(tile);
          if (cycles >= least || tile.shared_elements() * element_bytes > most_patch_bytes) continue;
          least = cycles;
          best = tile;
        }
      }
    }
  }
  return best;
}

}  // namespace

std::optional<CudaKernel> cuda_correlation(const Correlation& correlation, DType dtype, bool backward,
                                           const CudaCall& call) {
  if (call.in_block) return std::nullopt;
  const Extent result = backward ? correlation.input : correlation.output();
  const int64_t planes = call.max_rows * (backward ? correlation.input_maps : correlation.output_maps);
  const CorrelationTile tile = choose_tile(result, correlation.filter, planes, size_of(dtype));
  const std::string code =
      fmt::format("{}::Sweep<CorrelationTile{{{}, {}, {}, {}, {}, {}, {}}}, {}>::run(work, in0, in1, in2, emit);",
                  type_of(correlation, dtype), tile.rows, tile.columns, tile.lanes_down, tile.lanes_across,
                  tile.chunk_rows, tile.chunk_columns, tile.stride, backward);
  const int64_t tiles = planes * divide_up(result.rows, tile.height()) * divide_up(result.columns, tile.width());
  return CudaKernel{
      .passes = {{code, warp * tiles, warps_a_block * tile.shared_elements() * size_of(dtype), warp * warps_a_block}},
      .emits = true};
}

std::optional<CudaKernel> cuda_filter_gradient(const Correlation& correlation, DType dtype, const CudaCall& call) {
  if (call.in_block) return std::nullopt;
  constexpr int64_t widest = 12, enough_warps = 8192;
  const int64_t runs = divide_up(correlation.filter.columns, widest),
                links = correlation.output_maps * correlation.fan_in;
  const int64_t warps = links * correlation.filter.rows * runs, size = links * correlation.filter.area();
  const int64_t parts = std::max<int64_t>(1, std::min({call.max_rows, divide_up(enough_warps, warps), int64_t{128}}));
  const std::string scratch = fmt::format("reinterpret_cast<{}*>(scratch)", cuda_type(dtype));
  return CudaKernel{
      .passes = {{fmt::format("{}::filter_gradient<{}, {}>(work, in0, in1, in2, {});", type_of(correlation, dtype),
                              divide_up(correlation.filter.columns, runs), parts, scratch),
                  warp * warps * parts, 0, warp * warps_a_block},
                 {fmt::format("reduce_by_threads<Reduction::sum, double, {}, {}, 1>(work, 1, {}, out0);", parts, size,
                              scratch),
                  size}},
      .scratch_bytes = parts * size * size_of(dtype)};
}

}  // namespace gibbsflow::ops
