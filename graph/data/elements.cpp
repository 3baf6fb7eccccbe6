#include "gibbsflow/graph/data/elements.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow {
namespace {

static_assert(std::endian::native == std::endian::little, "files are written in the machine's byte order");

// A float narrower than float32. One without infinities keeps only its highest pattern for NaN.
template <class Bits, int exponent_bits, bool has_infinity = true>
struct SmallFloat {
  Bits bits;

  float value() const {
    constexpr int width = 8 * sizeof bits, fraction_bits = width - 1 - exponent_bits;
    constexpr uint32_t magnitude_mask = (1 << (width - 1)) - 1;
    constexpr uint32_t first_special = has_infinity ? magnitude_mask >> fraction_bits << fraction_bits : magnitude_mask;
    // Put in float32's fields, a number is short by the difference of the exponents' biases, subnormal or not.
    constexpr auto rebias = std::bit_cast<float>((255 - (1 << (exponent_bits - 1))) << 23);
    const uint32_t magnitude = bits & magnitude_mask, sign = (bits & ~magnitude_mask) << (32 - width);
    const uint32_t special = magnitude >= first_special ? 0x7F800000 : 0;
    return std::bit_cast<float>(sign | special | magnitude << (23 - fraction_bits)) * rebias;
  }
};

template <class Function>
auto dispatch_element(Element element, const Function& function) {
  // clang-format off
  switch (element) {
    case Element::uint8: return function(uint8_t{});
    case Element::uint16: return function(uint16_t{});
    case Element::uint32: return function(uint32_t{});
    case Element::uint64: return function(uint64_t{});
    case Element::int8: return function(int8_t{});
    case Element::int16: return function(int16_t{});
    case Element::int32: return function(int32_t{});
    case Element::int64: return function(int64_t{});
    case Element::float8_e4m3: return function(SmallFloat<uint8_t, 4, false>{});
    case Element::float8_e5m2: return function(SmallFloat<uint8_t, 5>{});
    case Element::float16: return function(SmallFloat<uint16_t, 5>{});
    case Element::bfloat16: return function(SmallFloat<uint16_t, 8>{});
    case Element::float32: return function(float{});
    case Element::float64: break;
  }
  // clang-format on
  return function(double{});
}

// Element `index`, as a type that has arithmetic.
template <class Stored>
auto load(const char* from, int64_t index) {
  Stored stored;
  std::memcpy(&stored, from + index * sizeof stored, sizeof stored);
  if constexpr (std::is_class_v<Stored>) {
    return stored.value();
  } else {
    return stored;
  }
}

// At -O2, GCC vectorises only a loop of a fixed length whose pointers cannot overlap.
constexpr int lanes = 16;

template <class Stored, class Real, class Function>
[[gnu::noinline]] void transform(const char* __restrict from, int64_t count, Real* __restrict to, Function function) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (int lane = 0; lane < lanes; ++lane) to[i + lane] = static_cast<Real>(function(load<Stored>(from, i + lane)));
  }
  for (; i < count; ++i) to[i] = static_cast<Real>(function(load<Stored>(from, i)));
}

template <class Real>
bool all_finite(const Real* values, int64_t count) {
  Real sums[lanes] = {};  // zero times an infinity or a NaN is a NaN, which stays
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes; ++lane) sums[lane] += values[i + lane] * 0;
  }
  Real total = 0;
  for (; i < count; ++i) total += values[i] * 0;
  for (const Real sum : sums) total += sum;
  return total == 0;
}

// These two return false if any element is refused.
template <class Stored, class Real>
bool convert_all(const Conversion& conversion, const char* from, int64_t count, Real* to) {
  const double scale = conversion.scale.value_or(1);
  if (conversion.labels_from) {
    for (int64_t i = 0; i < count; ++i) {
      const double label = static_cast<double>(load<Stored>(from, i)) - static_cast<double>(*conversion.labels_from);
      if (label < 0) return false;
      to[i] = static_cast<Real>(label * scale);
    }
  } else if (scale == 1) {
    transform<Stored>(from, count, to, [](auto value) { return value; });
  } else {
    transform<Stored>(from, count, to, [scale](auto value) { return static_cast<double>(value) * scale; });
  }
  const bool cannot_overflow = std::is_integral_v<Stored> && std::abs(scale) <= 1;
  return cannot_overflow || !conversion.finite_only || all_finite(to, count);
}

