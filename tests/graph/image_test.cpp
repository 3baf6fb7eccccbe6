#include "gibbsflow/graph/data/source.h"

#include <doctest/doctest.h>
#include <turbojpeg.h>

#include "tests/support/error_message.h"
#include "tests/support/sample_files.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

Tensor decode(const std::string& bytes, const SourceOptions& options = {.scale = 1}) {
  const ScratchFolder folder;
  return open_source(folder.write("picture", bytes), options)->read_case(0, DType::float32);
}

// 16 rows and 24 columns of one colour.
std::string jpeg_bytes(const std::vector<uint8_t>& pixel, int format) {
  std::vector<uint8_t> pixels;
  for (int i = 0; i < 16 * 24; ++i) pixels.insert(pixels.end(), pixel.begin(), pixel.end());
  const std::unique_ptr<void, int (*)(tjhandle)> encoder(tjInitCompress(), tjDestroy);
  std::vector<uint8_t> bytes(1 << 16);
  uint8_t* out = bytes.data();
  unsigned long size = bytes.size();
  REQUIRE(tjCompress2(encoder.get(), pixels.data(), 24, 0, 16, format, &out, &size,
                      format == TJPF_GRAY ? TJSAMP_GRAY : TJSAMP_444, 100, TJFLAG_NOREALLOC) == 0);
  return octets(bytes).substr(0, size);
}

std::string exif_bytes(uint16_t orientation) {
  return "MM" + big_endian<uint16_t>({42, 0, 8, 1, 0x0112, 3, 0, 1, orientation, 0, 0, 0});
}

TEST_CASE("images: every kind of PNG gives its stored samples") {
  const auto samples = [](const SamplePng& png) { return numbers_of(decode(png.bytes())); };
  CHECK(samples({1, 2, {octets({7, 200})}, 0, 8, false, png_chunk("gAMA", big_endian<uint32_t>({100000}))}) ==
        Numbers{7, 200});
  CHECK(samples({1, 3, {octets({0b10100000})}, 0, 1}) == Numbers{255, 0, 255});
  CHECK(samples({1, 2, {octets({50, 0, 60, 128})}, 4}) == Numbers{50, 60});
  CHECK(samples({2, 2, {octets({1}), octets({2}), octets({3, 4})}, 0, 8, true}) == Numbers{1, 2, 3, 4});
  const std::string palette = png_chunk("PLTE", octets({9, 9, 9, 30, 30, 30})) + png_chunk("tRNS", octets({0}));
  CHECK(samples({1, 2, {octets({0x10})}, 3, 4, false, palette}) == Numbers{30, 9});

  const std::string deep = SamplePng{1, 2, {big_endian<uint16_t>({258, 65535})}, 0, 16}.bytes();
  CHECK(numbers_of(decode(deep, {})) == Numbers{258.0F / 65535, 1});
  const std::string coloured = SamplePng{1, 2, {octets({100, 0, 0, 255, 0, 200, 50, 9})}, 6}.bytes();
  CHECK(numbers_of(decode(coloured)) == Numbers{29.9F, 123.1F});
  CHECK(numbers_of(decode(coloured, {.scale = 1, .colour = true})) == Numbers{100, 0, 0, 200, 0, 50});
  CHECK(numbers_of(decode(one_pixel_png(51), {.colour = true})) == Numbers(3, 0.2F));
}

TEST_CASE("images: JPEG in grey, colour and CMYK") {
  const auto check = [](const std::string& bytes, const Numbers& expected) {
    const Tensor image = decode(bytes, {.scale = 1, .colour = true});
    REQUIRE(image.shape() == Shape{3, 16, 24});
    for (int map = 0; map < 3; ++map) CHECK(std::abs(image.at(map * 16 * 24) - expected[map]) <= 2);
  };
  check(jpeg_bytes({77}, TJPF_GRAY), {77, 77, 77});
  check(jpeg_bytes({200, 100, 50}, TJPF_RGB), {200, 100, 50});
  check(jpeg_bytes({200, 100, 50, 51}, TJPF_CMYK), {40, 20, 10});
  check(jpeg_bytes({77}, TJPF_GRAY).insert(20, "stray"), {77, 77, 77});
}

