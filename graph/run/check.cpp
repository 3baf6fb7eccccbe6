#include "gibbsflow/graph/run/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "gibbsflow/graph/expand/scope.h"
#include "gibbsflow/graph/expand/stage.h"
#include "gibbsflow/graph/run/data_sets.h"

namespace gibbsflow {
namespace {

using Sizes = std::map<std::string, int64_t>;

// A square with many factors, and large enough for a few convolutions.
constexpr int64_t usual_size = 144;

// The sizes worth trying after an error: those that it mentions.
std::set<int64_t> sizes_in(std::string_view message) {
  std::set<int64_t> sizes{1};
  for (size_t at = message.find(": "); (at = message.find_first_of("123456789", at)) != std::string_view::npos;) {
    int64_t size = 0;
    at = std::from_chars(message.data() + at, message.data() + message.size(), size).ptr - message.data();
    if (size > 0) sizes.insert(size);
  }
  return sizes;
}

// One pass over a model, with one guess at the sizes that no data binds.
class Trial {
 public:
  Trial(const Model& model, DataSets& data, Sizes guess, std::map<std::string, Type> variables)
      : report{std::move(variables)}, model_(model), data_(data), guess_(std::move(guess)) {}

  void check_stage(const StageDefinition& stage) {
    StageSettings settings{.runs = false};
    attempt(stand_ins({}, {}), false, [&](Expansion& expansion) { settings = read_settings(expansion, stage); });
    if (!settings.runs) return;
    for (const auto& [situation, partial] : situations(stage, settings)) {
      attempt(situation, partial, [&](Expansion& expansion) {
        const std::vector<std::string> updated = expand_step(expansion, stage).updated;
        touched.insert(updated.begin(), updated.end());
        expand_formulas(expansion, products_of(stage));
      });
    }
  }

  void check_model() {
    const GraphDefinition& graph = model_.definition();
    // Those with data come first, since they bind the shapes of variables.
    for (const bool with_data : {true, false}) {
      for (const StageDefinition& stage : graph.stages) {
        if (stage.data.is_null() != with_data) check_stage(stage);
      }
    }
    const Situation all_inputs = stand_ins(names_of(graph.inputs), {});
    const bool partial = all_inputs.feeds.size() < graph.inputs.size();
    for (const NamedFormula& output : graph.outputs) {
      attempt(all_inputs, partial, [&](Expansion& expansion) {
        if (const Value value = expand_formulas(expansion, {output}).results[0])
          report.outputs[output.name] = value.type();
      });
    }
    const std::map<std::string, Type> built = report.variables;
    for (const std::string& name : model_.unmentioned_nodes()) {
      const NodeDefinition& node = graph.nodes[graph.names.at(name).index];
      attempt(all_inputs, true, [&](Expansion& expansion) {
        expansion.run_at(expansion.context(node.label).origin_at(node.location),
                         [&] { expansion.root().own(name).resolved(); });
      });
    }
    report.variables = built;
    std::erase_if(report.variables, [](const auto& entry) { return entry.first.starts_with(optimizer_prefix); });
  }

  CheckReport report;
  std::set<std::string> touched;
  size_t nodes_built = 0;  // how far it came

 private:
  // What is missing is a fault, unless a param without a value, or an input that has no stand-in, may be the cause.
  void attempt(Situation situation, bool partial, const std::function<void(Expansion&)>& work) {
    situation.variables = report.variables;
    Expansion expansion(model_, std::move(situation));
    try {
      work(expansion);
    } catch (const Error& error) {
      nodes_built += expansion.graph().nodes().size();
      if (!dynamic_cast<const NotGiven*>(&error) || !(partial || expansion.read_null_param)) throw;
      if (std::ranges::count(report.unchecked, error.what()) == 0) report.unchecked.emplace_back(error.what());
      return;
    }
    nodes_built += expansion.graph().nodes().size();
    for (const Variable& variable : expansion.variables) report.variables[variable.name] = variable.value.type();
  }

