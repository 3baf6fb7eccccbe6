// What the scheduler hands to an op's CPU kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {

struct Node;
struct Origin;

// Idle threads that a kernel may share one call with.
class Helpers {
 public:
  using Part = void (*)(const void* context, int64_t first, int64_t count, std::byte* scratch);
  virtual void share(int64_t total, Part part, const void* context) = 0;

 protected:
  ~Helpers() = default;
};

// One call, for some rows (see RowRule). Split inputs, and the outputs of a `map` op, point at `first_row`; the others
// point at their start, and an input that was not given is null. Outputs hold rubbish, and never overlap inputs.
struct KernelCall {
  const void* const* inputs;
  void* const* outputs;
  int64_t first_row;
  int64_t rows;        // all of them, for a `whole` op
  std::byte* scratch;  // Kernel::scratch_bytes, aligned to 64
  Helpers* helpers;    // null unless the rows are too few to occupy the threads

  template <class T>
  const T* input(int index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(int index = 0) const {
    return static_cast<T*>(outputs[index]);
  }

  // Calls part(first, count, scratch) for runs that cover [0, total), on several threads if there are helpers. Each
  // part may overwrite the scratch of the thread that runs it, this one's too. No result may depend on the runs.
  template <class Part>
  void share(int64_t total, const Part& part) const {
    if (helpers == nullptr) return part(int64_t{0}, total, scratch);
    helpers->share(
        total,
        [](const void* context, int64_t first, int64_t count, std::byte* own_scratch) {
          (*static_cast<const Part*>(context))(first, count, own_scratch);
        },
        &part);
  }
};

// `run` is called from several threads at once, and allocates nothing.
struct Kernel {
  std::function<void(const KernelCall&)> run;
  size_t scratch_bytes = 0;
};

// Thrown by a kernel that meets a value outside its domain. The engine adds the node, the step and the case.
class DomainError : public Error {
 public:
  explicit DomainError(const std::string& cause, int64_t row = -1, std::shared_ptr<const Origin> origin = {})
      : Error(cause), row(row), origin(std::move(origin)) {}

  int64_t row;  // along axis 0 of the whole value; -1 if no row is to blame
  std::shared_ptr<const Origin> origin;
  const Node* node = nullptr;
};

// "255", "0.5", "inf" or "NaN".
std::string describe_number(double value);
// What a user might do about a value that is NaN or outside [low, high].
std::string out_of_range_mend(double value, double low, double high);

std::string describe_bad_probability(double p);

}  // namespace gibbsflow
