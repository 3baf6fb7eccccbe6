#include "gibbsflow/graph/folder/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <sstream>
#include <thread>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_list_bytes = size_t{16} << 20;

bool make_folder(const fs::path& path) {
  std::error_code code;
  const bool made = fs::create_directories(path, code);
  if (code == std::errc::not_a_directory || code == std::errc::file_exists) {
    throw Error(fmt::format("{} cannot be a folder, since a file is in the way; choose another --out", path.string()));
  }
  if (code) throw std::system_error(code, "cannot make the folder " + path.string());
  return made;
}

int open_folder(const fs::path& path) {
  make_folder(path);
  const int number = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (number < 0) throw std::system_error(errno, std::generic_category(), "cannot open the folder " + path.string());
  return number;
}

// Waits a second, since a run that was just killed holds its lock until the system has cleared it away.
bool take_lock(const Descriptor& folder) {
  for (int tries = 0; tries < 50; ++tries) {
    // Any other failure is let pass: some cluster file systems have no locks.
    if (::flock(folder.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return false;
}

// The list decides what is removed, and a folder may have come from anywhere.
bool stays_inside(const fs::path& name) {
  return !name.empty() && name.is_relative() && std::none_of(name.begin(), name.end(), [](const fs::path& part) {
    return part.empty() || part.native().starts_with('.');
  });
}

fs::path numbered(const fs::path& stem, int64_t number) { return fmt::format("{}-{}", stem.string(), number); }

int64_t highest_number(const fs::path& stem) {
  const std::string prefix = stem.filename().string() + "-";
  int64_t highest = 0;
  std::error_code code;
  for (fs::directory_iterator entry(stem.parent_path(), code), end; !code && entry != end; entry.increment(code)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    int number = 0;
    const char* last = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), last, number).ptr == last) {
      highest = std::max<int64_t>(highest, number);
    }
  }
  return highest;
}

}  // namespace

RunFolder::RunFolder(fs::path path) : path_(std::move(path)), lock_(open_folder(path_)) {
  if (!take_lock(lock_)) {
    throw Error(fmt::format("another run is using {}; wait for it, or choose another --out", path_.string()));
  }
  std::istringstream lines(has(list) ? read_file(path_ / list, max_list_bytes) : "");
  for (std::string name; std::getline(lines, name);) {
    if (stays_inside(name)) listed_.insert(name);
  }
}

std::optional<fs::path> RunFolder::latest_numbered(const fs::path& stem) {
  const int64_t highest = highest_number(stem);
  return highest > 0 ? std::optional(numbered(stem, highest)) : std::nullopt;
}

fs::path RunFolder::make_numbered(const fs::path& stem) {
  int64_t number = highest_number(stem) + 1;
  while (!make_folder(numbered(stem, number))) ++number;  // another run may start at the same moment
  return numbered(stem, number);
}

bool RunFolder::has(const std::string& name) const {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path_ / name, ignored));
}

RunFolder::Names RunFolder::ours() const {
  Names names = listed_;
  std::erase_if(names, [&](const std::string& name) { return !has(name); });
  return names;
}

void RunFolder::require_free(const Names& names) const {
  const auto refuse = [&](const std::string& name) {
    throw Error(fmt::format("this run would replace {}, which no run wrote; move it, or choose another --out",
                            (path_ / name).string()));
  };
  for (const std::string& name : names) {
    const std::string parent = fs::path(name).parent_path();
    if (has(name) && !listed_.contains(name)) refuse(name);
    if (has(parent) && !listed_.contains(parent) && !fs::is_directory(path_ / parent)) refuse(parent);
  }
}

void RunFolder::remove(const Names& names) {
  // Those that vouch for the others go first, in case of a kill.
  std::vector<std::string> ordered{model, checkpoint};
  std::erase_if(ordered, [&](const std::string& name) { return !names.contains(name); });
  ordered.insert(ordered.end(), names.begin(), names.end());
  for (const fs::path name : ordered) {
    std::error_code code;
    fs::remove(path_ / name, code);
    if (code) throw std::system_error(code, "cannot remove " + (path_ / name).string());
    if (name.has_parent_path()) ::rmdir((path_ / name.parent_path()).c_str());
  }
}

void RunFolder::claim(const Names& names) {
  listed_ = ours();
  listed_.insert(names.begin(), names.end());
  write_file(path_ / list, {fmt::format("{}\n", fmt::join(listed_, "\n"))});
}

}  // namespace gibbsflow
