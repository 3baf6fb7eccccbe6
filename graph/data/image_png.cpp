#include <fmt/format.h>
#include <png.h>

#include <cstdio>
#include <cstring>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/image.h"

namespace gibbsflow {
namespace {

// Uses libpng's full interface, because its simplified one changes samples by the file's gamma.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // libpng jumps back here on an error, so nothing below the setjmp may have a destructor.
  void read(Image& image) {
    if (!info_) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)))
      throw Error(fmt::format("the PNG image is damaged ({}); replace or remove it", fault_));
    png_set_read_fn(png_, this, on_read);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    image.rows = png_get_image_height(png_, info_);
    image.columns = png_get_image_width(png_, info_);
    image.channels = png_get_channels(png_, info_);
    image.sample_bytes = png_get_bit_depth(png_, info_) / 8;
    image.allocate();
    for (int64_t row = 0; row < passes * image.rows; ++row) {
      png_read_row(png_, image.samples.get() + row % image.rows * image.row_bytes(), nullptr);
    }
    png_read_end(png_, info_);
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_size, &exif);
    image.orientation = exif_orientation({reinterpret_cast<const char*>(exif), exif_size});
  }

 private:
  static void on_error(png_structp png, png_const_charp message) {
    std::snprintf(static_cast<PngReader*>(png_get_error_ptr(png))->fault_, sizeof fault_, "%s", message);
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file is cut short");
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  std::string_view rest_;
  char fault_[128] = {};
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool is_png(std::string_view head) { return head.starts_with("\x89PNG"); }

Image decode_png(std::string_view bytes) {
  Image image;
  PngReader(bytes).read(image);
  return image;
}

}  // namespace gibbsflow