template <class Stored>
bool convert_all(const Conversion& conversion, const char* from, int64_t count, int64_t* to) {
  const int64_t first = conversion.labels_from.value_or(0);
  const double scale = conversion.scale.value_or(1);
  for (int64_t i = 0; i < count; ++i) {
    const auto stored = load<Stored>(from, i);
    if (conversion.labels_from && static_cast<double>(stored) < static_cast<double>(first)) return false;
    if constexpr (std::is_integral_v<Stored>) {
      if (scale == 1) {  // exact beyond 2^53 too
        if (__builtin_sub_overflow(stored, first, to + i)) return false;
        continue;
      }
    }
    const double value = (static_cast<double>(stored) - static_cast<double>(first)) * scale;
    if (!(std::abs(value) < 0x1p63)) return false;
    to[i] = static_cast<int64_t>(value);
    if (static_cast<double>(to[i]) != value) return false;
  }
  return true;
}

std::string explain_refusal(const Conversion& conversion, double stored, const std::string& text, DType dtype) {
  if (!std::isfinite(stored)) {
    return fmt::format("holds {}; remove that case or replace the value", std::isnan(stored) ? "NaN" : text);
  }
  const auto first = static_cast<double>(conversion.labels_from.value_or(0));
  if (conversion.labels_from && stored < first) {
    return fmt::format("holds the label {}, below \"labels_from\"; set that to the lowest label", text);
  }
  const double value = (stored - first) * conversion.scale.value_or(1);
  const std::string what = conversion.scale ? fmt::format("{}, scaled to {:g}", text, value) : text;
  if (dtype == DType::int64 && std::abs(value) < 0x1p63) {
    return fmt::format("holds {}, but int64 takes only whole numbers; declare the input float32{}", what,
                       conversion.scale ? ", or set \"scale\": 1" : "");
  }
  return fmt::format("holds {}, which is too large for {}; {}give a small \"scale\"", what, to_string(dtype),
                     dtype == DType::float64 ? "" : "declare the input float64, or ");
}

}  // namespace

size_t size_of(Element element) {
  return dispatch_element(element, [](auto stored) { return sizeof stored; });
}

Element element_of(DType dtype) {
  return dtype == DType::float32 ? Element::float32 : dtype == DType::float64 ? Element::float64 : Element::int64;
}

DType Conversion::result_type(Element element) const {
  if (!scale && (labels_from || element <= Element::int64)) return DType::int64;
  return element == Element::float64 ? DType::float64 : DType::float32;
}

std::optional<std::string> Conversion::apply(Element element, const char* from, int64_t count, DType dtype,
                                             void* to) const {
  const auto converts = [&](const char* start, int64_t length) {
    return dispatch_element(element, [&]<class Stored>(Stored) {
      return dispatch(dtype,
                      [&]<class T>(T) { return convert_all<Stored>(*this, start, length, static_cast<T*>(to)); });
    });
  };
  if (converts(from, count)) return std::nullopt;
  while (--count > 0 && converts(from, 1)) from += size_of(element);
  const auto [stored, text] = dispatch_element(element, [&]<class Stored>(Stored) {
    return std::pair(static_cast<double>(load<Stored>(from, 0)), fmt::to_string(load<Stored>(from, 0)));
  });
  return explain_refusal(*this, stored, text, dtype);
}

uint64_t Conversion::fingerprint() const {
  return kernels::scalar::mix(std::bit_cast<uint64_t>(scale.value_or(1)), labels_from.value_or(0));
}

}  // namespace gibbsflow
