#include "gibbsflow/graph/data/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Looks for a near name where the path first leaves what exists.
std::string suggest_path(fs::path path) {
  constexpr size_t most_compared = 10000;
  std::error_code code;
  while (path.has_relative_path() && path.has_parent_path() && !fs::exists(path.parent_path(), code)) {
    path = path.parent_path();
  }
  std::vector<std::string> names;
  for (fs::directory_iterator entry(folder_of(path), code), end; !code && entry != end && names.size() < most_compared;
       entry.increment(code)) {
    std::string name = entry->path().filename();
    if (!name.starts_with('.')) names.push_back(std::move(name));
  }
  if (names.empty()) return {};
  std::ranges::sort(names);
  return suggest(path.filename().string(), names,
                 "in " + fs::absolute(folder_of(path), code).lexically_normal().string());
}

[[noreturn]] void fail_to_write(const fs::path& path, int number = errno) {
  throw std::system_error(number, std::generic_category(), "cannot write " + path.string());
}

// Waits for any other writer. Returns false if that one has since renamed the file.
bool lock(const Descriptor& file, const fs::path& name) {
  if (::flock(file.number(), LOCK_EX) != 0) return errno != EINTR;  // some cluster file systems have no locks
  struct stat opened = {}, named = {};
  return ::fstat(file.number(), &opened) == 0 && ::stat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

bool write_all(const Descriptor& file, const std::vector<std::string_view>& parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t written = ::write(file.number(), part.data(), part.size());
      if (written < 0 && errno != EINTR) return false;
      part.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }
  return true;
}

}  // namespace

void refuse_unreadable(const fs::path& path, std::error_code code) {
  if (path.empty()) throw Error("the path of a file is empty");
  if (code == std::errc::no_such_file_or_directory) {
    throw Error(fmt::format("{} does not exist{}", path.string(), suggest_path(path)));
  }
  throw Error(fmt::format("cannot read {}: {}", path.string(), code.message()));
}

Descriptor::Descriptor(const fs::path& path) : number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (number_ < 0) refuse_unreadable(path, {errno, std::generic_category()});
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  const Descriptor file(path);
  std::string content;
  char block[1 << 14];
  while (const ssize_t count = ::read(file.number(), block, sizeof block)) {
    if (count < 0 && errno != EINTR) refuse_unreadable(path, {errno, std::generic_category()});
    content.append(block, std::max<ssize_t>(count, 0));
    if (content.size() > max_bytes) {
      throw Error(fmt::format("{} is too long: the limit for this kind of file is {} bytes", path.string(), max_bytes));
    }
  }
  return content;
}

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  const fs::path folder = folder_of(path);
  std::error_code code;
  fs::create_directories(folder, code);
  if (code) fail_to_write(path, code.value());
  // A fixed name, so that what a killed run leaves behind is taken over by the next and does not pile up.
  const fs::path temporary = folder / ("." + path.filename().string() + ".partial");
  while (true) {
    const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (file.number() < 0) fail_to_write(path);
    if (!lock(file, temporary)) continue;
    if (::ftruncate(file.number(), 0) == 0 && write_all(file, parts) && ::fsync(file.number()) == 0 &&
        ::rename(temporary.c_str(), path.c_str()) == 0) {
      break;
    }
    const int cause = errno;
    ::unlink(temporary.c_str());
    fail_to_write(path, cause);
  }
  // Makes the new name last. The file is whole either way, so a folder that cannot be synced is no failure.
  ::fsync(Descriptor(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)).number());
}

}  // namespace gibbsflow
