// PNG and JPEG files, decoded.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

// Samples as the file stores them: no gamma or colour profile is applied, and alpha is dropped.
struct Image {
  static constexpr int64_t max_pixels = 100'000'000;

  int64_t rows = 0;
  int64_t columns = 0;
  int channels = 1;                    // grey; red, green and blue; or those and a fourth that is not used
  int sample_bytes = 1;                // 1, or 2 in big-endian order
  int orientation = 1;                 // EXIF's number, 1 to 8
  std::unique_ptr<uint8_t[]> samples;  // [rows, columns, channels]

  int maximum() const { return sample_bytes == 1 ? 255 : 65535; }
  int64_t row_bytes() const { return columns * channels * sample_bytes; }
  void allocate();  // more than `max_pixels` is an Error

  // The samples turned upright and unscaled, as float32 [maps, rows, columns]: three maps, or one of Rec. 601 luma.
  Tensor to_maps(bool colour, bool transpose) const;
};

bool is_png(std::string_view head);
bool is_jpeg(std::string_view head);

// These throw Errors that leave the file for the caller to name.
Image decode_image(std::string_view bytes);  // either format
Image decode_png(std::string_view bytes);
Image decode_jpeg(std::string_view bytes);

// The orientation in an EXIF block, from its TIFF header on; 1 if it has none.
int exif_orientation(std::string_view exif);

}  // namespace gibbsflow
