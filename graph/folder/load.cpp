#include "gibbsflow/graph/folder/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "gibbsflow/graph/folder/run_folder.h"

namespace gibbsflow {
namespace {

namespace fs = std::filesystem;

// "stage1", or "dbn.0"
bool is_node_path(const std::string& text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
  return is_identifier(text.substr(0, text.find('.'))) && std::ranges::all_of(text, allowed);
}

std::vector<std::string> nodes_among(const Tensors& variables) {
  std::set<std::string> nodes;
  for (const auto& entry : variables) {
    if (const size_t dot = entry.first.rfind('.'); dot != std::string::npos) nodes.insert(entry.first.substr(0, dot));
  }
  return {nodes.begin(), nodes.end()};
}

void require_node(const Model& model, const std::string& name) {
  std::vector<std::string> nodes;
  for (const NodeDefinition& node : model.definition().nodes) {
    if (node.is_object) nodes.push_back(node.name);
  }
  if (std::ranges::count(nodes, name) > 0) return;
  throw Error({model.definition().location.file},
              fmt::format("there is no node \"{}\" that can hold variables{}", name, suggest(name, nodes, "nodes")));
}

}  // namespace

Load Load::parse(const std::string& text) {
  std::vector<Load> readings{{text}};
  if (const size_t equals = text.find('='); equals != std::string::npos && is_node_path(text.substr(0, equals))) {
    readings.push_back({text.substr(equals + 1), text.substr(0, equals)});
  }
  for (const Load& whole : std::vector(readings)) {
    const std::string rest = whole.path;
    if (const size_t colon = rest.rfind(':'); colon != std::string::npos && is_node_path(rest.substr(colon + 1))) {
      readings.push_back({rest.substr(0, colon), whole.into, rest.substr(colon + 1)});
    }
  }
  std::error_code ignored;
  const auto found = std::ranges::find_if(readings, [&](const Load& each) { return fs::exists(each.path, ignored); });
  return found == readings.end() ? readings.back() : *found;
}

fs::path Load::file() const {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? path / RunFolder::model : path;
}

ModelFile Load::read(const Model& model) const {
  if (!into.empty()) require_node(model, into.substr(0, into.find('.')));
  if (std::error_code ignored; !fs::exists(file(), ignored) && fs::exists(path / RunFolder::checkpoint, ignored)) {
    throw Error(
        fmt::format("the run in {} has not finished, so it has no model yet; finish it with --resume, or load {}",
                    path.string(), (path / RunFolder::checkpoint).string()));
  }
  const ModelFile whole = ModelFile::read(file());
  const std::string old_prefix = from.empty() ? "" : from + ".", new_prefix = into.empty() ? "" : into + ".";
  ModelFile part{.class_names = whole.class_names};
  for (const auto& [name, tensor] : whole.variables) {
    if (name.starts_with(old_prefix)) part.variables[new_prefix + name.substr(old_prefix.size())] = tensor;
  }
  for (const auto& [name, value] : whole.params.object()) {
    if (name.starts_with(old_prefix)) part.params.set(new_prefix + name.substr(old_prefix.size()), value);
  }
  if (!from.empty() && part.variables.empty()) {
    throw Error(fmt::format("{} has no variables of a node \"{}\"{}", file().string(), from,
                            suggest(from, nodes_among(whole.variables), "nodes")));
  }
  return part;
}

}  // namespace gibbsflow
