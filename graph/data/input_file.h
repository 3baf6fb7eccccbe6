// The bytes of a binary data file, plain or gzipped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "gibbsflow/graph/data/files.h"

namespace gibbsflow {

// Offsets and sizes count unpacked bytes. Copies share the open file, and are for one thread at a time.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }

  // The first `count` bytes, or all of a shorter file.
  std::string head(size_t count) const;
  // The same, where a shorter file is an Error.
  std::string header(size_t count) const;
  // A file shorter than `size` is an Error. A whole file passes without being read.
  void require(uint64_t size) const;
  // The first `size` bytes, mapped if the file is plain and else unpacked into memory.
  std::shared_ptr<const char> load(uint64_t size) const;

  // Throws the Error "NAME: CAUSE".
  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  uint64_t stored_size() const;
  uint64_t unpack(char* out, uint64_t size) const;
  void check_size(uint64_t found, uint64_t wanted) const;

  std::string name_;
  std::shared_ptr<const Descriptor> file_;
  bool gzipped_ = false;
};

// An unsigned number of up to eight bytes.
inline uint64_t read_unsigned(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

}  // namespace gibbsflow
