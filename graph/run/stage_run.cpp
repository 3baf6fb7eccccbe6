#include "gibbsflow/graph/run/stage_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace gibbsflow {
namespace {

using kernels::scalar::mix;

Contrast contrast_named(const std::string& name) {
  return name == "unit"     ? Contrast::unit
         : name == "shared" ? Contrast::shared
         : name == "each"   ? Contrast::each
                            : Contrast::automatic;
}

void require_same_size(int64_t size, int64_t earlier) {
  if (size != earlier) throw Error("a saved value changes its shape with the size of the batch; leave \"batch\" out");
}

void place_rows(const Tensor& part, int64_t first_row, int64_t rows, Tensor& all) {
  if (!all) {
    Type type = part.type();
    type.shape[0] = rows;
    all = Tensor::uninitialized(type);
  }
  require_same_size(part.type().row_size(), all.type().row_size());
  std::memcpy(static_cast<std::byte*>(all.data()) + first_row * (all.type().bytes() / rows), part.data(),
              part.type().bytes());
}

void add_share(const Tensor& part, double share, Tensor& mean) {
  if (!mean) mean = Tensor({DType::float64, part.shape()});
  require_same_size(part.size(), mean.size());
  int64_t next = 0;
  for (double& element : mean.values<double>()) element += share * part.at(next++);
}

}  // namespace

StageRun::StageRun(const Model& model, const StageDefinition& stage, DataSets& data, VariableStore& variables,
                   uint64_t seed)
    : stage_(stage), set_(data.of(stage)), seed_(seed), key_(mix(seed, hash_name(stage.label))) {
  if (set_) cases_ = std::ssize(set_->cases);
  Situation no_data = data.situation(nullptr, 0);
  no_data.variables = variables.types();
  Expansion probe(model, std::move(no_data));
  settings_ = read_settings(probe, stage);
  batch_ = std::min(cases_, settings_.batch.value_or(cases_));
  const int64_t epochs = std::min(settings_.epochs.value_or(settings_.steps ? INT64_MAX : 1), max_elements / batches());
  steps_ = std::min(settings_.steps.value_or(INT64_MAX), epochs * batches());
  position.report_sums.resize(stage.report.size() + 1);

  const auto compile = [&](const Recipe& recipe) {
    const auto for_rows = [&](int64_t rows) {
      return make_plan(model, data.situation(set_, rows), recipe, variables, seed);
    };
    Plans plans{for_rows(batch_)};
    if (cases_ % batch_ == 0) return plans;
    try {
      plans.last = for_rows(cases_ % batch_);
    } catch (const Error& error) {
      throw Error(
          fmt::format("{} (in the last batch of {}, which has {} cases)", error.what(), stage.label, cases_ % batch_));
    }
    return plans;
  };
  if (stage.minimize || stage.train || !stage.assign.empty() || !stage.report.empty()) {
    step_ = compile([&stage](Expansion& expansion) { return expand_step(expansion, stage); });
  }
  if (stage.save.empty() && stage.pictures.empty()) return;
  const Recipe recipe = [products = products_of(stage)](Expansion& expansion) {
    return expand_formulas(expansion, products);
  };
  products_ = compile(recipe);
  gatherings_ = choose_gatherings(model, data, variables, recipe);
}

// A value is per case if its first dimension follows the batch's, which a second size of batch shows.
std::vector<StageRun::Gathering> StageRun::choose_gatherings(const Model& model, DataSets& data,
                                                             const VariableStore& variables,
                                                             const Recipe& recipe) const {
  const auto describe = [&](int64_t rows) {
    Situation situation = data.situation(set_, rows);
    situation.variables = variables.types();
    Expansion expansion(model, std::move(situation));
    std::vector<Gathering> gatherings;
    for (const Value value : recipe(expansion).results) {
      const bool from_data =
          std::ranges::any_of(reachable({value}), [](const Node* node) { return node->op->reads_data; });
      const bool by_case = value && value.rank() > 0 && value.shape()[0] == rows;
      gatherings.push_back(by_case ? Gathering::by_case : from_data ? Gathering::mean : Gathering::once);
    }
    return gatherings;
  };
  if (batches() == 1) return std::vector(stage_.save.size() + stage_.pictures.size(), Gathering::once);
  std::vector<Gathering> gatherings = describe(batch_);
  try {
    const std::vector<Gathering> others = describe(batch_ + 1);
    for (size_t i = 0; i < others.size(); ++i) {
      if (gatherings[i] == Gathering::by_case) gatherings[i] = others[i];
    }
  } catch (const Error&) {
    return gatherings;  // the graph takes only this size of batch
  }
  return gatherings;
}

std::vector<const Plan*> StageRun::plans() const {
  std::vector<const Plan*> all{step_.full.get(), step_.last.get(), products_.full.get(), products_.last.get()};
  std::erase(all, nullptr);
  return all;
}

