// Whole files in and out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace gibbsflow {

// The Error for a path that the system would not open or read. A missing one gets a near name from its folder.
[[noreturn]] void refuse_unreadable(const std::filesystem::path& path, std::error_code code);

// An open file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  explicit Descriptor(const std::filesystem::path& path);  // for reading; a failure is an Error
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A file that is missing, unreadable or longer than `max_bytes` is an Error.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

// Writes the parts to a temporary file, syncs it and renames it, so `path` is always whole: the old or the new. Makes
// the parent folders. A failure is a std::system_error that names the path, and leaves no temporary file.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

}  // namespace gibbsflow
