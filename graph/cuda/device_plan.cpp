#include "gibbsflow/graph/cuda/device_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "gibbsflow/graph/core/structural.h"
#include "gibbsflow/graph/cuda/region_mode.h"
#include "gibbsflow/graph/cuda/sequence_builder.h"
#include "gibbsflow/graph/schedule/memory_plan.h"

namespace gibbsflow::cuda {
namespace {

constexpr size_t largest_staged_results = size_t{1} << 20;

void append_in_order(const Block& block, std::vector<const Task*>& tasks) {
  for (const Region& region : block.regions) {
    for (const Task& task : region.tasks) tasks.push_back(&task);
  }
}

class Planner {
 public:
  Planner(const Program& program, const Properties& device, size_t scratch_limit, DevicePlan& plan)
      : program_(program), device_(device), schedule_(make_schedule(program)), plan_(plan), context_(plan) {
    memory_ =
        plan_memory(program, schedule_, [&](const Region& region, const std::function<size_t(int64_t)>& tile_bytes) {
          const int64_t rows = (modes_[&region] = choose_mode(region, tile_bytes, device, scratch_limit)).tile_rows;
          return Tiling{(region.rows + rows - 1) / rows, 1, rows};
        });
  }

  void plan() {
    place_buffers();
    SequenceBuilder setup(source_, device_), step(source_, device_);
    add_block(schedule_.setup, setup);
    plan_.setup = setup.finish();
    if (counters_.bytes > 0)
      step.add({copy_statement(stage(plan_.counters, counters_), counters_, counters_.bytes, {})}, {});
    add_block(schedule_.step, step);
    if (results_.bytes > 0 && results_.bytes <= largest_staged_results) {
      step.add({copy_statement(results_, stage(plan_.results, results_), results_.bytes, {})}, {});
    }
    plan_.step = step.finish();

    // Indices may run a grid's width past an array's end.
    const auto is_huge = [](const Node& node) {
      return std::ranges::any_of(node.outputs, [](const Type& type) { return type.size() > (int64_t{1} << 29); });
    };
    plan_.source = source_.text(context_.headers, program_.graph->registry(),
                                std::ranges::any_of(program_.graph->nodes(), is_huge));
  }

 private:
  // The counters travel in together, and the results for the host travel out together.
  void place_buffers() {
    const std::vector<const Node*> parameters = program_.parameters();
    counters_ = {{context_.add_buffer({DeviceBuffer::device})}};
    results_ = {{context_.add_buffer({DeviceBuffer::device})}};
    const auto pack = [&](Operand& packed, std::vector<HostValue>& values, size_t index, size_t bytes) {
      const Address address{packed.start.buffer, packed.bytes};
      plan_.buffers[address.buffer].bytes = packed.bytes += (bytes + 15) / 16 * 16;
      values.push_back({index, address, bytes});
      return address;
    };
    for (const Buffer& buffer : memory_.buffers) {
      const size_t i = buffer.index;
      if (buffer.kind == Buffer::parameter && is_counter(parameter_name(*parameters[i]))) {
        starts_.push_back(pack(counters_, plan_.counters, i, parameters[i]->outputs[0].bytes()));
      } else if (buffer.kind == Buffer::result && i >= program_.device_results) {
        starts_.push_back(pack(results_, plan_.results, i, program_.results[i].type().bytes()));
      } else {
        const auto kind = buffer.kind == Buffer::parameter ? DeviceBuffer::variable
                          : buffer.kind == Buffer::result  ? DeviceBuffer::update
                                                           : DeviceBuffer::device;
        starts_.push_back({context_.add_buffer(
            {kind, buffer.tensor ? buffer.tensor.type().bytes() : buffer.bytes, i, buffer.tensor})});
      }
    }
  }

  Operand staging(size_t bytes) { return {{context_.add_buffer({DeviceBuffer::staging, bytes})}, 0, bytes}; }

  Operand stage(std::vector<HostValue>& values, const Operand& packed) {
    const Operand staged = staging(packed.bytes);
    for (HostValue& value : values) value.address.buffer = staged.start.buffer;
    return staged;
  }

