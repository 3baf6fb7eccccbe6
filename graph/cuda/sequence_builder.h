// Turns statements into kernels, and finds which operations must wait for which.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gibbsflow/graph/cuda/chain_code.h"

namespace gibbsflow::cuda {

// The kernels of one plan. Equal ones are kept once.
class KernelSource {
 public:
  // `code` sees `arguments`, `shared`, `block`, `blocks` and the buffers that `accesses` name.
  KernelLaunch add_kernel(const std::string& code, const Accesses& accesses, int64_t blocks, int threads,
                          size_t shared_bytes, int cluster = 1);

  // One text that includes nothing; empty if there are no kernels.
  std::string text(const std::set<std::string>& headers, const Registry& registry, bool wide_indices) const;

 private:
  std::map<std::string, int> numbers_;
  std::string kernels_;
};

class SequenceBuilder {
 public:
  SequenceBuilder(KernelSource& source, const Properties& device) : source_(source), device_(device) {}

  // Each is run by a grid of its own, except that small ones share one block.
  void add(const std::vector<Statement>& statements, const Frame& frame);
  void add(Operation operation);

  Sequence finish();

 private:
  // Small statements that share one block.
  struct Gathering {
    Statement kernel;
    Accesses since_barrier;
    int count = 0;
  };

  void add_small(const Statement& statement);

  KernelSource& source_;
  const Properties& device_;
  Sequence sequence_;
  std::map<size_t, Gathering> gatherings_;  // by their places in the sequence
};

// Appends one statement to another, as for one kernel.
void append(Statement& kernel, const Statement& statement);

}  // namespace gibbsflow::cuda
