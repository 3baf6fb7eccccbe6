#include "gibbsflow/graph/cuda/chain_code.h"

#include <fmt/format.h>

#include <algorithm>

#include "gibbsflow/graph/cuda/element_code.h"
#include "gibbsflow/graph/schedule/schedule.h"

namespace gibbsflow::cuda {
namespace {

constexpr int64_t small_work = 4096;  // elements

size_t aligned(size_t bytes) { return (bytes + Tensor::alignment - 1) / Tensor::alignment * Tensor::alignment; }

// Opens a scope in which `first_row` and `work` are defined.
std::string open_scope(const Frame& frame, const std::string& rows, size_t shared_offset, int site) {
  return fmt::format(
      "{{\nconst Index first_row = {};\nconst Work work{{block, blocks, first_row, Index({}), shared + {}, "
      "arguments.status, arguments.claimed, {}}};\n",
      frame.first_row, rows, shared_offset, site);
}

std::string declare(const std::string& name, const Operand& operand, const std::string& type) {
  return fmt::format("{}* const {} = {};\n", type, name, operand.pointer(type));
}

std::string read_only(DType dtype) { return std::string("const ") + cuda_type(dtype); }

class ChainWriter {
 public:
  ChainWriter(const Chain& chain, const std::vector<Operand>& inputs, const std::vector<Operand>& outputs,
              const Frame& frame, CodeContext& context)
      : chain_(chain), inputs_(inputs), outputs_(outputs), frame_(frame), context_(context) {}

  std::optional<std::vector<Statement>> write() {
    const bool has_epilogue = chain_.tail || !chain_.followers.empty();
    for (const Node* head : chain_.heads) {
      std::optional<CudaKernel> kernel = head->op->cuda.kernel(
          *head, {max_rows(*head), frame_.in_block, by_rows() ? frame_.cluster : 1, frame_.cluster_rows});
      if (!kernel || (kernel->gemm && frame_.in_block)) return std::nullopt;
      kernels_.push_back(*std::move(kernel));
    }
    lay_out_scratch(has_epilogue);
    for (size_t i = 0; i < kernels_.size(); ++i) write_head(i, has_epilogue);
    if (has_epilogue && (kernels_.empty() || !kernels_.back().emits)) write_elementwise();
    for (const Node* member : chain_.members())
      context_.headers.insert(member->op->cuda.headers.begin(), member->op->cuda.headers.end());
    return std::move(statements_);
  }

 private:
  bool by_rows() const { return chain_.rule.kind == RowRule::map; }
  int64_t max_rows(const Node& member) const { return by_rows() ? frame_.max_rows : rows_of(member, row_rule(member)); }
  size_t tile_bytes(const Type& type) const {
    return by_rows() ? frame_.max_rows * type.row_size() * size_of(type.dtype) : type.bytes();
  }

  std::string open_scope_for(const Node& member, int site) const {
    Frame frame = frame_;
    if (!by_rows()) frame.first_row = "0";
    return open_scope(frame, by_rows() ? frame_.rows : std::to_string(max_rows(member)), shared_offset_, site);
  }

  // The heads' own scratch, which they use in turn, and then the result of each that does not feed the epilogue itself.
  void lay_out_scratch(bool has_epilogue) {
    size_t total = 0;
    for (const CudaKernel& kernel : kernels_) total = std::max(total, aligned(kernel.scratch_bytes));
    const size_t own_bytes = total;
    std::vector<size_t> offsets;
    for (size_t i = 0; has_epilogue && i < kernels_.size(); ++i) {
      if (i + 1 == kernels_.size() && kernels_[i].emits) break;
      offsets.push_back(std::exchange(total, total + aligned(tile_bytes(chain_.type()))));
    }
    scratch_ = frame_.in_block || total == 0 ? Operand{{Operand::shared_memory, frame_.tile_bytes}}
                                             : context_.scratch(&chain_, 0, total);
    scratch_.bytes = own_bytes;
    shared_offset_ = frame_.in_block ? frame_.tile_bytes + total : 0;
    for (const size_t offset : offsets)
      held_.push_back({{scratch_.start.buffer, scratch_.start.offset + offset}, 0, tile_bytes(chain_.type())});
  }

  Statement& add(CudaPass pass, const Node& member) {
    pass.shared_bytes += shared_offset_;
    return statements_.emplace_back(
        Statement{std::move(pass), fmt::format("{} ({})", describe_work(member), member.origin->label)});
  }

  static void note(Statement& statement, const Operand& operand, bool writes) {
    statement.accesses.push_back({operand.start, operand.bytes, writes});
  }