  Operand locate(const Place& place, const Type& type, bool split, const Frame& frame) const {
    const size_t row_bytes = type.row_size() * size_of(type.dtype);
    const Address start = place.buffer == Place::tile_scratch ? tile_ : starts_[place.buffer];
    return {{start.buffer, start.offset + place.offset},
            split && !place.tile_rows_only ? row_bytes : 0,
            place.tile_rows_only ? frame.max_rows * row_bytes : type.bytes()};
  }

  Operand locate(Value value, bool split, const Frame& frame) const {
    const Value storage = storage_of(value);
    return locate(memory_.place_of(aliases_.contains(storage) ? aliases_.at(storage) : storage), value.type(), split,
                  frame);
  }

  std::vector<Statement> statements_of(const Task& task, const Frame& frame) {
    const Chain* chain = chain_of(*task.node);
    if (chain == nullptr || task.node->has_no_elements()) return {};
    std::vector<Operand> inputs, outputs;
    for (size_t i = 0; i < task.node->inputs.size(); ++i)
      inputs.push_back(locate(task.node->inputs[i], chain->rule.split[i] && task.rule.kind == RowRule::map, frame));
    for (const Value output : task.node->values())
      outputs.push_back(locate(output, task.rule.kind == RowRule::map, frame));
    return chain_statements(*chain, inputs, outputs, frame_for(task, frame), context_).value();
  }

  // A next value takes the place of the carried one, and needs no copy, if nothing reads that from then on, in
  // its own tile or any other.
  void share_carried_places(const Task& task, const Loop& loop) {
    std::vector<const Task*> body;
    body.reserve(task.body.size());
    for (const Task& inner : task.body) body.push_back(&inner);
    if (task.block) append_in_order(*task.block, body);
    const Values results = loop.results();
    for (size_t i = 0; i < loop.carried.size(); ++i) {
      const Value next = storage_of(loop.next[i]), carried = loop.carried[i];
      const auto is_carried = [&](Value value) { return storage_of(value) == carried; };
      const auto maker = std::ranges::find(body, next.node, &Task::node);
      bool is_free = maker != body.end() && std::ranges::none_of(results, is_carried);
      for (auto reader = body.begin(); reader != body.end(); ++reader) {
        for (const Use& use : (*reader)->uses) is_free &= !is_carried(use.value) || (reader < maker && use.split);
      }
      if (!is_free) continue;
      if (memory_.place_of(next).tile_rows_only == memory_.place_of(carried).tile_rows_only)
        aliases_.emplace(next, carried);
    }
  }

  struct LoopParts {
    int64_t count;
    Operand iteration;
    std::vector<Statement> enter, carry, leave;
  };

  LoopParts parts_of(const Task& task, const Frame& frame) {
    const Loop loop = Loop::of(*task.node);
    share_carried_places(task, loop);
    const bool split = task.rule.kind == RowRule::map;
    const auto copies = [&](const Values& sources, const Values& targets) {
      std::vector<Statement> statements;
      for (size_t i = 0; i < sources.size(); ++i) {
        const Operand from = locate(sources[i], split, frame), to = locate(targets[i], split, frame);
        if (from.bytes == 0 || (from.start.buffer == to.start.buffer && from.start.offset == to.start.offset)) continue;
        statements.push_back(copy_statement(from, to, sources[i].type().bytes() / (split ? task.rows : 1), frame));
      }
      return statements;
    };
    LoopParts parts{loop.count, locate(memory_.iterations.at(loop.id), {DType::int64, {}}, false, frame),
                    copies(loop.initial, loop.carried), copies(loop.next, loop.carried),
                    copies(loop.results(), task.node->values())};
    parts.enter.push_back(counter_statement(parts.iteration, "= 0", frame));
    parts.carry.push_back(counter_statement(parts.iteration, "+= 1", frame));
    return parts;
  }

