// A graph file with its imports and the values of its params.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gibbsflow/graph/core/registry.h"
#include "gibbsflow/graph/format/definition.h"

namespace gibbsflow {

// A value: copies are cheap, have their own params, and may be used from different threads.
class Model {
 public:
  static constexpr size_t max_file_bytes = size_t{16} << 20;
  static constexpr size_t max_import_depth = 32;

  // `graph` is a path, or the name of one of the registry's graphs.
  static Model load(const std::string& graph, std::shared_ptr<const Registry> registry);
  // `path` names the text in messages, and is where imports start from.
  static Model parse(std::string_view text, const std::filesystem::path& path,
                     std::shared_ptr<const Registry> registry);

  // An unknown name is an Error.
  Model& set(const std::string& param, Json value);
  // Gives a value to each param that `values` names and set() has not been called for.
  Model& set_defaults(const Json& values);

  const Json& params() const { return params_; }
  const GraphDefinition& definition() const;
  const Registry& registry() const;
  const std::vector<std::string>& unmentioned_names() const;  // of nodes and variables

  // One of the registry's models, parsed at its first use; nullptr if there is none of that name.
  const GraphDefinition* library_graph(const std::string& name) const;

  // The graph as one file that runs the same anywhere: imports inlined, and the params' present values as defaults.
  Json as_run() const;

 private:
  struct Files;

  explicit Model(std::shared_ptr<Files> files);

  std::shared_ptr<Files> files_;
  Json params_;
  std::vector<std::string> set_params_;
};

}  // namespace gibbsflow
