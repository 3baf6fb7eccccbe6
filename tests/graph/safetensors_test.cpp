#include "gibbsflow/graph/data/safetensors.h"

#include <doctest/doctest.h>

#include <cmath>

#include "tests/support/error_message.h"
#include "tests/support/sample_files.h"
#include "tests/support/scratch_folder.h"

namespace gibbsflow::testing {
namespace {

std::string file_bytes(const std::string& header, const std::string& elements) {
  return little_endian<uint64_t>({header.size()}) + header + elements;
}

TEST_CASE("safetensors: files are written aligned, and read back") {
  const ScratchFolder folder;
  write_safetensors(folder / "m", {{{"a", Tensor::from<float>({1}, {0.5})}, {"b", Tensor::from<int64_t>({}, {-7})}},
                                   {{"k", "\"v\""}}});
  std::string header =
      R"({"__metadata__": {"k": "\"v\""}, "b": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]}, )"
      R"("a": {"dtype": "F32", "shape": [1], "data_offsets": [8, 12]}})";
  while (header.size() % 8 != 0) header += ' ';
  CHECK(folder.read("m") == file_bytes(header, little_endian<int64_t>({-7}) + little_endian<float>({0.5})));
  const TensorFile file = read_safetensors(folder / "m");
  CHECK(file.metadata.at("k") == "\"v\"");
  CHECK(file.tensors.at("a").values<float>()[0] == 0.5);
  CHECK(file.tensors.at("b").type() == Type{DType::int64, {}});
}

TEST_CASE("safetensors: narrow types are widened") {
  const ScratchFolder folder;
  const auto read = [&](const std::string& type, const std::string& elements) {
    const std::string header =
        R"({"t":{"dtype":")" + type + R"(","shape":[3],"data_offsets":[0,)" + std::to_string(elements.size()) + "]}}";
    return numbers_of(read_safetensors(folder.write("m", file_bytes(header, elements))).tensors.at("t"));
  };
  CHECK(read("BOOL", octets({1, 0, 1})) == Numbers{1, 0, 1});
  CHECK(read("F16", little_endian<uint16_t>({0x3800, 0xFC00, 0})) == Numbers{0.5, -HUGE_VAL, 0});
  CHECK(read("BF16", little_endian<uint16_t>({0x3FC0, 0xFF80, 0x4049})) == Numbers{1.5, -HUGE_VAL, 3.140625});
  CHECK(read("F8_E4M3", octets({0x7E, 0xB8, 1})) == Numbers{448, -1, 0x1p-9});
  CHECK(std::isnan(read("F8_E4M3", octets({0x7F, 0, 0}))[0]));
  CHECK(read("F8_E5M2", octets({0x7B, 0x7C, 1})) == Numbers{57344, HUGE_VAL, 0x1p-16});
  CHECK_ERROR(read("C64", "abc"), "tensor \"t\" has the type C64");
  CHECK_ERROR(read("F32", "abc"), "do not fit its shape [3]");
}

TEST_CASE("safetensors: damaged files are refused") {
  const ScratchFolder folder;
  const auto read = [&](const std::string& bytes) { return read_safetensors(folder.write("m", bytes)); };
  const std::string entry = R"({"dtype":"U8","shape":[2],"data_offsets":[0,2]})";
  const std::string whole = file_bytes("{\"a\":" + entry + "}", "xy");
  for (size_t size = 0; size < whole.size(); ++size) CHECK_ERROR(read(whole.substr(0, size)), "cut short");
  CHECK_ERROR(read(file_bytes("{\"a\":" + entry + ",\"b\":" + entry + "}", "xy")), "overlaps");
  CHECK_ERROR(read(npy_bytes("|u1", "(1,)", "a")), "not a safetensors file");
}

}  // namespace
}  // namespace gibbsflow::testing