  void write_for_block(const std::vector<Task>& tasks, const Frame& frame, Statement& kernel) {
    Accesses since_barrier;
    const auto meet = [&] {
      if (!std::exchange(since_barrier, {}).empty()) kernel.code += "__syncthreads();\n";
    };
    const auto write = [&](const std::vector<Statement>& statements) {
      for (Statement statement : statements) {
        statement.accesses.push_back(
            {{Operand::shared_memory, frame.tile_bytes}, statement.shared_bytes - frame.tile_bytes, true});
        if (conflict(statement.accesses, since_barrier)) meet();
        since_barrier.insert(since_barrier.end(), statement.accesses.begin(), statement.accesses.end());
        append(kernel, statement);
      }
    };
    for (const Task& task : tasks) {
      write(statements_of(task, frame));
      if (!task.is_loop()) continue;
      const LoopParts parts = parts_of(task, frame);
      write(parts.enter);
      meet();
      kernel.code += "for (int64_t iteration = 0;; ++iteration) {\n";
      kernel.label += fmt::format("\nrepeat {}:", parts.count);
      write_for_block(task.body, frame, kernel);
      kernel.code += fmt::format(
          "if (iteration == {}) break;\nif (cancelled<{}>(arguments.status, iteration, reinterpret_cast<int*>(shared + "
          "{}))) return;\n",
          parts.count - 1, frame.cluster, frame.tile_bytes);
      write(parts.carry);
      meet();
      kernel.code += "}\n";
      kernel.label += "\nend";
      write(parts.leave);
    }
    meet();
  }

  void add_in_blocks(const Region& region, const RegionMode& mode, SequenceBuilder& sequence) {
    tile_ = {Operand::shared_memory};
    const int64_t rows = mode.tile_rows,
                  blocks = (region.rows + mode.cluster_rows() - 1) / mode.cluster_rows() * mode.cluster;
    const bool all_full = blocks * rows == region.rows;
    Frame frame = mode.frame(region);
    frame.first_row = "tile_start";
    frame.rows = all_full ? std::to_string(rows) : "tile_rows";
    Statement kernel;
    write_for_block(region.tasks, frame, kernel);
    const std::string code = fmt::format(
        "const Index tile_start = Index(block) * {0} < {1} ? Index(block) * {0} : 0;\n"
        "const Index tile_rows = tile_start == Index(block) * {0} ? least<Index>({0}, {1} - tile_start) : 0;\n"
        "{{\nconstexpr int block = 0, blocks = 1;\n{2}}}\n",
        rows, region.rows, kernel.code);
    const int threads = kernel.block_threads > 0
                            ? kernel.block_threads
                            : static_cast<int>(std::bit_ceil(std::clamp<uint64_t>(kernel.threads, 32, 512)));
    const std::string label =
        fmt::format("{}{} row{} a block:\n{}", mode.cluster > 1 ? fmt::format("clusters of {}, ", mode.cluster) : "",
                    rows, rows == 1 ? "" : "s", kernel.label);
    sequence.add(
        {source_.add_kernel(code, kernel.accesses, blocks, threads, kernel.shared_bytes + sizeof(int), mode.cluster),
         label, kernel.accesses});
  }

  void add_host_call(const Task& task, const Chain& chain, const Frame& frame, SequenceBuilder& sequence) {
    const Node& node = *chain.heads[0];
    const std::string label = fmt::format("{} ({})", describe_work(node), node.origin->label);
    HostCall call{&node};
    Accesses accesses;
    const auto transfer = [&](Value value, bool to_host) {
      const Operand device = locate(value, false, frame), host = staging(device.bytes);
      const Operand &to = to_host ? host : device, &from = to_host ? device : host;
      (to_host ? call.inputs : call.outputs).push_back(host.start);
      accesses.push_back({host.start, host.bytes, !to_host});
      return Operation{Transfer{to.start, from.start, to.bytes, to_host},
                       to_string(value.type()),
                       {{from.start, from.bytes, false}, {to.start, to.bytes, true}}};
    };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) sequence.add(transfer(task.node->inputs[*chain.port_of(node, node.inputs[i], i)], true));
    }
    std::vector<Operation> uploads;
    for (const Value output : task.node->values()) uploads.push_back(transfer(output, false));
    sequence.add({std::move(call), label, std::move(accesses)});
    for (Operation& upload : uploads) sequence.add(std::move(upload));
  }

