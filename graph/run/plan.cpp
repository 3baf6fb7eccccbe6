#include "gibbsflow/graph/run/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/run/case_by_case.h"

namespace gibbsflow {
namespace {

bool reads_data(const Node* node) { return node->op->reads_data; }

void initialize(const Expansion& expansion, const Variable& variable, VariableStore& variables, uint64_t seed) {
  if (!variable.initial) return variables.set(variable.name, Tensor(variable.value.type()));
  const VariableDefinition& definition = *variable.definition;
  if (std::ranges::any_of(reachable({variable.initial}), reads_data)) {
    throw Error(definition.location, definition.label + ": an init cannot read the data; assign to it in a stage");
  }
  if (!variable.initial.node->loops.empty()) {
    throw Error(definition.location, definition.label + ": an init cannot read what changes in a repeat");
  }
  Value initial = variable.initial;
  if (initial.dtype() != DType::int64) {
    const OriginGuard guard(expansion.graph(), variable.value.node->origin);
    initial = expansion.graph().call("within", {initial}, {{"what", "its init"}});
  }
  Plan plan(expansion, {{}, {initial}}, variables);
  plan.run({seed, kernels::scalar::mix(seed, hash_name("variable " + variable.name))}, nullptr, {});
  variables.set(variable.name, plan.outputs()[0]);
}

}  // namespace

const void* Counters::find(std::string_view name) const {
  if (name == counter::seed) return &seed;
  if (name == counter::key) return &key;
  if (name == counter::step) return &step;
  if (name == counter::epoch) return &epoch;
  if (name == counter::progress) return &progress;
  return cases;
}

Plan::Plan(const Expansion& expansion, const Computation& computation, VariableStore& variables)
    : device_(variables.device()), updated_(computation.updated) {
  Program program{expansion.shared_graph()};
  for (size_t i = 0; i < computation.results.size(); ++i) {
    const Value result = computation.results[i];
    if (result) program.results.push_back(result);
    if (i < updated_.size()) updated_slots_.push_back(&variables.use(updated_[i], result.dtype()));
    if (i >= updated_.size()) output_types_.push_back(result ? std::optional(result.type()) : std::nullopt);
  }
  program.device_results = updated_.size();
  for (const Node* node : program.parameters()) {
    const std::string& name = parameter_name(*node);
    if (is_counter(name)) continue;
    read_[name] = expansion.find_variable(name)->definition;
    if (std::ranges::count(updated_, name) == 0) program.steady.insert(name);
  }
  executable_ = device_.compile(program);

  for (const Node* node : executable_->program().parameters()) {
    const std::string& name = parameter_name(*node);
    parameters_.push_back({name, is_counter(name) ? nullptr : &variables.use(name, node->outputs[0].dtype),
                           program.steady.contains(name)});
  }
}

// A step that runs ahead reads what this one writes, and writes a third buffer, so `current` outlives a failure.
Bindings Plan::bind(Binding& binding, const Counters& counters, bool ahead) {
  binding.counters = counters;
  binding.parameters.clear();
  binding.results.clear();
  for (const Parameter& parameter : parameters_) {
    const VariableStore::Slot* slot = parameter.slot;
    const void* pointer =
        slot ? (ahead && !parameter.steady ? slot->next : slot->current).data() : binding.counters.find(parameter.name);
    binding.parameters.push_back(const_cast<void*>(pointer));
  }
  for (VariableStore::Slot* slot : updated_slots_) {
    Tensor& target = ahead ? slot->spare : slot->next;
    if (!target) target = device_.allocate(slot->current.type());
    binding.results.push_back(target.data());
  }
  outputs_.resize(output_types_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!output_types_[i]) continue;
    if (!outputs_[i]) outputs_[i] = Tensor::uninitialized(*output_types_[i]);
    binding.results.push_back(outputs_[i].data());
  }
  return {binding.parameters, binding.results, false};
}