TEST_CASE("images: EXIF orientations are turned upright") {
  const Numbers upright[] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
                             {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  SamplePng png{2, 3, {octets({1, 2, 3}), octets({4, 5, 6})}};
  CHECK(numbers_of(decode(png.bytes(), {.scale = 1, .transpose = true})) == upright[4]);
  for (uint16_t orientation = 1; orientation <= 8; ++orientation) {
    png.chunks = png_chunk("eXIf", exif_bytes(orientation));
    CHECK(numbers_of(decode(png.bytes())) == upright[orientation - 1]);
  }
  const std::string segment = octets({0xFF, 0xE1, 0, 34}) + "Exif" + octets({0, 0}) + exif_bytes(6);
  CHECK(decode(jpeg_bytes({77}, TJPF_GRAY).insert(20, segment)).shape() == Shape{1, 24, 16});
}

TEST_CASE("images: a damaged or vast image is an error that names the file") {
  const std::string png = one_pixel_png(1), jpeg = jpeg_bytes({77}, TJPF_GRAY);
  for (const std::string& bytes : {png, jpeg, std::string(jpeg).insert(20, "stray")}) {
    for (size_t size = 4; size < bytes.size(); size += 3) CHECK_ERROR(decode(bytes.substr(0, size)), "picture: the ");
  }
  CHECK_ERROR(decode(SamplePng{20000, 20000, {"a"}}.bytes()), "the limit is 100 million");
}

TEST_CASE("images: a folder's classes are its sub-folders, sorted bytewise, without strays") {
  const ScratchFolder folder;
  folder.write("ant/b.PNG", one_pixel_png(3));
  folder.write("ant/a.jpg", one_pixel_png(2));
  folder.write("ant/more/c.png", one_pixel_png(4));
  folder.write("Zebra/z.png", one_pixel_png(1));
  for (const char* stray : {"ant/._a.jpg", "ant/Thumbs.db", ".cache/a.png", "Notes/a.txt", "montage.png"}) {
    folder.write(stray, "junk");
  }
  const auto images = open_source(folder.path(), {.scale = 1}), labels = open_source(folder.path(), {"labels"});
  CHECK(images->shape() == Shape{4, 1, Source::varies, Source::varies});
  CHECK(labels->class_names() == std::vector<std::string>{"Zebra", "ant"});
  CHECK(images->describe_case(1) == (folder / "ant/a.jpg").string());
  const std::vector<int64_t> cases = {3, 0, 1, 2};
  Numbers values(4);
  images->read(cases, 1, DType::float64, values.data());
  CHECK(values == Numbers{4, 1, 2, 3});
  labels->load();
  labels->read(cases, 1, DType::float64, values.data());
  CHECK(values == Numbers{1, 0, 1, 1});

  const uint64_t before = images->fingerprint();
  folder.write("ant/b.PNG", one_pixel_png(9));
  CHECK(images->fingerprint() != before);
  CHECK_ERROR(open_source(folder.path(), {.key = "labels"}), "did you mean \"label\"?");
  CHECK_ERROR(open_source(folder / "Zebra", {"label"}), "has no labels");
  CHECK_ERROR(open_source(folder / "ant"), "2 images of its own and 1 in sub-folders");
  CHECK_ERROR(open_source(folder / "Notes"), "holds no PNG or JPEG images");
}

TEST_CASE("images: those read together must have one size") {
  const ScratchFolder folder;
  folder.write("a.png", SamplePng{1, 2, {"ab"}}.bytes());
  folder.write("b.png", SamplePng{2, 1, {"a", "b"}}.bytes());
  folder.write("c.png", one_pixel_png(0));
  const auto images = open_source(folder.path());
  float out[2];
  const auto read = [&](int64_t index) { images->read({&index, 1}, 2, DType::float32, out); };
  read(0);
  CHECK_ERROR(read(1), "b.png has 2 rows and 1 columns, but other images have 1 and 2");
  CHECK_ERROR(read(2), "as null and use crop_or_pad or resize");
  CHECK(images->read_case(1, DType::float32).shape() == Shape{1, 2, 1});
}

}  // namespace
}  // namespace gibbsflow::testing
