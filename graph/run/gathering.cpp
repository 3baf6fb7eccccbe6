#include "gibbsflow/graph/run/gathering.h"

#include <algorithm>
#include <unordered_set>

#include "gibbsflow/graph/expand/stage.h"

namespace gibbsflow {
namespace {

struct Traits {
  bool reads_data = false;
  bool mixes_cases = false;
  std::optional<Shape> row_shape;  // if there is a row for each case
};

Traits traits_of(const Model& model, const NamedFormula& formula, const Situation& situation) {
  Expansion expansion(model, situation);
  const Value value = expand_formulas(expansion, {formula}).results[0];
  Traits traits;
  std::unordered_set<const Node*> from_data;
  for (const Node* node : reachable({value})) {
    if (node->op->reads_data) from_data.insert(node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (!from_data.contains(node->inputs[i].node)) continue;
      from_data.insert(node);
      const RowRule rule = row_rule(*node);
      traits.mixes_cases |= !node->is("loop") && !(rule.kind == RowRule::map && i < rule.split.size() && rule.split[i]);
    }
  }
  traits.reads_data = !from_data.empty();
  if (value && value.rank() > 0 && value.shape()[0] == situation.batch) {
    traits.row_shape.emplace(value.shape().begin() + 1, value.shape().end());
  }
  return traits;
}

}  // namespace

std::vector<Gathering> choose_gatherings(const Model& model, const std::vector<NamedFormula>& formulas,
                                         const Situation& batch, const Situation& whole_set) {
  std::vector<Gathering> gatherings;
  std::vector<size_t> either_way;
  bool reads_whole_set = false;
  for (const NamedFormula& formula : formulas) {
    const Traits part = traits_of(model, formula, batch);
    try {
      const Traits whole = traits_of(model, formula, whole_set);
      const bool by_case = part.row_shape && part.row_shape == whole.row_shape && !whole.mixes_cases;
      if (by_case) either_way.push_back(gatherings.size());
      reads_whole_set |= !by_case && whole.reads_data;
      gatherings.push_back(by_case ? Gathering::by_case : Gathering::whole_set);
    } catch (const Error&) {
      // It takes only this size of batch. If it needs the whole set nonetheless, compiling it reports the fault.
      gatherings.push_back(!part.reads_data ? Gathering::first_batch
                           : part.row_shape ? Gathering::by_case
                                            : Gathering::whole_set);
    }
  }
  // One pass then serves all, and a saved sum is the sum of the saved draws.
  if (reads_whole_set) {
    for (const size_t i : either_way) gatherings[i] = Gathering::whole_set;
  }
  return gatherings;
}

}  // namespace gibbsflow
