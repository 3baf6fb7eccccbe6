// The element-wise functions on single numbers: the one definition of what each computes.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace gibbsflow::kernels::scalar {

template <class To, class From>
constexpr To convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    if (!(value > From(-0x1p63))) return value < 0 ? INT64_MIN : 0;
    if (value >= From(0x1p63)) return INT64_MAX;
  }
  return static_cast<To>(value);
}

// Integer arithmetic wraps, as NumPy's does.
template <class T>
constexpr auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(value);
  } else {
    return value;
  }
}

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_integral_v<T>) {
    return false;
  } else {
    return std::isnan(value);
  }
}

// Rounds towards minus infinity. An integer divided by zero gives 0.
template <class T>
T floor_divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0 || b == -1) return T(wrapping(a) * wrapping(b));
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
  } else {
    const T rest = std::fmod(a, b);
    return b == 0 ? a / b : std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  }
}

// Has the sign of b.
template <class T>
T modulo(T a, T b) {
  T rest;
  if constexpr (std::is_integral_v<T>) {
    rest = b == 0 || b == -1 ? 0 : a % b;
  } else {
    rest = std::fmod(a, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
T power(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b < 0) return a == 1 || a == -1 ? (b % 2 != 0 ? a : 1) : 0;
    uint64_t result = 1;
    for (uint64_t base = a; b > 0; b /= 2, base *= base) result *= b % 2 != 0 ? base : 1;
    return T(result);
  } else {
    return std::pow(a, b);
  }
}

// lgamma writes the global `signgam`; this form does not.
inline double log_gamma(double a) {
  int sign = 0;
  return ::lgamma_r(a, &sign);
}

// d/da ln Gamma(a): recurrence up to 10, then the asymptotic series; reflection for a <= 0.
inline double digamma(double a) {
  constexpr double pi = 3.14159265358979323846;
  double result = 0;
  if (a <= 0) {
    if (a == std::floor(a)) return NAN;
    result = -pi / std::tan(pi * a);
    a = 1 - a;
  }
  while (a < 10) result -= 1 / a++;
  const double r = 1 / (a * a);
  return result + std::log(a) - 0.5 / a - r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
}

// A new 64-bit key from a key and a counter, by SplitMix64's finaliser.
constexpr uint64_t mix(uint64_t key, uint64_t counter) {
  uint64_t z = key * 0xD1342543DE82EF95 + (counter + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace gibbsflow::kernels::scalar

// X(name, operand count, expression in the operands a, b and c, all of type T).
// These apply to float32, float64 and int64.
#define GIBBSFLOW_NUMBER_FUNCTIONS(X)                       \
  X(copy, 1, a)                                             \
  X(negative, 1, -scalar::wrapping(a))                      \
  X(abs, 1, a <= 0 ? T(0 - scalar::wrapping(a)) : a)        \
  X(sign, 1, a > 0 ? T(1) : a < 0 ? T(-1) : a)              \
  X(add, 2, scalar::wrapping(a) + scalar::wrapping(b))      \
  X(subtract, 2, scalar::wrapping(a) - scalar::wrapping(b)) \
  X(multiply, 2, scalar::wrapping(a) * scalar::wrapping(b)) \
  X(floor_divide, 2, scalar::floor_divide(a, b))            \
  X(mod, 2, scalar::modulo(a, b))                           \
  X(power, 2, scalar::power(a, b))                          \
  X(minimum, 2, a < b || a != a ? a : b)                    \
  X(maximum, 2, a > b || a != a ? a : b)                    \
  X(less, 2, a < b ? T(1) : T(0))                           \
  X(less_equal, 2, a <= b ? T(1) : T(0))                    \
  X(equal, 2, a == b ? T(1) : T(0))                         \
  X(not_equal, 2, a != b ? T(1) : T(0))                     \
  X(where, 3, a != 0 ? b : c)

// These apply to float32 and float64.
#define GIBBSFLOW_REAL_FUNCTIONS(X)                                       \
  X(divide, 2, a / b)                                                     \
  X(sqrt, 1, std::sqrt(a))                                                \
  X(exp, 1, std::exp(a))                                                  \
  X(expm1, 1, std::expm1(a))                                              \
  X(log, 1, std::log(a))                                                  \
  X(log1p, 1, std::log1p(a))                                              \
  X(tanh, 1, std::tanh(a))                                                \
  X(sigmoid, 1, 1 / (1 + std::exp(-a)))                                   \
  X(softplus, 1, (a > 0 ? a : T(0)) + std::log1p(std::exp(-std::abs(a)))) \
  X(sin, 1, std::sin(a))                                                  \
  X(cos, 1, std::cos(a))                                                  \
  X(erf, 1, std::erf(a))                                                  \
  X(lgamma, 1, scalar::log_gamma(a))                                      \
  X(digamma, 1, scalar::digamma(a))                                       \
  X(floor, 1, std::floor(a))                                              \
  X(ceil, 1, std::ceil(a))                                                \
  X(round, 1, std::rint(a))                                               \
  X(isfinite, 1, std::isfinite(a) ? T(1) : T(0))

// This applies to int64.
#define GIBBSFLOW_INTEGER_FUNCTIONS(X) X(mix, 2, scalar::mix(a, b))

#define GIBBSFLOW_FUNCTIONS(X) GIBBSFLOW_NUMBER_FUNCTIONS(X) GIBBSFLOW_REAL_FUNCTIONS(X) GIBBSFLOW_INTEGER_FUNCTIONS(X)