uint64_t Plan::version(bool steady_only) const {
  uint64_t sum = 0;
  for (const Parameter& parameter : parameters_)
    sum += parameter.slot && (parameter.steady || !steady_only) ? parameter.slot->version : 0;
  for (const VariableStore::Slot* slot : updated_slots_) sum += steady_only ? 0 : slot->version;
  return sum;
}

bool Plan::execute(const Counters& counters, const std::atomic<bool>* cancel, const Counters* next) {
  Bindings bindings = bind(now_, counters, false), ahead;
  bindings.steady_changed = std::exchange(steady_version_, version(true)) != version(true);
  bindings.cancel = cancel;
  bindings.started = std::exchange(started_at_, std::nullopt) == version(false) && ahead_.counters == counters;
  if (next && executable_->runs_ahead()) bindings.next = &(ahead = bind(ahead_, *next, true));
  executable_->run(bindings);
  return bindings.next != nullptr;
}

Error Plan::explain(const DomainError& error, const std::string& step) const {
  const std::string row = describe_row(error);
  return error.origin->error(fmt::format("{}{}{}{}{}", step, step.empty() || row.empty() ? "" : ", ", row,
                                         step.empty() && row.empty() ? "" : ": ", error.what()));
}

void Plan::check_data(const Counters& counters, const std::string& when) {
  try {
    execute(counters, nullptr, nullptr);
  } catch (const DomainError& error) {
    if (error.node == nullptr || error.node->is("require_finite") || !error.node->loops.empty()) return;
    const auto is_variable = [](const Node* node) {
      return node->is("parameter") && !is_counter(parameter_name(*node));
    };
    const std::vector<const Node*> sources = reachable(error.node->inputs);
    if (std::ranges::any_of(sources, reads_data) && std::ranges::none_of(sources, is_variable))
      throw explain(error, when);
  }
}

void Plan::run(const Counters& counters, const std::atomic<bool>* cancel, const std::function<std::string()>& when,
               const Counters* next) {
  bool started_next = false;
  try {
    started_next = execute(counters, cancel, next);
  } catch (const DomainError& error) {
    const std::string step = when ? when() : "";
    if (error.node && error.node->is("require_finite")) throw NotFinite(explain(error, step));
    throw explain(error, step);
  }
  for (VariableStore::Slot* slot : updated_slots_) {
    std::swap(slot->current, slot->next);
    if (slot->spare) std::swap(slot->next, slot->spare);
    ++slot->version;
  }
  if (started_next) started_at_ = version(false);
}

// A row is a case if the node works on data with as many rows.
std::string Plan::describe_row(const DomainError& error) const {
  if (error.row < 0) return {};
  const int64_t rows = rows_of(*error.node, row_rule(*error.node));
  Values sources = error.node->values();
  for (const Node* node : reachable(executable_->program().results)) {
    if (node->is("loop") && std::ranges::count(error.node->loops, Loop::of(*node).id) > 0)
      sources.push_back(node->output());
  }
  for (const Node* node : reachable(sources)) {
    if (!reads_data(node) || node->outputs[0].rows() != rows) continue;
    const int64_t place = now_.counters.cases ? now_.counters.cases[error.row] : error.row;
    return "in " + node->payload_as<Reading>().feed.slot->source->describe_case(place);
  }
  return fmt::format("in row {}", error.row);
}

std::vector<Tensor> Plan::take_outputs() { return std::exchange(outputs_, {}); }

void build_variables(const Expansion& expansion, VariableStore& variables, uint64_t seed) {
  for (const Variable& variable : expansion.variables) {
    if (!variables.contains(variable.name)) initialize(expansion, variable, variables, seed);
  }
}

std::unique_ptr<Plan> make_plan(const Model& model, Situation situation, const Recipe& recipe, VariableStore& variables,
                                uint64_t seed) {
  situation.variables = variables.types();
  Expansion expansion(model, std::move(situation));
  const Computation computation = run_case_by_case_where_needed(expansion, recipe);
  build_variables(expansion, variables, seed);
  return std::make_unique<Plan>(expansion, computation, variables);
}

}  // namespace gibbsflow
