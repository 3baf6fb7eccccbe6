// The GPU's memory: owned blocks, and the data sets that stay there.
#pragma once

#include <memory>
#include <set>
#include <span>

#include "gibbsflow/graph/cuda/driver.h"
#include "gibbsflow/graph/expand/reading.h"

namespace gibbsflow::cuda {

// Running out is an Error that says how much `what` needed.
std::shared_ptr<void> allocate(const std::shared_ptr<Driver>& driver, size_t bytes, Driver::Memory memory,
                               const std::string& what);

// Waits for the copy, and so for all that is queued.
void copy_now(Driver& driver, void* to, const void* from, size_t bytes);

// All the cases of one source, in the type that a `read` node gives.
class ResidentData {
 public:
  static size_t bytes_for(const Node& read);

  ResidentData(const std::shared_ptr<Driver>& driver, const Node& read);

  bool serves(const Node& read) const;
  void* pointer() const { return memory_.get(); }
  // Copies the data over at the first call. A case that could not be read is an Error only when it is asked for.
  void require(std::span<const int64_t> cases);

 private:
  void upload();

  std::shared_ptr<Driver> driver_;
  std::shared_ptr<Source> source_;
  DType dtype_;
  int64_t case_size_;
  std::shared_ptr<void> memory_;
  bool uploaded_ = false;
  std::set<int64_t> unreadable_;
};

}  // namespace gibbsflow::cuda
