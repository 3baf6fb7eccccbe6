// The CUDA statements that run a chain.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gibbsflow/graph/cuda/chains.h"
#include "gibbsflow/graph/cuda/device_plan.h"

namespace gibbsflow::cuda {

// Where a value lies, for a tile of rows.
struct Operand {
  static constexpr int shared_memory = -1;

  Address start;
  size_t row_stride = 0;  // 0 if `start` is already the tile's
  size_t bytes = 0;

  std::string pointer(const std::string& type) const;
  Address at_row(int64_t row) const { return {start.buffer, start.offset + row * row_stride}; }
};

// The rows that code runs on, and the team that runs it.
struct Frame {
  bool in_block = false;
  int64_t max_rows = 1;
  std::string first_row = "0";  // as code
  std::string rows = "1";
  int64_t launch_first_row = 0;  // as given to a grid
  int64_t launch_rows = 1;
  size_t tile_bytes = 0;  // of a block's shared memory, that hold values
  int cluster = 1;        // as in a CudaCall
  int64_t cluster_rows = 0;
};

// Code for a team, which sees `block` and `blocks`; or a call of cuBLAS.
struct Statement : CudaPass {
  std::string label = {};
  Accesses accesses = {};
  std::string tiling = {};  // statements of one tiling can share a kernel
  std::optional<GemmCall> gemm = {};
  double multiply_adds = 0;
  double bytes_read = 0;
  bool small = false;  // little enough work for one block, beside other such statements
};

// What the statements of one plan share.
class CodeContext {
 public:
  explicit CodeContext(DevicePlan& plan) : plan_(plan) {}

  int add_buffer(DeviceBuffer buffer);
  // Memory that only one piece of work needs at a time. Large requests of one `kind` share a buffer.
  Operand scratch(const void* owner, int kind, size_t bytes);
  Operand constant(const Node& node, size_t index, const Tensor& tensor);
  Operand data_of(const Node& read);
  int site(const Node* key, FaultSite site);

  std::set<std::string> headers;

 private:
  DevicePlan& plan_;
  std::map<std::pair<const void*, size_t>, int> scratch_, constants_;
  std::map<const Node*, int> sites_;
};

// `inputs` and `outputs` are by the chain's ports. Unset if the chain cannot run in that frame.
std::optional<std::vector<Statement>> chain_statements(const Chain& chain, const std::vector<Operand>& inputs,
                                                       const std::vector<Operand>& outputs, const Frame& frame,
                                                       CodeContext& context);

// `bytes` is for each of the frame's rows.
Statement copy_statement(const Operand& from, const Operand& to, size_t bytes, const Frame& frame);

// One thread runs `target[0] <assignment>` on an int64.
Statement counter_statement(const Operand& target, const std::string& assignment, const Frame& frame);

}  // namespace gibbsflow::cuda
