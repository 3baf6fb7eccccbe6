// What the kernels' tests share.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "gibbsflow/kernels/cpu/targets.h"

namespace gibbsflow::kernels::testing {

template <class Body>
void on_each_instruction_set(const Body& body) {
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    CAPTURE(instruction_set);
    const cpu::InstructionSetLimit limit(instruction_set);
    body();
  }
}

// Aligned to 64 bytes, exactly as long as asked so that a sanitiser sees any overrun, and full of NaN.
template <class T>
class AlignedArray {
 public:
  explicit AlignedArray(size_t count) : data_(static_cast<T*>(::operator new(count * sizeof(T), alignment))) {
    std::memset(data_.get(), 0xFF, count * sizeof(T));
  }

  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };
  std::unique_ptr<T, Free> data_;
};

// Tells -0 from 0, but not one NaN from another.
template <class T>
bool identical(T a, T b) {
  return a == b ? std::signbit(double(a)) == std::signbit(double(b)) : std::isnan(double(a)) && std::isnan(double(b));
}

// The first index at which they are not identical, or -1.
template <class T>
int64_t first_difference(const std::vector<T>& a, const std::vector<T>& b) {
  REQUIRE(a.size() == b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (!identical(a[i], b[i])) return int64_t(i);
  }
  return -1;
}

}  // namespace gibbsflow::kernels::testing
