#include "gibbsflow/graph/data/image_source.h"

#include <fmt/format.h>
#include <zlib.h>

#include <atomic>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/files.h"
#include "gibbsflow/graph/data/image.h"
#include "gibbsflow/graph/data/stored_array.h"
#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow {
namespace {

constexpr size_t max_file_bytes = size_t{1} << 30;

std::shared_ptr<Source> make_labels(const ImageFolder& folder, SourceOptions options) {
  StoredArray array = as_stored(Tensor::from({std::ssize(folder.labels)}, folder.labels), folder.name);
  array.class_names = folder.class_names;
  options.key.reset();
  return make_source(std::move(array), options);
}

class ImageSource final : public Source {
 public:
  ImageSource(ImageFolder folder, SourceOptions options) : folder_(std::move(folder)), options_(std::move(options)) {}

  Shape shape() const override { return {std::ssize(folder_.files), options_.colour ? 3 : 1, varies, varies}; }
  DType dtype() const override { return DType::float32; }
  void load() override {}

  void read(std::span<const int64_t> cases, int64_t case_size, DType dtype, void* out) const override {
    auto* to = static_cast<char*>(out);
    for (const int64_t index : cases) {
      const Decoded image = decode(index);
      check_size(index, image.maps.shape(), case_size);
      convert(index, image, dtype, to);
      to += case_size * size_of(dtype);
    }
  }

  Tensor read_case(int64_t index, DType dtype) const override {
    const Decoded image = decode(index);
    Tensor values = Tensor::uninitialized({dtype, image.maps.shape()});
    convert(index, image, dtype, values.data());
    return values;
  }

  std::string name() const override { return folder_.name; }
  std::string describe_case(int64_t index) const override { return folder_.files.at(index); }
  std::vector<std::string> class_names() const override { return folder_.class_names; }
  std::shared_ptr<Source> labels() const override {
    return folder_.labels.empty() ? nullptr : make_labels(folder_, {});
  }

  // Of the files' bytes, not their paths or dates, so that a copy of the folder counts as the same data.
  uint64_t fingerprint() const override {
    uint64_t hash = Conversion{options_.scale.value_or(0)}.fingerprint();
    for (const bool flag : {options_.colour, options_.transpose}) hash = kernels::scalar::mix(hash, flag);
    for (const std::string& file : folder_.files) {
      const std::string bytes = read_file(file, max_file_bytes);
      // Not a CRC, which would be blind to the chunks of a PNG file: each ends with its own.
      hash = kernels::scalar::mix(hash, adler32_z(1, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    }
    return hash;
  }

 private:
  struct Decoded {
    Tensor maps;
    Conversion conversion;
  };

  Decoded decode(int64_t index) const {
    const std::string& file = folder_.files.at(index);
    const std::string bytes = read_file(file, max_file_bytes);
    try {
      const Image image = decode_image(bytes);
      return {image.to_maps(options_.colour, options_.transpose),
              {options_.scale.value_or(pixel_scale(image.maximum()))}};
    } catch (const Error& error) {
      throw Error(file + ": " + error.what());
    }
  }

  void convert(int64_t index, const Decoded& image, DType dtype, void* out) const {
    const char* samples = bytes_of(image.maps).data();
    if (const auto refusal = image.conversion.apply(Element::float32, samples, image.maps.size(), dtype, out)) {
      throw Error(describe_case(index) + " " + *refusal);
    }
  }

  void check_size(int64_t index, const Shape& shape, int64_t case_size) const {
    // The count of values alone would let a portrait pass for a landscape, so the first image read fixes the rows.
    const bool fits = element_count(shape) == case_size;
    int64_t rows = varies;
    if (fits && (common_rows_.compare_exchange_strong(rows, shape[1]) || rows == shape[1])) return;
    throw Error(fmt::format(
        "{} has {} rows and {} columns, but {}; for images of different sizes, declare the input's rows and columns "
        "as null and use crop_or_pad or resize",
        describe_case(index), shape[1], shape[2],
        fits ? fmt::format("other images have {} and {}", rows, case_size / shape[0] / rows)
             : fmt::format("the input takes {} values a case, not {}", case_size, element_count(shape))));
  }

  ImageFolder folder_;
  SourceOptions options_;
  mutable std::atomic<int64_t> common_rows_ = varies;
};

}  // namespace

std::shared_ptr<Source> make_source(ImageFolder folder, const SourceOptions& options) {
  const std::string key = options.key.value_or(names_labels(options.input) ? "label" : "image");
  if (key != "image" && key != "label") {
    throw Error(fmt::format("{} has no key \"{}\"{}", folder.name, key, suggest(key, {"image", "label"}, "keys")));
  }
  if (options.labels_from) {
    throw Error(folder.name + ": \"labels_from\" is for arrays, and a folder's labels count from 0; remove it");
  }
  if (key == "image") return std::make_shared<ImageSource>(std::move(folder), options);
  if (folder.labels.empty()) {
    throw Error(folder.name + " has no labels; put the images in a sub-folder for each class");
  }
  return make_labels(folder, options);
}

}  // namespace gibbsflow
