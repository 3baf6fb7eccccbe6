// The folder that receives a run's results: who may write in it, and which of its files are ours.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "gibbsflow/graph/data/files.h"

namespace gibbsflow {

// Holds the folder's lock while it lives; a folder that another run holds is an Error.
class RunFolder {
 public:
  using Names = std::set<std::string>;  // paths within the folder

  static constexpr const char* model = "model.safetensors";
  static constexpr const char* checkpoint = "checkpoint.safetensors";
  static constexpr const char* metrics = "metrics.jsonl";
  static constexpr const char* graph = "graph_as_run.json";
  static constexpr const char* trace = "trace.json";
  static constexpr const char* list = "gibbsflow_files.txt";  // of the files that runs wrote here, one a line

  // Makes the folder if need be.
  explicit RunFolder(std::filesystem::path path);

  // STEM-N with the highest N that exists, if any does.
  static std::optional<std::filesystem::path> latest_numbered(const std::filesystem::path& stem);
  // Makes the one after that.
  static std::filesystem::path make_numbered(const std::filesystem::path& stem);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  // The files here that runs wrote.
  Names ours() const;
  // It is an Error if writing these would replace anything that no run wrote.
  void require_free(const Names& names) const;
  // Removes these files of ours, and the folders that this empties.
  void remove(const Names& names);
  // Lists these as ours. It comes before writing them, so that a kill leaves none unlisted.
  void claim(const Names& names);

 private:
  bool has(const std::string& name) const;

  std::filesystem::path path_;
  Descriptor lock_;
  Names listed_;
};

}  // namespace gibbsflow
