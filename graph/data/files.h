// Whole files in and out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gibbsflow {

// A file that is missing, unreadable or longer than `max_bytes` is an Error.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

// Writes the parts to a temporary file, syncs it and renames it, so `path` is always whole: the old or the new. Makes
// the parent folders. A failure is a std::system_error that names the path, and leaves no temporary file.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& parts);

}  // namespace gibbsflow