  void write_head(size_t index, bool has_epilogue) {
    const Node& head = *chain_.heads[index];
    const CudaKernel& kernel = kernels_[index];
    const bool feeds_epilogue = has_epilogue && index == held_.size();
    Statement common;
    std::string setting = open_scope_for(head, head.op->cuda.explain ? site_of(head, context_) : 0);
    const auto bind = [&](const std::string& name, const Operand& operand, const std::string& type, bool writes) {
      setting += declare(name, operand, type);
      note(common, operand, writes);
    };
    std::vector<Operand> inputs(head.inputs.size());
    for (size_t i = 0; i < head.inputs.size(); ++i) {
      const Value input = head.inputs[i];
      if (!input) {
        setting += fmt::format("constexpr decltype(nullptr) in{} = nullptr;\n", i);
        continue;
      }
      const size_t port = *chain_.port_of(head, input, i);
      bind(fmt::format("in{}", i), inputs[i] = inputs_[port], read_only(input.dtype()), false);
      common.bytes_read +=
          static_cast<double>(chain_.rule.split[port] ? tile_bytes(input.type()) : input.type().bytes());
    }
    const std::vector<Operand> outputs = !has_epilogue    ? outputs_
                                         : feeds_epilogue ? std::vector<Operand>{}
                                                          : std::vector{held_[index]};
    for (size_t i = 0; i < outputs.size(); ++i)
      bind(fmt::format("out{}", i), outputs[i], cuda_type(head.outputs[i].dtype), true);
    for (size_t i = 0; i < kernel.constants.size(); ++i) {
      bind(fmt::format("constant{}", i), context_.constant(head, i, kernel.constants[i]),
           read_only(kernel.constants[i].dtype()), false);
    }
    if (head.op->reads_data) bind("data", context_.data_of(head), read_only(head.outputs[0].dtype), false);
    if (kernel.scratch_bytes > 0) bind("scratch", scratch_, "char", true);
    const Accesses own_accesses = common.accesses;
    if (feeds_epilogue) {
      setting += epilogue(common, false) +
                 "const auto emit = [&](auto place, T value) { element(spot_of(first, place), value); };\n";
    } else if (kernel.emits) {
      context_.headers.insert("kernels/cuda/elementwise.cuh");
      setting += fmt::format(
          "const Place first = Place(first_row) * {};\nconst auto emit = [&](auto place, auto value) {{ "
          "out0[spot_of(first, place).at - first] = value; }};\n",
          head.outputs[0].row_size());
    }

    if (kernel.gemm) {
      Statement& statement = add({}, head);
      statement.gemm = gemm_call(*kernel.gemm, head, inputs, kernel.passes.empty() ? outputs[0] : scratch_);
      statement.accesses = own_accesses;
      statement.multiply_adds = kernel.multiply_adds;
    }
    for (const CudaPass& pass : kernel.passes) {
      Statement& statement = add(pass, head);
      statement.code = setting + pass.code + "\n}\n";
      statement.accesses = common.accesses;
      statement.tiling = kernel.tiling;
      statement.multiply_adds = (kernel.gemm ? 0 : kernel.multiply_adds) + common.multiply_adds;
      statement.bytes_read = kernel.bytes_read > 0 ? kernel.bytes_read : common.bytes_read;
      statement.small = !feeds_epilogue && pass.block_threads == 0 && pass.threads <= small_work &&
                        statement.bytes_read <= 8 * small_work;
      if (feeds_epilogue) statement.label += ", then " + describe_work(*chain_.tail->node);
    }
  }

  GemmCall gemm_call(const CudaGemm& gemm, const Node& head, const std::vector<Operand>& inputs,
                     const Operand& output) const {
    const Gemm::Operands operands = gemm.bfloat16_operands                    ? Gemm::bfloat16
                                    : head.outputs[0].dtype == DType::float32 ? Gemm::float32
                                                                              : Gemm::float64;
    const int64_t rows = by_rows() ? frame_.launch_rows : head.outputs[0].rows(), row = frame_.launch_first_row;
    return {{operands, rows, gemm.columns, gemm.depth, gemm.transpose_a, gemm.transpose_b},
            inputs[0].at_row(row),
            inputs[1].at_row(row),
            output.at_row(row)};
  }

  // Defines `T`, `first` and `element`.
  std::string epilogue(Statement& statement, bool small) {
    std::string code;
    const std::vector<const Node*> members = chain_.members();
    for (size_t port = 0; port < inputs_.size(); ++port) {
      const auto reads = [&](const Node* member) {
        return std::ranges::count(member->inputs, chain_.inputs[port]) > 0;
      };
      if (std::none_of(members.begin() + std::ssize(chain_.heads), members.end(), reads)) continue;
      code += declare(fmt::format("port{}", port), inputs_[port], read_only(chain_.inputs[port].dtype()));
      note(statement, inputs_[port], false);
    }
    for (size_t i = 0; i < held_.size(); ++i) {
      code += declare(fmt::format("held{}", i), held_[i], read_only(chain_.type().dtype));
      note(statement, held_[i], false);
    }
    for (size_t i = 0; i < outputs_.size() && !chain_.outputs[i].node->op->view; ++i) {
      code += declare(fmt::format("result{}", i), outputs_[i], cuda_type(chain_.outputs[i].dtype()));
      note(statement, outputs_[i], true);
    }
    const double elements = static_cast<double>(tile_bytes(chain_.type())) / 4;
    statement.multiply_adds +=
        elements * 10 * static_cast<double>(1 + (chain_.tail ? chain_.tail->fusion.members.size() : 0));
    return code + element_code(chain_, held_.size(), !frame_.in_block && !small, context_);
  }