  Situation stand_ins(const std::vector<std::string>& inputs, std::optional<int64_t> batch) {
    Situation situation = data_.situation(nullptr, 0);
    situation.variables = report.variables;
    situation.other_dimension = [this, real = situation.other_dimension](const std::string& name) {
      const std::optional<int64_t> size = real(name);
      return size ? *size : report.assumed[name] = guess_.contains(name) ? guess_[name] : usual_size;
    };
    Expansion probe(model_, situation);
    for (const std::string& name : inputs) {
      const InputDefinition& input = *find_named(model_.definition().inputs, name);
      if (!input.shape) continue;
      Feed feed{{input.dtype.value_or(DType::float32)}};
      try {
        for (const Formula& dimension : input.shape->operands) {
          const Json size = batch && feed.type.shape.empty()
                                ? Json(*batch)
                                : probe.known(dimension, probe.context(input.label), "a dimension");
          feed.type.shape.push_back(size.is_null() ? usual_size : size.integer("a dimension"));
        }
      } catch (const NotGiven&) {
        continue;
      }
      situation.feeds[name] = std::move(feed);
    }
    return situation;
  }

  // Each with whether some input of the stage's set is missing from it.
  std::vector<std::pair<Situation, bool>> situations(const StageDefinition& stage, const StageSettings& settings) {
    if (stage.data.is_null()) return {{stand_ins({}, {}), false}};
    try {
      const DataSets::Set& set = *data_.of(stage);
      const int64_t cases = std::ssize(set.cases), batch = std::min(cases, settings.batch.value_or(cases));
      std::vector<std::pair<Situation, bool>> all;
      for (const int64_t rows : {batch, cases % batch}) {
        if (rows > 0) all.emplace_back(data_.situation(&set, rows), !set.absent.empty());
      }
      return all;
    } catch (const NotGiven&) {
      const std::vector<std::string> inputs = names_of(data_.definition_of(stage).object());
      Situation situation = stand_ins(inputs, settings.batch);
      for (auto& entry : situation.absent) entry.second = "the stage's data set must name a file for it";
      const bool partial = situation.feeds.size() < inputs.size();
      return {{std::move(situation), partial}};
    }
  }

  const Model& model_;
  DataSets& data_;
  Sizes guess_;
};

// A graph may need a dimension to have one size, say to match a weight's. So after a fault, each assumed dimension
// is tried at each size that the fault mentions, and the guess that comes furthest is kept.
Trial search(const Model& model, DataSets& data, const std::map<std::string, Type>& variables,
             const std::function<void(Trial&)>& work) {
  constexpr int most_trials = 200;
  std::vector<Sizes> guesses{{}};
  std::string fault;
  Sizes assumed;
  size_t furthest = 0;
  for (int trials = 0; !guesses.empty();) {
    bool advanced = false;
    for (const Sizes& guess : std::exchange(guesses, {})) {
      if (++trials > most_trials) break;
      Trial trial(model, data, guess, variables);
      try {
        work(trial);
        return trial;
      } catch (const Error& error) {
        if (trial.report.assumed.empty()) throw;
        if (trials > 1 && trial.nodes_built <= furthest) continue;
        advanced = true;
        furthest = trial.nodes_built;
        fault = error.what();
        assumed = trial.report.assumed;
      }
    }
    for (const int64_t size : advanced ? sizes_in(fault) : std::set<int64_t>{}) {
      for (const auto& [name, tried] : assumed) {
        if (size != tried) guesses.emplace_back(assumed)[name] = size;
      }
    }
  }
  std::vector<std::string> relevant;
  for (const auto& [name, size] : assumed) {
    if (size > 1 && sizes_in(fault).contains(size)) relevant.push_back(fmt::format("{} = {}", name, size));
  }
  throw Error(relevant.empty() ? fault
                               : fmt::format("{} (with no data given, trying {})", fault, fmt::join(relevant, ", ")));
}

}  // namespace

CheckReport check(const Model& model) {
  DataSets data(model);
  return search(model, data, {}, [](Trial& trial) { trial.check_model(); }).report;
}

std::optional<std::set<std::string>> variables_touched(const Model& model, const StageDefinition& stage,
                                                       const std::map<std::string, Type>& variables) {
  // The stage does not run, so its files need not exist.
  DataSets data(model, DataSets::Files::ignored);
  try {
    const Trial trial = search(model, data, variables, [&](Trial& each) { each.check_stage(stage); });
    return trial.report.unchecked.empty() ? std::optional(trial.touched) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace gibbsflow
