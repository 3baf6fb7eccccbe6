#include "gibbsflow/graph/expand/deep_stack.h"

#include <pthread.h>

#include <exception>
#include <system_error>
#include <utility>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {
namespace {

constexpr size_t borrowed_bytes = size_t{256} << 10;  // of the caller's stack, whose size is not known
constexpr size_t new_stack_bytes = size_t{32} << 20;
constexpr size_t reserve_bytes = size_t{2} << 20;  // for what runs below the last level
constexpr int most_new_stacks = 32;

uintptr_t stack_address() { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)); }

template <class T>
class Restorer {
 public:
  Restorer(T& variable, T value) : variable_(variable), previous_(std::exchange(variable, value)) {}
  Restorer(const Restorer&) = delete;
  Restorer& operator=(const Restorer&) = delete;
  ~Restorer() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

// std::thread cannot be given the size of its stack.
void run_on_thread(std::function<void()> body) {
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, new_stack_bytes);
  pthread_t thread{};
  const int code = pthread_create(&thread, &attributes, start, &body);
  pthread_attr_destroy(&attributes);
  if (code != 0) throw std::system_error(code, std::generic_category(), "cannot start a thread");
  pthread_join(thread, nullptr);
}

}  // namespace

void DeepStack::run(const std::function<void()>& work) {
  const Restorer lowest(lowest_address_, lowest_address_ == 0 ? stack_address() - borrowed_bytes : lowest_address_);
  stack_address() > lowest_address_ ? work() : run_on_new_stack(work);
}

void DeepStack::run_on_new_stack(const std::function<void()>& work) {
  if (new_stacks_ == most_new_stacks) throw Error("the chain of nodes that leads here is too long; use \"repeat\"");
  const Restorer count(new_stacks_, new_stacks_ + 1);
  std::exception_ptr failure;
  run_on_thread([&] {
    lowest_address_ = stack_address() - (new_stack_bytes - reserve_bytes);
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gibbsflow
