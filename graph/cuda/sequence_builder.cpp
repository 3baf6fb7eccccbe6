#include "gibbsflow/graph/cuda/sequence_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace gibbsflow::cuda {
namespace {

constexpr int grid_block_threads = 256, small_block_threads = 512;
constexpr int most_small_statements = 32;  // which keeps a kernel's buffers within the limit on its arguments
constexpr int gemm_workspace = -2;         // as a buffer

// Pastes in our own headers, each once, and drops the others: the prelude stands in for them.
void include(const std::string& path, const Registry& registry, std::set<std::string>& done, std::string& text) {
  if (!done.insert(path).second) return;
  const auto file = registry.cuda_headers.find(path);
  if (file == registry.cuda_headers.end()) throw Error(fmt::format("the CUDA header \"{}\" is not registered", path));
  constexpr std::string_view own = "#include \"gibbsflow/";
  std::istringstream lines(file->second);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(own)) include(line.substr(own.size(), line.rfind('"') - own.size()), registry, done, text);
    if (!line.starts_with("#include") && line != "#pragma once") text += line + "\n";
  }
}

// Keeps only the edges that no path implies. A very long sequence simply runs in order.
void find_dependencies(std::vector<Operation>& operations) {
  constexpr size_t longest_searched = 1000;
  std::vector<std::vector<bool>> ancestors(operations.size());
  for (size_t i = 1; i < operations.size(); ++i) {
    if (operations.size() > longest_searched) {
      operations[i].after = {i - 1};
      continue;
    }
    ancestors[i].resize(i);
    for (size_t before = i; before-- > 0;) {
      if (ancestors[i][before] || !conflict(operations[i].accesses, operations[before].accesses)) continue;
      operations[i].after.push_back(before);
      ancestors[i][before] = true;
      for (size_t j = 0; j < ancestors[before].size(); ++j) ancestors[i][j] = ancestors[i][j] || ancestors[before][j];
    }
  }
}

}  // namespace

bool conflict(const Accesses& a, const Accesses& b) {
  return std::ranges::any_of(a, [&](const Access& x) {
    return std::ranges::any_of(b, [&](const Access& y) {
      return (x.writes || y.writes) && x.bytes > 0 && y.bytes > 0 && x.start.buffer == y.start.buffer &&
             x.start.offset < y.start.offset + y.bytes && y.start.offset < x.start.offset + x.bytes;
    });
  });
}

void append(Statement& kernel, const Statement& statement) {
  kernel.code += statement.code;
  kernel.threads = std::max(kernel.threads, statement.threads);
  kernel.shared_bytes = std::max(kernel.shared_bytes, statement.shared_bytes);
  kernel.block_threads = std::max(kernel.block_threads, statement.block_threads);
  kernel.label += (kernel.label.empty() ? "" : "\n") + statement.label;
  for (const Access& access : statement.accesses) {
    if (access.start.buffer != Operand::shared_memory) kernel.accesses.push_back(access);
  }
}

KernelLaunch KernelSource::add_kernel(const std::string& code, const Accesses& accesses, int64_t blocks, int threads,
                                      size_t shared_bytes, int cluster) {
  std::set<int> buffers;
  for (const Access& access : accesses) buffers.insert(access.start.buffer);
  std::string text = fmt::format(
      "(const Arguments<{}> arguments) {{\n// {} threads, {} bytes\nGIBBSFLOW_SHARED_MEMORY(shared);\n"
      "const int block = blockIdx.x, blocks = gridDim.x;\n",
      buffers.size(), threads, shared_bytes);
  int next = 0;
  for (const int buffer : buffers)
    text += fmt::format("char* const buffer{} = arguments.buffers[{}];\n", buffer, next++);
  text += code + "}\n";
  const auto [entry, added] = numbers_.try_emplace(text, numbers_.size());
  if (added) {
    kernels_ +=
        fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}kernel{}{}\n", threads,
                    cluster > 1 ? fmt::format("__cluster_dims__({}, 1, 1) ", cluster) : "", entry->second, text);
  }
  return {entry->second, blocks, threads, cluster, shared_bytes, {buffers.begin(), buffers.end()}, 0, 0};
}

