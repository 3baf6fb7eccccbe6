// The bytes of small data files, put together from the formats' specifications without the library's writers.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow::testing {

template <class T>
std::string little_endian(const std::vector<T>& values) {
  const auto* bytes = reinterpret_cast<const char*>(values.data());
  return {bytes, bytes + values.size() * sizeof(T)};
}

template <class T>
std::string big_endian(const std::vector<T>& values) {
  std::string bytes = little_endian(values);
  for (auto at = bytes.begin(); at != bytes.end(); at += sizeof(T)) std::reverse(at, at + sizeof(T));
  return bytes;
}

inline std::string octets(const std::vector<uint8_t>& values) { return little_endian(values); }

// `type` and `shape` are in Python's words: "<f4", "(2, 3)".
inline std::string npy_bytes(const std::string& type, const std::string& shape, const std::string& elements,
                             bool fortran_order = false, uint8_t version = 1) {
  const std::string header = "{'descr': " + (type[0] == '[' ? type : "'" + type + "'") +
                             ", 'fortran_order': " + (fortran_order ? "True" : "False") + ", 'shape': " + shape +
                             ", }\n";
  return "\x93NUMPY" + octets({version, 0}) + little_endian<size_t>({header.size()}).substr(0, version == 1 ? 2 : 4) +
         header + elements;
}

inline std::string idx_bytes(uint8_t type, const std::vector<uint32_t>& shape, const std::string& elements) {
  return octets({0, 0, type, static_cast<uint8_t>(shape.size())}) + big_endian(shape) + elements;
}

inline uint32_t checksum(const std::string& bytes) {
  return crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

inline std::string zlib_bytes(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(0, size);
}

inline std::string gzip_bytes(const std::string& bytes) {
  const std::string packed = zlib_bytes(bytes);
  return octets({0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3}) + packed.substr(2, packed.size() - 6) +
         little_endian<uint32_t>({checksum(bytes), static_cast<uint32_t>(bytes.size())});
}

inline std::string png_chunk(const std::string& type, const std::string& content) {
  return big_endian<uint32_t>({static_cast<uint32_t>(content.size())}) + type + content +
         big_endian<uint32_t>({checksum(type + content)});
}

struct SamplePng {
  uint32_t rows = 1;
  uint32_t columns = 1;
  std::vector<std::string> lines;
  uint8_t colour_type = 0;  // 0 grey, 2 RGB, 3 palette, 4 grey and alpha, 6 RGB and alpha
  uint8_t depth = 8;
  bool interlaced = false;
  std::string chunks;

  std::string bytes() const {
    std::string unfiltered;
    for (const std::string& line : lines) unfiltered += '\0' + line;
    return "\x89PNG\r\n\x1A\n" +
           png_chunk("IHDR", big_endian<uint32_t>({columns, rows}) + octets({depth, colour_type, 0, 0, interlaced})) +
           chunks + png_chunk("IDAT", zlib_bytes(unfiltered)) + png_chunk("IEND", "");
  }
};

inline std::string one_pixel_png(uint8_t value) { return SamplePng{.lines = {octets({value})}}.bytes(); }

using Numbers = std::vector<double>;

inline Numbers numbers_of(const Tensor& tensor) {
  Numbers values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.at(static_cast<int64_t>(i));
  return values;
}

}  // namespace gibbsflow::testing
