#include <fmt/format.h>
#include <turbojpeg.h>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/image.h"
#include "gibbsflow/graph/data/input_file.h"

namespace gibbsflow {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view start_of_scan = "\xFF\xDA", end_of_image = "\xFF\xD9", exif_marker = "\xFF\xE1";

int find_orientation(std::string_view bytes) {
  for (size_t at = 2; at + 4 <= bytes.size() && bytes[at] == '\xFF' && bytes.substr(at, 2) != start_of_scan;) {
    const std::string_view segment = bytes.substr(at, 2 + read_unsigned(bytes.substr(at + 2, 2), true));
    if (segment.size() > 10 && segment.starts_with(exif_marker) && segment.substr(4, 6) == "Exif\0\0"sv) {
      return exif_orientation(segment.substr(10));
    }
    at += segment[1] == '\xFF' ? 1 : segment.size();  // a marker may be padded with 0xFF
  }
  return 1;
}

bool last_scan_ends(std::string_view bytes) {
  return bytes.find(end_of_image, bytes.rfind(start_of_scan)) != std::string_view::npos;
}

// CMYK files store the inks inverted, as Adobe's programs began to, so each colour is its sample dimmed by the black.
void cmyk_to_rgb(Image& image) {
  for (int64_t pixel = 0; pixel < image.rows * image.columns; ++pixel) {
    uint8_t* inks = image.samples.get() + 4 * pixel;
    for (int channel = 0; channel < 3; ++channel) inks[channel] = (inks[channel] * inks[3] + 127) / 255;
  }
}

[[noreturn]] void refuse(std::string_view cause) {
  throw Error(fmt::format("the JPEG image is damaged or unsupported ({}); replace or remove it", cause));
}

}  // namespace

bool is_jpeg(std::string_view head) { return head.starts_with("\xFF\xD8\xFF"); }

Image decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  int columns = 0, rows = 0, subsampling = 0, space = 0;
  std::string header_fault;
  if (tjDecompressHeader3(decoder.get(), data, bytes.size(), &columns, &rows, &subsampling, &space) != 0) {
    header_fault = tjGetErrorStr2(decoder.get());
  }
  if (rows <= 0 || columns <= 0) refuse(header_fault.empty() ? "it holds no pixels" : header_fault);

  const bool is_cmyk = space == TJCS_CMYK || space == TJCS_YCCK;
  const int format = is_cmyk ? TJPF_CMYK : space == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
  Image image{
      .rows = rows, .columns = columns, .channels = tjPixelSize[format], .orientation = find_orientation(bytes)};
  image.allocate();
  if (tjDecompress2(decoder.get(), data, bytes.size(), image.samples.get(), columns, 0, rows, format,
                    TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0) {
    // A warning about the header, such as stray bytes between its segments, leaves the pixels right. But only the first
    // warning is reported, and it would hide that the file is cut short.
    const std::string fault = tjGetErrorStr2(decoder.get());
    if (fault != header_fault) refuse(fault);
    if (!last_scan_ends(bytes)) refuse("the file is cut short");
  }
  if (is_cmyk) cmyk_to_rgb(image);
  return image;
}

}  // namespace gibbsflow