std::string KernelSource::text(const std::set<std::string>& headers, const Registry& registry,
                               bool wide_indices) const {
  if (kernels_.empty()) return {};
  std::string text;
  std::set<std::string> done;
  include("kernels/cuda/prelude.cuh", registry, done, text);
  text += fmt::format("using Index = int{0}_t;\nusing Place = uint{0}_t;\n", wide_indices ? 64 : 32);
  include("kernels/cuda/work.cuh", registry, done, text);
  for (const std::string& header : headers) include(header, registry, done, text);
  return text + "namespace gibbsflow::kernels::cuda {\n" + kernels_ + "}\n";
}

void SequenceBuilder::add(const std::vector<Statement>& statements, const Frame& frame) {
  constexpr int64_t most_blocks_a_multiprocessor = 256;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Statement& first = statements[i];
    if (first.gemm) {
      Accesses accesses = first.accesses;
      accesses.push_back({{gemm_workspace}, 1, true});
      add({*first.gemm, first.label, std::move(accesses)});
    } else if (first.small && frame.first_row == "0") {
      add_small(first);
    } else {
      Statement kernel;
      append(kernel, first);
      while (!first.tiling.empty() && i + 1 < statements.size() && statements[i + 1].tiling == first.tiling)
        append(kernel, statements[++i]);
      const int threads = kernel.block_threads > 0 ? kernel.block_threads : grid_block_threads;
      const int64_t blocks = std::clamp<int64_t>((kernel.threads + threads - 1) / threads, 1,
                                                 most_blocks_a_multiprocessor * device_.multiprocessors);
      KernelLaunch launch = source_.add_kernel(kernel.code, kernel.accesses, blocks, threads, kernel.shared_bytes);
      launch.first_row = frame.launch_first_row;
      launch.rows = frame.launch_rows;
      add({std::move(launch), kernel.label, kernel.accesses});
    }
  }
}

void SequenceBuilder::add(Operation operation) {
  const Repeat* repeat = std::get_if<Repeat>(&operation.work);
  sequence_.uses_host |= std::holds_alternative<HostCall>(operation.work) || (repeat && repeat->body.uses_host);
  sequence_.operations.push_back(std::move(operation));
}

// It joins the earliest gathering that follows all that it must wait for, and so holds up as little as it can.
void SequenceBuilder::add_small(const Statement& statement) {
  constexpr size_t furthest_back = 64;
  std::vector<Operation>& operations = sequence_.operations;
  size_t place = operations.size();
  for (size_t back = 1; back <= std::min(furthest_back, operations.size()); ++back) {
    const size_t i = operations.size() - back;
    if (gatherings_.contains(i) && gatherings_[i].count < most_small_statements) place = i;
    if (std::holds_alternative<Repeat>(operations[i].work) || conflict(statement.accesses, operations[i].accesses))
      break;
  }
  if (place == operations.size()) operations.emplace_back();
  Gathering& gathering = gatherings_[place];
  if (conflict(statement.accesses, gathering.since_barrier)) {
    gathering.kernel.code += "__syncthreads();\n";
    gathering.since_barrier.clear();
  }
  gathering.since_barrier.insert(gathering.since_barrier.end(), statement.accesses.begin(), statement.accesses.end());
  append(gathering.kernel, statement);
  ++gathering.count;
  operations[place].accesses = gathering.kernel.accesses;
}

Sequence SequenceBuilder::finish() {
  for (const auto& [place, gathering] : gatherings_) {
    const Statement& kernel = gathering.kernel;
    const int threads = static_cast<int>(std::min<int64_t>(small_block_threads, (kernel.threads / 32 + 1) * 32));
    sequence_.operations[place] = {source_.add_kernel(kernel.code, kernel.accesses, 1, threads, 0), kernel.label,
                                   kernel.accesses};
  }
  find_dependencies(sequence_.operations);
  return std::move(sequence_);
}

}  // namespace gibbsflow::cuda
