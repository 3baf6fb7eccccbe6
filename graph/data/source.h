// The cases of one input, kept as they are stored and converted as they are read.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

// Opening a source reads only its header or its list of files. After load(), threads may read it at once.
class Source {
 public:
  static constexpr int64_t varies = -1;

  virtual ~Source() = default;

  // The whole array's shape, cases first. The rows and columns of a folder's images are `varies`.
  virtual Shape shape() const = 0;
  // The type that keeps its values: float32 for scaled pixels, int64 for any other integers.
  virtual DType dtype() const = 0;
  // Reads or maps the elements, once.
  virtual void load() = 0;

  // Writes the listed cases, one after another, `case_size` elements each. These are Errors that name the case, the
  // value and the mend: a NaN or infinity, a fraction read as int64, and an image of another size.
  virtual void read(std::span<const int64_t> cases, int64_t case_size, DType dtype, void* out) const = 0;
  // One case in its own shape, less the axis of cases. It needs no load() where shapes vary.
  virtual Tensor read_case(int64_t index, DType dtype) const = 0;

  virtual std::string name() const = 0;                        // the path, for messages
  virtual std::string describe_case(int64_t index) const = 0;  // "case 17 of x.npy", or an image's path
  virtual std::vector<std::string> class_names() const { return {}; }
  // Changes when the content does, so that a resumed run can tell. Called after load().
  virtual uint64_t fingerprint() const = 0;
};

// A tensor in memory as a source, without a copy. One without axes counts as a single case.
std::shared_ptr<Source> make_source(Tensor tensor, std::string name);

}  // namespace gibbsflow
