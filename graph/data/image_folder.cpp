#include "gibbsflow/graph/data/image_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "gibbsflow/graph/core/error.h"
#include "gibbsflow/graph/data/files.h"

namespace gibbsflow {
namespace {

namespace fs = std::filesystem;

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool has_image_extension(std::string_view name) {
  std::string extension(name.substr(std::min(name.rfind('.'), name.size())));
  for (char& letter : extension) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg" || extension == ".jpe" ||
         extension == ".jfif";
}

// Adds the folder's own images to `files`, and gives its sub-folders.
std::vector<fs::directory_entry> scan(const fs::path& folder, std::vector<std::string>& files) {
  std::vector<fs::directory_entry> sub_folders;
  std::error_code code, ignored;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end; entry.increment(code)) {
    const std::string& path = entry->path().native();
    if (last_part(path).starts_with('.')) continue;
    if (entry->is_directory(ignored)) {
      sub_folders.push_back(*entry);
    } else if (has_image_extension(last_part(path)) && !entry->is_other(ignored)) {
      files.push_back(path);
    }
  }
  if (code) refuse_unreadable(folder, code);
  return sub_folders;
}

void scan_deep(const fs::path& folder, std::vector<std::string>& files) {
  for (const fs::directory_entry& sub_folder : scan(folder, files)) {
    if (!sub_folder.is_symlink()) scan_deep(sub_folder, files);  // links could form a loop
  }
}

}  // namespace

ImageFolder list_image_folder(const fs::path& folder) {
  std::vector<std::string> loose;
  std::map<std::string, std::vector<std::string>> classes;
  for (const fs::directory_entry& sub_folder : scan(folder, loose)) {
    scan_deep(sub_folder, classes[sub_folder.path().filename()]);
  }
  ImageFolder result{folder.string()};
  for (auto& [name, files] : classes) {
    if (files.empty()) continue;
    std::ranges::sort(files);
    std::ranges::move(files, std::back_inserter(result.files));
    result.labels.resize(result.files.size(), std::ssize(result.class_names));
    result.class_names.push_back(name);
  }
  if (result.files.empty()) {
    std::ranges::sort(loose);
    result.files = std::move(loose);
  } else if (loose.size() >= result.files.size()) {  // fewer are strays, such as a montage of the classes
    throw Error(fmt::format(
        "{} holds {} images of its own and {} in sub-folders such as \"{}\"; keep them all in one folder, or all in "
        "a sub-folder for each class",
        result.name, loose.size(), result.files.size(), result.class_names[0]));
  }
  if (result.files.empty()) {
    throw Error(result.name + " holds no PNG or JPEG images; name a folder of images, or an array file itself");
  }
  return result;
}

}  // namespace gibbsflow
