// The list of a folder's images and their classes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace gibbsflow {

struct ImageFolder {
  std::string name;
  std::vector<std::string> files;        // paths, by class and then by name
  std::vector<int64_t> labels;           // one a file, or none if there are no classes
  std::vector<std::string> class_names;  // the sub-folders that hold images, sorted bytewise
};

// Passes over hidden files and those without an image's extension. A folder without images is an Error.
ImageFolder list_image_folder(const std::filesystem::path& folder);

}  // namespace gibbsflow
