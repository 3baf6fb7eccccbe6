// Lets a recursion go deeper than its thread's stack, so that a chain of nodes may be of any length.
#pragma once

#include <cstdint>
#include <functional>

namespace gibbsflow {

class DeepStack {
 public:
  // Each level of the recursion passes through here. When the stack in use is nearly spent, `work` runs on a new
  // thread, for which this one waits. A recursion that needs more than a gigabyte is an Error.
  void run(const std::function<void()>& work);

 private:
  void run_on_new_stack(const std::function<void()>& work);

  uintptr_t lowest_address_ = 0;  // that may be used; 0 outside the recursion
  int new_stacks_ = 0;
};

}  // namespace gibbsflow
