#include "gibbsflow/graph/data/picture.h"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cmath>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/files.h"

namespace gibbsflow {
namespace {

constexpr int64_t max_tiles = 1024;
constexpr int64_t visible_side = 64;  // small tiles are enlarged up to this many pixels
constexpr int64_t border = 2;
constexpr uint8_t border_shade = 64;  // apart from black, white and the mid-grey of zero

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t square_side(int64_t area) { return static_cast<int64_t>(std::ceil(std::sqrt(area))); }

struct Tiling {
  int64_t count, channels, rows, columns;
  int64_t map_size;  // less than rows * columns where a flat case leaves its last row short

  int64_t tile_size() const { return channels * map_size; }
};

Tiling tiling_of(const Tensor& tiles) {
  const Shape& shape = tiles.shape();
  if (shape.size() < 2 || shape.size() > 4 || tiles.size() == 0) {
    throw Error(
        fmt::format("a picture needs the shape [n, size], [n, rows, columns] or [n, maps, rows, columns], not {}",
                    to_string(shape)));
  }
  const bool flat = shape.size() == 2;
  const int64_t columns = flat ? square_side(shape[1]) : shape.back();
  const int64_t map_size = flat ? shape[1] : shape.end()[-2] * columns;
  const int64_t channels = shape.size() == 4 && shape[1] == 3 ? 3 : 1;
  return {std::min(tiles.size() / map_size / channels, max_tiles), channels, divide_up(map_size, columns), columns,
          map_size};
}

struct Range {
  double low = 0, high = 0;
};

// Of the finite values, and zero.
Range range_of(const Tensor& tiles, int64_t begin, int64_t end) {
  Range range;
  for (int64_t i = begin; i < end; ++i) {
    const double value = tiles.at(i);
    if (std::isfinite(value)) range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

uint8_t shade(double value, const Range& range, Contrast contrast) {
  if (contrast != Contrast::unit) value = value == 0 ? 0.5 : 0.5 + 0.5 * value / std::max(range.high, -range.low);
  return value > 0 ? static_cast<uint8_t>(std::lround(std::min(value, 1.0) * 255)) : 0;  // a NaN is black
}

struct Canvas {
  int64_t height, width, channels;
  std::vector<uint8_t> samples = std::vector<uint8_t>(height * width * channels, border_shade);

  void fill_square(int64_t top, int64_t left, int64_t side, int64_t channel, uint8_t value) {
    for (int64_t row = top; row < top + side; ++row) {
      for (int64_t column = left; column < left + side; ++column)
        samples[(row * width + column) * channels + channel] = value;
    }
  }
};

Canvas draw(const Tensor& tiles, Contrast contrast) {
  const Tiling tiling = tiling_of(tiles);
  Range range = range_of(tiles, 0, tiling.count * tiling.tile_size());
  if (contrast == Contrast::automatic) contrast = range.low >= 0 && range.high <= 1 ? Contrast::unit : Contrast::each;

  const int64_t zoom = std::max<int64_t>(1, visible_side / std::max(tiling.rows, tiling.columns));
  const int64_t cell_height = tiling.rows * zoom + border, cell_width = tiling.columns * zoom + border;
  const int64_t across = square_side(tiling.count);
  Canvas canvas{divide_up(tiling.count, across) * cell_height + border, across * cell_width + border, tiling.channels};
  for (int64_t tile = 0; tile < tiling.count; ++tile) {
    const int64_t first = tile * tiling.tile_size();
    if (contrast == Contrast::each) range = range_of(tiles, first, first + tiling.tile_size());
    const int64_t top = tile / across * cell_height + border, left = tile % across * cell_width + border;
    for (int64_t i = 0; i < tiling.tile_size(); ++i) {
      const int64_t pixel = i % tiling.map_size;
      canvas.fill_square(top + pixel / tiling.columns * zoom, left + pixel % tiling.columns * zoom, zoom,
                         i / tiling.map_size, shade(tiles.at(first + i), range, contrast));
    }
  }
  return canvas;
}

}  // namespace

void write_picture(const std::filesystem::path& path, const Tensor& tiles, Contrast contrast) {
  const Canvas canvas = draw(tiles, contrast);
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(canvas.width),
                     .height = static_cast<png_uint_32>(canvas.height),
                     .format = canvas.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, canvas.samples.data(), 0, nullptr)) {
    throw Error(fmt::format("cannot draw {} as {} x {} pixels ({}); draw fewer or smaller tiles", path.string(),
                            canvas.height, canvas.width, image.message));
  }
  write_file(path, {{bytes.data(), size}});
}

}  // namespace gibbsflow
