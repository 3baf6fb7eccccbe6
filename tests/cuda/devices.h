// This suite runs on the device "cuda": the emulator if GIBBSFLOW_CUDA_MODULE names it, else a GPU.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "tests/support/running.h"

namespace gibbsflow::testing {

inline Runner on_device(const Model& model, const std::string& device) { return Runner(model, {.device = device}); }

inline bool emulated() { return std::getenv("GIBBSFLOW_CUDA_MODULE") != nullptr; }

inline bool mentions(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Float32 zeros and ones.
inline Tensor random_bits(std::mt19937_64& random, const Shape& shape, double density) {
  Tensor bits({DType::float32, shape});
  for (float& bit : bits.values<float>()) bit = std::bernoulli_distribution(density)(random) ? 1 : 0;
  return bits;
}

// The share of elements that differ. The devices draw the same numbers, so samples differ only where a probability
// within rounding of its number tips the other way, and in whatever follows from that.
inline double share_differing(const Tensor& a, const Tensor& b, double tolerance = 0) {
  REQUIRE(a.shape() == b.shape());
  int64_t differing = 0;
  for (int64_t i = 0; i < a.size(); ++i) differing += std::abs(a.at(i) - b.at(i)) <= tolerance ? 0 : 1;
  return static_cast<double>(differing) / static_cast<double>(a.size());
}

}  // namespace gibbsflow::testing
