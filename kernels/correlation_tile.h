// How a warp of the CUDA correlation divides its work. The host chooses one, and the kernel is compiled for it.
#pragma once

namespace gibbsflow::kernels {

struct CorrelationTile {
  int rows, columns;              // the results that a lane holds
  int lanes_down, lanes_across;   // at most 32 in all
  int chunk_rows, chunk_columns;  // the taps that are applied at a time
  int stride;                     // between the rows of the patch in shared memory

  constexpr int height() const { return rows * lanes_down; }
  constexpr int width() const { return columns * lanes_across; }
  constexpr int patch_rows() const { return height() + chunk_rows - 1; }
  constexpr int patch_columns() const { return width() + chunk_columns - 1; }
  constexpr int weight_elements() const { return (chunk_rows * chunk_columns + 3) / 4 * 4; }
  constexpr int shared_elements() const { return weight_elements() + (patch_rows() * stride + 3) / 4 * 4; }
};

}  // namespace gibbsflow::kernels