  void write_elementwise() {
    const Node& member = chain_.tail ? *chain_.tail->node : *chain_.followers[0];
    const auto count = static_cast<int64_t>(tile_bytes(chain_.type()) / size_of(chain_.type().dtype));
    const bool small = count <= small_work, in_fours = !small && !frame_.in_block;
    Statement& statement = add({"", in_fours ? count / 4 + 32 : count}, member);
    statement.small = small;
    statement.bytes_read = static_cast<double>(2 * tile_bytes(chain_.type()));
    statement.code =
        open_scope_for(member, 0) + epilogue(statement, small) +
        fmt::format(
            fmt::runtime(
                in_fours
                    ? "for_each_in_fours(work, first, Place(work.rows) * {}, [&](Spot spot) {{ element(spot, 0); }});"
                    : "for_each(work, work.rows * {}, [&](Index i) {{ element(Spot{{first + i}}, 0); }});"),
            chain_.type().row_size()) +
        "\n}\n";
  }

  const Chain& chain_;
  const std::vector<Operand>& inputs_;
  const std::vector<Operand>& outputs_;
  const Frame& frame_;
  CodeContext& context_;
  std::vector<CudaKernel> kernels_;
  Operand scratch_;
  std::vector<Operand> held_;
  size_t shared_offset_ = 0;
  std::vector<Statement> statements_;
};

}  // namespace

std::string Operand::pointer(const std::string& type) const {
  return fmt::format("reinterpret_cast<{}*>({} + {}{})", type,
                     start.buffer == shared_memory ? "shared" : fmt::format("buffer{}", start.buffer), start.offset,
                     row_stride == 0 ? "" : fmt::format(" + int64_t(first_row) * {}", row_stride));
}

int CodeContext::add_buffer(DeviceBuffer buffer) {
  plan_.buffers.push_back(std::move(buffer));
  return static_cast<int>(plan_.buffers.size()) - 1;
}

Operand CodeContext::scratch(const void* owner, int kind, size_t bytes) {
  constexpr size_t largest_own = size_t{16} << 20;
  const auto [entry, added] = scratch_.try_emplace({bytes > largest_own ? nullptr : owner, kind});
  if (added) entry->second = add_buffer({DeviceBuffer::device});
  plan_.buffers[entry->second].bytes = std::max(plan_.buffers[entry->second].bytes, bytes);
  return {{entry->second}, 0, bytes};
}

Operand CodeContext::constant(const Node& node, size_t index, const Tensor& tensor) {
  const auto [entry, added] = constants_.try_emplace({&node, index});
  if (added) entry->second = add_buffer({DeviceBuffer::device, tensor.type().bytes(), 0, tensor});
  return {{entry->second}, 0, tensor.type().bytes()};
}

Operand CodeContext::data_of(const Node& read) {
  const auto [entry, added] = constants_.try_emplace({&read, 0});
  if (added) entry->second = add_buffer({.kind = DeviceBuffer::data, .node = &read});
  return {{entry->second}};
}

int CodeContext::site(const Node* key, FaultSite site) {
  const auto [entry, added] = sites_.try_emplace(key, plan_.sites.size() + 1);
  if (added) plan_.sites.push_back(std::move(site));
  return entry->second;
}

std::optional<std::vector<Statement>> chain_statements(const Chain& chain, const std::vector<Operand>& inputs,
                                                       const std::vector<Operand>& outputs, const Frame& frame,
                                                       CodeContext& context) {
  return ChainWriter(chain, inputs, outputs, frame, context).write();
}

Statement copy_statement(const Operand& from, const Operand& to, size_t bytes, const Frame& frame) {
  constexpr size_t wide = 16;
  const size_t unit =
      (bytes | from.start.offset | from.row_stride | to.start.offset | to.row_stride) % wide == 0 ? wide : 4;
  const auto threads = static_cast<int64_t>(bytes / unit) * frame.max_rows;
  Statement statement{
      {fmt::format("{}copy_bytes<Vector<int32_t, {}>>(work, {}, {}, int64_t(work.rows) * {});\n}}\n",
                   open_scope(frame, frame.rows, 0, 0), unit / 4, from.pointer("char"), to.pointer("char"), bytes),
       threads, frame.tile_bytes},
      "copy",
      {{from.start, from.bytes, false}, {to.start, to.bytes, true}}};
  statement.bytes_read = 2.0 * static_cast<double>(bytes * frame.max_rows);
  statement.small = threads <= small_work;
  return statement;
}

Statement counter_statement(const Operand& target, const std::string& assignment, const Frame& frame) {
  Statement statement{
      {fmt::format("if (threadIdx.x == 0) *{} {};\n", target.pointer("int64_t"), assignment), 1, frame.tile_bytes},
      "count",
      {{target.start, target.bytes, true}}};
  statement.small = true;
  return statement;
}

}  // namespace gibbsflow::cuda