Counters StageRun::counters_at(int64_t step) const {
  const double progress = step >= steps_ ? 1 : static_cast<double>(step) / static_cast<double>(steps_);
  return {seed_, mix(key_, step), step, set_ ? step / batches() : 0, static_cast<float>(progress)};
}

// Fisher-Yates, on counted numbers, so that any epoch's order can be found again.
void StageRun::shuffle(int64_t epoch) {
  if (std::exchange(ordered_epoch_, epoch) == epoch) return;
  order_ = set_->cases;
  if (!settings_.shuffle || !settings_.batch) return;
  const uint64_t key = mix(mix(key_, hash_name("shuffle")), epoch);
  for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[__uint128_t{mix(key, i)} * i >> 64]);
}

void StageRun::run_step(const StageOptions& options) {
  Counters counters = counters_at(position.step);
  const int64_t index = position.step % batches(), rows = rows_in(index);
  if (set_) {
    shuffle(counters.epoch);
    counters.cases = order_.data() + index * batch_;
  }
  Counters next = counters_at(position.step + 1);
  next.cases = set_ ? counters.cases + rows : nullptr;
  const bool next_is_alike = position.step + 1 < steps_ && (!set_ || rows_in(index + 1) == rows);
  Plan& plan = step_.for_rows(rows, batch_);
  plan.run(
      counters, options.cancel, [this] { return fmt::format("at step {} of {}", position.step, stage_.label); },
      next_is_alike ? &next : nullptr);
  for (size_t i = 0; i < stage_.report.size(); ++i)
    position.report_sums[i] += static_cast<double>(rows) * plan.outputs()[i].at(0);
  position.report_sums.back() += static_cast<double>(rows);
  ++position.step;
}

void StageRun::report(const StageOptions& options) {
  const Progress progress{stage_.name, position.step, steps_, counters_at(position.step - 1).epoch, position.seconds};
  const int64_t period = settings_.every.value_or(set_ ? batches() : steps_);
  if (!stage_.report.empty() && (position.step % period == 0 || position.step == steps_)) {
    Report report{progress};
    for (size_t i = 0; i < stage_.report.size(); ++i) {
      report.values.emplace_back(stage_.report[i].name, position.report_sums[i] / position.report_sums.back());
    }
    std::ranges::fill(position.report_sums, 0);
    if (options.on_report) options.on_report(report);
  }
  if (options.on_step) options.on_step(progress);
}

StageResults StageRun::run(const StageOptions& options) {
  using Clock = std::chrono::steady_clock;
  for (const auto& input : set_ ? set_->inputs : Sources{}) input.second->load();
  const auto start = Clock::now();
  const double earlier_seconds = position.seconds;
  while (step_.full && position.step < steps_) {
    if (options.cancel && *options.cancel) throw Cancelled();
    run_step(options);
    position.seconds = earlier_seconds + std::chrono::duration<double>(Clock::now() - start).count();
    report(options);
  }
  return products_.full ? gather(options) : StageResults{};
}

StageResults StageRun::gather(const StageOptions& options) const {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Tensor> values(gatherings_.size());
  const bool one_batch = std::ranges::count(gatherings_, Gathering::once) == std::ssize(gatherings_);
  for (int64_t index = 0; index < (one_batch ? 1 : batches()); ++index) {
    Counters counters = counters_at(steps_);
    counters.key = mix(key_, steps_ + index);
    counters.cases = set_ ? set_->cases.data() + index * batch_ : nullptr;
    Plan& plan = products_.for_rows(rows_in(index), batch_);
    plan.run(counters, options.cancel, [this] { return "after " + stage_.label; });
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensor& part = plan.outputs()[i];
      if (!part || (gatherings_[i] == Gathering::once && index > 0)) continue;
      if (gatherings_[i] == Gathering::once) {
        values[i] = one_batch ? part : part.clone();
      } else if (gatherings_[i] == Gathering::by_case) {
        place_rows(part, index * batch_, cases_, values[i]);
      } else {
        add_share(part, static_cast<double>(rows_in(index)) / static_cast<double>(cases_), values[i]);
        if (index + 1 == batches() && part.dtype() == DType::float32) values[i] = values[i].as(DType::float32);
      }
    }
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!step_.full && options.on_step)
      options.on_step({stage_.name, index + 1, one_batch ? 1 : batches(), 0, seconds});
  }

  StageResults results;
  auto value = values.begin();
  for (const NamedFormula& saved : stage_.save) {
    if (const Tensor& tensor = *value++) results.saved[saved.name] = tensor;
  }
  for (const PictureDefinition& picture : stage_.pictures) {
    if (const Tensor& tensor = *value++) results.pictures[picture.name] = {tensor, contrast_named(picture.contrast)};
  }
  return results;
}

}  // namespace gibbsflow