  // The last iteration stands apart, since it carries nothing over.
  void add_loop(const Task& task, const Frame& frame, SequenceBuilder& sequence) {
    const LoopParts parts = parts_of(task, frame);
    const auto add_body = [&](SequenceBuilder& target) {
      task.block ? add_block(*task.block, target) : add_tasks(task.body, frame, target);
    };
    sequence.add(parts.enter, frame);
    if (parts.count > 1) {
      SequenceBuilder body(source_, device_);
      add_body(body);
      body.add(parts.carry, frame);
      Repeat repeat{parts.count - 1, body.finish()};
      Accesses accesses;
      for (const Operation& each : repeat.body.operations)
        accesses.insert(accesses.end(), each.accesses.begin(), each.accesses.end());
      sequence.add({std::move(repeat), task.node->origin->label, std::move(accesses)});
    }
    add_body(sequence);
    sequence.add(parts.leave, frame);
  }

  void add_tasks(const std::vector<Task>& tasks, const Frame& frame, SequenceBuilder& sequence) {
    for (const Task& task : tasks) {
      const Chain* chain = chain_of(*task.node);
      if (task.is_loop()) {
        add_loop(task, frame, sequence);
      } else if (chain && chain->on_host) {
        add_host_call(task, *chain, frame, sequence);
      } else {
        sequence.add(statements_of(task, frame), frame);
      }
    }
  }

  void add_block(const Block& block, SequenceBuilder& sequence) {
    for (const Region& region : block.regions) {
      const RegionMode mode = region.rows == 0 ? RegionMode{} : modes_.at(&region);
      if (mode.in_blocks) {
        add_in_blocks(region, mode, sequence);
        continue;
      }
      if (mode.tile_bytes > 0) tile_ = context_.scratch(&region, 1, mode.tile_bytes).start;
      const int64_t rows = std::max<int64_t>(region.rows, 1);
      Frame frame{false, mode.tile_rows, "0", std::to_string(rows)};
      if (mode.tile_rows < rows) frame = {false, mode.tile_rows, "arguments.first_row", "arguments.rows"};
      for (; frame.launch_first_row < rows; frame.launch_first_row += mode.tile_rows) {
        frame.launch_rows = std::min(mode.tile_rows, rows - frame.launch_first_row);
        add_tasks(region.tasks, frame, sequence);
      }
    }
  }

  const Program& program_;
  const Properties& device_;
  Schedule schedule_;
  DevicePlan& plan_;
  CodeContext context_;
  KernelSource source_;
  std::unordered_map<const Region*, RegionMode> modes_;
  MemoryPlan memory_;
  std::vector<Address> starts_;  // of the memory plan's buffers
  Operand counters_, results_;
  Address tile_;  // the scratch of the region in hand
  ValueMap<Value> aliases_;
};

void describe(const Sequence& sequence, const std::string& indent, std::string& text) {
  for (size_t i = 0; i < sequence.operations.size(); ++i) {
    const Operation& operation = sequence.operations[i];
    std::string kind = std::holds_alternative<GemmCall>(operation.work) ? "cuBLAS" : "on the host";
    if (const auto* launch = std::get_if<KernelLaunch>(&operation.work))
      kind = fmt::format("kernel {}, {} x {} threads", launch->kernel, launch->blocks, launch->threads);
    if (const auto* transfer = std::get_if<Transfer>(&operation.work))
      kind = transfer->to_host ? "copy to the host" : "copy to the device";
    const auto* repeat = std::get_if<Repeat>(&operation.work);
    if (repeat) kind = fmt::format("repeat {}", repeat->count);
    text += fmt::format("{}{}. {}{}{}: ", indent, i, kind, operation.after.empty() ? "" : ", after ",
                        fmt::join(operation.after, ", "));
    for (const char c : operation.label) text += c == '\n' ? "\n     " + indent : std::string(1, c);
    text += "\n";
    if (repeat) describe(repeat->body, indent + "   ", text);
  }
}

}  // namespace

DevicePlan plan_for_device(const Program& program, const Properties& device, size_t scratch_limit,
                           const std::function<bool(const Node&)>& runs_on_device) {
  DevicePlan plan;
  const Program chained = form_chains(program, runs_on_device);
  Planner(chained, device, scratch_limit, plan).plan();
  return plan;
}

std::string describe(const DevicePlan& plan) {
  std::string text;
  for (const auto& [title, sequence] : {std::pair{"once:\n", &plan.setup}, {"each step:\n", &plan.step}}) {
    if (!sequence->operations.empty()) describe(*sequence, "  ", text += title);
  }
  return text;
}

}  // namespace gibbsflow::cuda
