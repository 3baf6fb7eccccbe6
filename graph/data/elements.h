// The element types that files use, and their conversion to the three that tensors have.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gibbsflow/graph/core/tensor.h"

namespace gibbsflow {

// The integers come first.
enum class Element {
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float8_e4m3,
  float8_e5m2,
  float16,
  bfloat16,
  float32,
  float64
};

size_t size_of(Element element);
Element element_of(DType dtype);

// value = (stored - labels_from) * scale
struct Conversion {
  std::optional<double> scale;
  std::optional<int64_t> labels_from;
  bool finite_only = true;

  // The type that keeps the converted values.
  DType result_type(Element element) const;

  // Converts `count` elements in the machine's byte order, which need not be aligned. If one is refused, says which
  // value, why, and the mend, in words that follow the name of a case.
  std::optional<std::string> apply(Element element, const char* from, int64_t count, DType dtype, void* to) const;

  uint64_t fingerprint() const;
};

// The scale that takes samples up to `maximum` to [0, 1]. The product is formed in float64 and rounded once, which for
// every 8-bit and 16-bit sample gives the bits of float(sample) / maximum.
constexpr double pixel_scale(int maximum) { return 1.0 / maximum; }

}  // namespace gibbsflow
