#include "gibbsflow/graph/data/image.h"

#include <fmt/format.h>

#include <algorithm>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/input_file.h"

namespace gibbsflow {
namespace {

// The way through the stored pixels that gives the upright image.
struct Walk {
  int64_t rows, columns;
  int64_t start, row_step, column_step;
};

Walk upright_walk(const Image& image, bool transpose) {
  // Orientations 1 to 4 are flips of the stored image; 5 to 8 also exchange its rows and columns.
  const int flips = (image.orientation - 1) % 4;
  const bool exchanged = image.orientation > 4;
  const bool flip_rows = exchanged ? flips == 1 || flips == 2 : flips >= 2;
  const bool flip_columns = exchanged ? flips >= 2 : flips == 1 || flips == 2;
  Walk walk{image.rows, image.columns,
            (flip_rows ? (image.rows - 1) * image.columns : 0) + (flip_columns ? image.columns - 1 : 0),
            flip_rows ? -image.columns : image.columns, flip_columns ? -1 : 1};
  if (exchanged != transpose) {
    std::swap(walk.rows, walk.columns);
    std::swap(walk.row_step, walk.column_step);
  }
  return walk;
}

template <class PixelValue>
void fill(const Walk& walk, float* out, const PixelValue& value_of) {
  for (int64_t row = 0; row < walk.rows; ++row) {
    const int64_t first = walk.start + row * walk.row_step;
    for (int64_t column = 0; column < walk.columns; ++column) *out++ = value_of(first + column * walk.column_step);
  }
}

}  // namespace

void Image::allocate() {
  if (rows * columns > max_pixels) {
    throw Error(fmt::format("{} x {} pixels are too many: the limit is {} million; make the image smaller", rows,
                            columns, max_pixels / 1'000'000));
  }
  samples = std::make_unique_for_overwrite<uint8_t[]>(rows * row_bytes());
}

Tensor Image::to_maps(bool colour, bool transpose) const {
  const Walk walk = upright_walk(*this, transpose);
  const int maps = colour ? 3 : 1;
  Tensor result = Tensor::uninitialized({DType::float32, {maps, walk.rows, walk.columns}});
  const auto sample = [bytes = samples.get(), wide = sample_bytes == 2, step = channels](int64_t pixel, int channel) {
    const int64_t index = pixel * step + channel;
    return wide ? bytes[2 * index] << 8 | bytes[2 * index + 1] : int{bytes[index]};
  };
  for (int map = 0; map < maps; ++map) {
    float* out = result.values<float>().data() + map * rows * columns;
    if (colour || channels == 1) {
      const int channel = channels == 1 ? 0 : map;
      fill(walk, out, [&](int64_t pixel) { return static_cast<float>(sample(pixel, channel)); });
    } else {
      // Whole weights, so that a grey pixel keeps its value exactly.
      fill(walk, out, [&](int64_t pixel) {
        return static_cast<float>((299 * sample(pixel, 0) + 587 * sample(pixel, 1) + 114 * sample(pixel, 2)) * 0.001);
      });
    }
  }
  return result;
}

Image decode_image(std::string_view bytes) {
  if (is_png(bytes)) return decode_png(bytes);
  if (is_jpeg(bytes)) return decode_jpeg(bytes);
  throw Error(bytes.empty() ? "the file is empty; replace or remove it"
                            : "this is not a PNG or JPEG image; convert or remove it");
}

int exif_orientation(std::string_view exif) {
  const auto number = [&](uint64_t offset, size_t size) {
    return offset + size <= exif.size() ? read_unsigned(exif.substr(offset, size), exif.starts_with("MM")) : 0;
  };
  constexpr uint64_t orientation_tag = 0x0112, entry_size = 12;
  const uint64_t directory = number(4, 4), entries = number(directory, 2);
  for (uint64_t i = 0; i < entries; ++i) {
    const uint64_t entry = directory + 2 + i * entry_size, value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

}  // namespace gibbsflow
