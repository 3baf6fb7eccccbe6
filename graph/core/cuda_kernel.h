// What an op gives the CUDA back end: source code, which is compiled with the shapes of one plan built in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/graph.h"

namespace gibbsflow {

// Where the code is to run.
struct CudaCall {
  int64_t max_rows;
  bool in_block;  // one block takes these rows through many ops; else a grid runs this op alone
  // So many such blocks run side by side and can reach each other's shared memory. Between them they have at most
  // `cluster_rows` rows; the last may have none.
  int cluster = 1;
  int64_t cluster_rows = 0;
};

// Statements that all threads of a team run; a barrier follows. They see `work` (kernels/cuda/work.cuh); the pointers
// in0, in1... and out0, out1..., placed as in a KernelCall; constant0, constant1...; and `scratch`.
struct CudaPass {
  std::string code;
  int64_t threads = 0;      // that it can keep busy; a grid's blocks have 256
  size_t shared_bytes = 0;  // at work.shared
  int block_threads = 0;    // the size of block that it relies on, if any
};

// The product of in0 and in1, by cuBLAS.
struct CudaGemm {
  int64_t columns;
  int64_t depth;
  bool transpose_a;
  bool transpose_b;
  bool bfloat16_operands = false;
};

struct CudaKernel {
  std::vector<CudaPass> passes = {};
  std::optional<CudaGemm> gemm = {};  // writes out0; or `scratch`, if there are passes to follow it
  size_t scratch_bytes = 0;
  std::vector<Tensor> constants = {};
  // The one pass calls emit(flat index or Spot, value) instead of writing out0. If `tiling` is not empty, it names
  // which thread emits which index.
  bool emits = false;
  std::string tiling = {};
  // For choosing how to run a region; by default, one pass over the operands.
  double multiply_adds = 0;
  double bytes_read = 0;
};

// Unset if the op cannot run that way.
using CudaRule = std::function<std::optional<CudaKernel>(const Node&, const CudaCall&)>;

struct CudaRules {
  CudaRule kernel = {};
  // In place of `kernel`, for an op that takes its one input an element at a time: a statement on `value`, which is at
  // the flat index `i` of the rows. It joins the kernel that computes the value.
  std::function<std::string(const Node&)> each = {};
  // The cause of a fault that the code reported with work.fail(row, value, place).
  std::function<std::string(const Node&, double value, int64_t place)> explain = {};
  // Values that suit the device better than the node's outputs, or none.
  std::function<Values(const Node&)> lower = {};
  // The same for a loop that holds this op, after the op itself has been lowered.
  std::function<Values(const Node& loop, const Node& inner)> lower_loop = {};
  std::vector<std::string> headers = {};  // that the code needs, such as "kernels/cuda/pool.cuh"
  bool takes_epilogue = false;            // worth joining to the element-wise work that follows
};

inline const char* cuda_type(DType dtype) {
  return dtype == DType::float32 ? "float" : dtype == DType::float64 ? "double" : "int64_t";
}

}  // namespace gibbsflow
