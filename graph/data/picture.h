// Grids of filters and samples, as PNG files.
#pragma once

#include <filesystem>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

enum class Contrast {
  automatic,  // `unit` if every value is in [0, 1], else `each`
  unit,       // 0 is black and 1 is white
  shared,     // one scale for all tiles, with zero as mid-grey
  each,       // the same, tile by tile
};

// `tiles` is [n, rows, columns]; or [n, maps, rows, columns], in colour if there are three maps and else a tile a map;
// or [n, size], as squares where `size` is one and else wrapped to near-squares. The first 1,024 tiles are drawn.
void write_picture(const std::filesystem::path& path, const Tensor& tiles, Contrast contrast);

}  // namespace gibbsflow
