// A JSON value that remembers where it was written. It also carries params and the attributes of ops.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "gibbsflow/graph/core/error.h"

namespace gibbsflow {

class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  // in written order

  static constexpr int max_depth = 64;

  Json() = default;
  Json(bool value) : value_(value) {}
  template <std::integral T>
  Json(T value) : value_(static_cast<int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}
  Json(const std::vector<int64_t>& values) : value_(Array(values.begin(), values.end())) {}

  // Allows comments and a byte-order mark. Bad syntax, a repeated key or nesting past `max_depth` is an Error.
  static Json parse(std::string_view text, const std::string& file_name);

  // On one line, or with `indent` spaces a level. Non-finite numbers are written as null.
  std::string dump(int indent = -1) const;

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_integer() const { return std::holds_alternative<int64_t>(value_); }
  bool is_number() const { return is_integer() || std::holds_alternative<double>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  // A value of another kind is an Error at `location`: `WHAT must be a number, not "abc"`.
  bool boolean(std::string_view what = "the value") const;
  int64_t integer(std::string_view what = "the value") const;  // 1e3 is a whole number too
  double number(std::string_view what = "the value") const;
  const std::string& string(std::string_view what = "the value") const;
  const Array& array(std::string_view what = "the value") const;
  const Object& object(std::string_view what = "the value") const;
  std::vector<int64_t> integers(std::string_view what = "the value") const;  // a list, or one number alone

  const Json* find(std::string_view key) const;        // nullptr if absent, or if this is no object
  const Json& operator[](std::string_view key) const;  // null if absent
  void set(const std::string& key, Json value);        // a null value becomes an object first

  // Any other key is an Error at that key, with a suggestion: `WHAT has no key "epoch"; did you mean ...`.
  void allow_keys(const std::vector<std::string>& keys, std::string_view what) const;

  // Locations play no part, and 1 differs from 1.0.
  bool operator==(const Json& other) const { return value_ == other.value_; }

  Location location;      // of the value's first character (a string's opening quote)
  Location key_location;  // of its key, in an object

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> value_;
};

}  // namespace gibbsflow
