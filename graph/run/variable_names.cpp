#include "gibbsflow/graph/run/variable_names.h"

#include "gibbsflow/graph/expand/call.h"

namespace gibbsflow {

bool may_name_variable(const Model& model, std::string_view name) {
  std::vector<const GraphDefinition*> visible{&model.definition()};  // outermost first
  for (size_t dot = 0; (dot = name.find('.')) != std::string_view::npos; name.remove_prefix(dot + 1)) {
    const NodeDefinition* node = find_named(visible.back()->nodes, name.substr(0, dot));
    if (node == nullptr || !node->is_object) return false;
    if (node->formula.kind != Formula::name) return true;
    const std::string& op = node->formula.text;
    while (!visible.empty() && !visible.back()->graphs.contains(op) && !visible.back()->imported.contains(op)) {
      visible.pop_back();
    }
    if (!visible.empty() && visible.back()->graphs.contains(op)) {
      visible.push_back(visible.back()->graphs.at(op).get());
    } else {
      visible = {visible.empty() ? model.library_graph(op) : visible.back()->imported.at(op).get()};
    }
    // An op in C++ has no variables, and a node that applies another again has none of its own.
    if (visible.back() == nullptr) return false;
  }
  return find_named(visible.back()->variables, name) != nullptr;
}

void expand_variable(Expansion& expansion, std::string_view name) {
  const GraphDefinition* graph = &expansion.root().definition();
  Call* call = nullptr;
  const auto own = [&](const Named& named) {
    return call ? call->variable(named.name) : expansion.root().own(named.name);
  };
  for (size_t dot = 0; (dot = name.find('.')) != std::string_view::npos; name.remove_prefix(dot + 1)) {
    const NodeDefinition* node = find_named(graph->nodes, name.substr(0, dot));
    if (node == nullptr || !node->is_object) return;
    call = *own(*node).as<Call*>();
    graph = call->callee().graph;
    if (graph == nullptr) return;
  }
  if (const VariableDefinition* variable = find_named(graph->variables, name)) own(*variable);
}

}  // namespace gibbsflow
