#include "gibbsflow/graph/expand/expansion.h"

#include <fmt/format.h>

#include <algorithm>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/expand/scope.h"
#include "gibbsflow/graph/format/references.h"

namespace gibbsflow {
namespace {

// Asks the outermost call to evaluate a node first, and then try again.
struct Postponed {
  Lazy* node;
  const NodeDefinition* definition;
};

}  // namespace

Context Context::labelled(std::string new_label) const {
  Context context = *this;
  context.label = std::move(new_label);
  return context;
}

std::shared_ptr<const Origin> Context::origin_at(const Location& location) const {
  const std::shared_ptr<const Origin>& caller = scope->caller();
  if (!caller) return std::make_shared<Origin>(Origin{location, label});
  if (scope->definition().built_in) return caller;
  return std::make_shared<Origin>(Origin{location, label + " in " + caller->label});
}

Expansion::Expansion(const Model& model, Situation situation)
    : model_(model), situation_(std::move(situation)), graph_(std::make_shared<Graph>(model.registry())) {
  root_ = Scope::make_root(*this);
  root_->bind_fed_inputs();
}

Expansion::~Expansion() = default;

Context Expansion::context(std::string label) const { return root_->context().labelled(std::move(label)); }

void Expansion::run_at(const std::shared_ptr<const Origin>& origin, const std::function<void()>& work) {
  if (depth_ == max_depth) {
    throw origin->error(
        fmt::format("formulas and graphs nest more than {} deep; does a graph call itself?", max_depth));
  }
  const OriginGuard guard(*graph_, origin);
  struct Level {
    int& depth;
    ~Level() { --depth; }
  } const level{++depth_};
  try {
    depth_ == 1 ? run_outermost(work) : work();
  } catch (const Error& error) {
    if (error.located() || !origin->location.file) throw;
    if (dynamic_cast<const NotGiven*>(&error)) throw NotGiven(origin->location, origin->label + ": " + error.what());
    throw origin->error(error.what());
  }
}

void Expansion::run_outermost(const std::function<void()>& work) {
  for (std::vector<Postponed> pending;;) {
    try {
      if (pending.empty()) return work();
      pending.back().node->get().resolved();
      pending.pop_back();
    } catch (const Postponed& postponed) {
      if (std::ranges::count(pending, postponed.node, &Postponed::node) > 0) {
        throw Error(postponed.definition->location,
                    postponed.definition->label + ": " + describe_cycle({postponed.definition->name, "..."}));
      }
      pending.push_back(postponed);
    }
  }
}

const Term& Expansion::root_node(Lazy& node, const NodeDefinition& definition) {
  if (depth_ > max_depth / 2 && !node.ready()) throw Postponed{&node, &definition};
  return node.get();
}

Value Expansion::value(const Formula& formula, const Context& context) {
  return at(context, formula.location, [&] {
    const Term term = evaluate(formula, context).resolved();
    return term.is_null() ? Value{} : graph_->settle(term.to_value(*graph_));
  });
}

Json Expansion::known(const Formula& formula, const Context& context, const std::string& what) {
  Json json = at(context, formula.location, [&] { return evaluate(formula, context).to_json(what); });
  json.location = formula.location;
  return json;
}

Value Expansion::counter(const char* name) {
  Value& value = counters_[name];
  if (value) return value;
  const std::string_view which = name;
  const Shape shape = which == counter::cases ? Shape{*situation_.batch} : Shape{};
  return value = parameter(*graph_, name, {which == counter::progress ? DType::float32 : DType::int64, shape});
}

const Variable* Expansion::find_variable(const std::string& name) const { return find_named(variables, name); }

const Variable* Expansion::variable_of(Value value) const {
  while (value.node->is("identity")) value = value.node->inputs[0];
  return value.node->is("parameter") ? find_variable(parameter_name(*value.node)) : nullptr;
}

}  // namespace gibbsflow
