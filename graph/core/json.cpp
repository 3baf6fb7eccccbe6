#include "gibbsflow/graph/core/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>

namespace gibbsflow {
namespace {

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

std::string abbreviated(std::string_view text) {
  size_t length = 40;
  if (text.size() <= length) return std::string(text);
  while (length > 0 && continues_character(text[length])) --length;
  return std::string(text.substr(0, length)) + "...";
}

// Walks the text one token behind the parser, which gives no positions. Columns count characters, not bytes.
class Cursor {
 public:
  Cursor(std::string_view text, const std::string& file_name)
      : text_(text),
        offset_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0),
        location_{std::make_shared<const std::string>(file_name), 1, 1} {}

  const Location& location() const { return location_; }
  std::string_view rest() const { return text_.substr(offset_); }
  char last_separator() const { return last_separator_; }

  // Passes the next bracket, key or plain value, and gives the place where it starts.
  Location pass_token() {
    skip_to_token(text_.size());
    Location start = location_;
    advance_to(offset_ + token().size());
    last_separator_ = 0;
    return start;
  }

  // Skips space, comments, and the commas and colons that lie before `limit`.
  void skip_to_token(size_t limit) {
    while (!rest().empty()) {
      const char next = rest()[0];
      if (next == ' ' || next == '\t' || next == '\r' || next == '\n') {
        advance_to(offset_ + 1);
      } else if ((next == ',' || next == ':') && offset_ < limit) {
        last_separator_ = next;
        advance_to(offset_ + 1);
      } else if (rest().starts_with("//")) {
        advance_to(text_.find_first_of("\r\n", offset_));
      } else if (const size_t end = rest().starts_with("/*") ? rest().find("*/", 2) : npos; end != npos) {
        advance_to(offset_ + end + 2);
      } else {
        return;
      }
    }
  }

  std::string_view token() const {
    const std::string_view text = rest();
    if (!text.starts_with('"')) return text.substr(0, std::max<size_t>(1, text.find_first_of(" \t\r\n,:[]{}/\"")));
    size_t end = 1;
    while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
    return text.substr(0, end + 1);
  }

  void advance_to(size_t end) {
    for (; offset_ < std::min(end, text_.size()); ++offset_) {
      if (text_[offset_] == '\n') {
        ++location_.line;
        location_.column = 1;
      } else if (!continues_character(text_[offset_])) {
        ++location_.column;
      }
    }
  }

 private:
  static constexpr size_t npos = std::string_view::npos;

  std::string_view text_;
  size_t offset_;
  Location location_;
  char last_separator_ = 0;
};

// Receives the parser's events; the names of the public functions are nlohmann's.
class Builder {
 public:
  Builder(std::string_view text, const std::string& file_name) : cursor_(text, file_name) {}

  bool null() { return add({}, cursor_.pass_token()); }
  bool boolean(bool value) { return add(value, cursor_.pass_token()); }
  bool number_integer(int64_t value) { return add(value, cursor_.pass_token()); }
  bool number_unsigned(uint64_t value) {
    return add(value > INT64_MAX ? Json(static_cast<double>(value)) : Json(value), cursor_.pass_token());
  }
  bool number_float(double value, const std::string&) { return add(value, cursor_.pass_token()); }
  bool string(std::string& value) { return add(std::move(value), cursor_.pass_token()); }
  bool binary(nlohmann::json::binary_t&) { return false; }
  bool start_array(size_t) { return open(false); }
  bool start_object(size_t) { return open(true); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool key(std::string& name) {
    Container& object = open_.back();
    object.key_location = cursor_.pass_token();
    const auto [first, is_new] = object.key_lines.emplace(name, object.key_location.line);
    if (!is_new) {
      throw Error(object.key_location, fmt::format("the key \"{}\" was already given on line {}; remove one of the two",
                                                   abbreviated(name), first->second));
    }
    object.key = std::move(name);
    return true;
  }

  bool parse_error(size_t bytes_read, const std::string&, const nlohmann::json::exception& error) {
    cursor_.skip_to_token(bytes_read - 1);
    const std::string_view report = error.what();
    // The parser alone knows what is wrong inside a token: "... - invalid string: CAUSE; last read: ...".
    for (const std::string_view kind : {"invalid string: ", "invalid number; ", "invalid comment; "}) {
      const size_t start = report.find(kind), end = report.find("; last read");
      if (start >= end) continue;
      const std::string_view cause = report.substr(start, end - start);
      if (cause.find("(LF)") != cause.npos || cause.find("(CR)") != cause.npos || cause.ends_with("quote")) {
        throw Error(cursor_.location(), "this string is not closed on its line; add the closing \"");
      }
      if (kind.starts_with("invalid string")) cursor_.advance_to(bytes_read - 1);
      const char* mend = cause.ends_with("backslash")    ? "; write \\\\ for a backslash, or / in a path"
                         : cause.ends_with("UTF-8 byte") ? "; save the file as UTF-8"
                                                         : "";
      throw Error(cursor_.location(), std::string(cause) + mend);
    }
    constexpr int number_overflow = 406;
    if (error.id == number_overflow) {
      throw Error(cursor_.location(), fmt::format("the number {} is too large", abbreviated(cursor_.token())));
    }
    throw Error(cursor_.location(), describe_unexpected());
  }

  Json finish() {
    cursor_.skip_to_token(0);  // the parser takes a zero byte for the end of the text
    if (!cursor_.rest().empty()) throw Error(cursor_.location(), describe_unexpected());
    return std::move(*root_);
  }

 private:
  struct Container {
    bool is_object;
    Location location;
    Json::Array elements;
    Json::Object members;
    std::unordered_map<std::string, int> key_lines;
    std::optional<std::string> key;  // whose value comes next
    Location key_location;
  };

  bool open(bool is_object) {
    open_.push_back({is_object, cursor_.pass_token()});
    if (open_.size() > Json::max_depth) {
      throw Error(open_.back().location, fmt::format("brackets may nest only {} deep", Json::max_depth));
    }
    return true;
  }

  bool close() {
    cursor_.pass_token();
    Container done = std::move(open_.back());
    open_.pop_back();
    return add(done.is_object ? Json(std::move(done.members)) : Json(std::move(done.elements)), done.location);
  }

  bool add(Json value, Location location) {
    value.location = std::move(location);
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& parent = open_.back(); parent.is_object) {
      value.key_location = parent.key_location;
      parent.members.emplace_back(*std::exchange(parent.key, std::nullopt), std::move(value));
    } else {
      parent.elements.push_back(std::move(value));
    }
    return true;
  }

  std::string describe_unexpected() const {
    const std::string_view token = cursor_.token();
    if (token.empty()) {
      if (open_.empty()) return "there is no JSON value here: the text is empty";
      return fmt::format("the text ends, but the {} on line {} is not closed", open_.back().is_object ? '{' : '[',
                         open_.back().location.line);
    }
    const char separator = cursor_.last_separator();
    if (separator == ',' && (token == "}" || token == "]"))
      return fmt::format("remove the comma before this {}", token);

    bool takes_text = true;
    std::string expected = "a value";
    if (root_) {
      expected = "the end of the text";
      takes_text = false;
    } else if (!open_.empty()) {
      const Container& parent = open_.back();
      if (separator == 0 && (parent.key || !parent.members.empty() || !parent.elements.empty())) {
        expected = parent.key ? "a colon" : parent.is_object ? "a comma or }" : "a comma or ]";
        takes_text = false;
      } else if (parent.is_object && !parent.key) {
        expected = "a key";
      }
    }
    const auto first = static_cast<unsigned char>(token[0]);
    if (first < ' ' || first > '~') {
      return fmt::format("expected {}, not the byte {:#04x}; JSON is UTF-8 text with plain \" quotes", expected, first);
    }
    const bool is_bare_text = takes_text && token.find_first_of("\"[]{},:") == token.npos;
    return fmt::format("expected {}, not {}{}", expected, abbreviated(token),
                       is_bare_text ? "; put text in double quotes" : "");
  }

  Cursor cursor_;
  std::vector<Container> open_;
  std::optional<Json> root_;
};

std::string string_literal(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void append(const Json& value, int indent, int depth, std::string& out) {
  // Writes items between brackets, a line each unless `step` is negative.
  const auto append_items = [&](const auto& items, const char* brackets, int step, const auto& append_item) {
    const auto break_line = [&](int level) { out.append("\n").append(static_cast<size_t>(step) * level, ' '); };
    out += brackets[0];
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out += step < 0 ? ", " : ",";
      if (step >= 0) break_line(depth + 1);
      append_item(items[i]);
    }
    if (step >= 0 && !items.empty()) break_line(depth);
    out += brackets[1];
  };
  if (value.is_object()) {
    append_items(value.object(), "{}", indent, [&](const auto& member) {
      out += string_literal(member.first) + ": ";
      append(member.second, indent, depth + 1, out);
    });
  } else if (value.is_array()) {
    // Shapes and other plain lists read best on one line.
    const bool nests = std::ranges::any_of(value.array(), [](const Json& e) { return e.is_array() || e.is_object(); });
    append_items(value.array(), "[]", nests ? indent : -1,
                 [&](const Json& element) { append(element, indent, depth + 1, out); });
  } else if (value.is_string()) {
    out += string_literal(value.string());
  } else if (value.is_integer()) {
    out += std::to_string(value.integer());
  } else if (value.is_number()) {
    out += nlohmann::json(value.number()).dump();
  } else {
    out += value.is_null() ? "null" : value.boolean() ? "true" : "false";
  }
}

[[noreturn]] void refuse(const Json& value, std::string_view what, std::string_view wanted) {
  throw Error(value.location, fmt::format("{} must be {}, not {}", what, wanted, abbreviated(value.dump())));
}

}  // namespace

Json Json::parse(std::string_view text, const std::string& file_name) {
  Builder builder(text, file_name);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder, nlohmann::json::input_format_t::json,
                            /*strict=*/true, /*ignore_comments=*/true);
  return builder.finish();
}

std::string Json::dump(int indent) const {
  std::string text;
  append(*this, indent, 0, text);
  return text;
}

bool Json::boolean(std::string_view what) const {
  if (!is_bool()) refuse(*this, what, "true or false");
  return std::get<bool>(value_);
}

int64_t Json::integer(std::string_view what) const {
  if (is_integer()) return std::get<int64_t>(value_);
  const double* real = std::get_if<double>(&value_);
  if (!real || *real != std::floor(*real)) refuse(*this, what, "a whole number");
  if (std::abs(*real) >= 0x1p63) refuse(*this, what, "a whole number that fits in 64 bits");
  return static_cast<int64_t>(*real);
}

double Json::number(std::string_view what) const {
  if (!is_number()) refuse(*this, what, "a number");
  return is_integer() ? static_cast<double>(std::get<int64_t>(value_)) : std::get<double>(value_);
}

const std::string& Json::string(std::string_view what) const {
  if (!is_string()) refuse(*this, what, "a string");
  return std::get<std::string>(value_);
}

const Json::Array& Json::array(std::string_view what) const {
  if (!is_array()) refuse(*this, what, "a list");
  return std::get<Array>(value_);
}

const Json::Object& Json::object(std::string_view what) const {
  if (!is_object()) refuse(*this, what, "an object");
  return std::get<Object>(value_);
}

std::vector<int64_t> Json::integers(std::string_view what) const {
  if (is_number()) return {integer(what)};
  if (!is_array()) refuse(*this, what, "a whole number or a list of them");
  const std::string element_name = fmt::format("each entry of {}", what);
  std::vector<int64_t> values;
  for (const Json& element : array()) values.push_back(element.integer(element_name));
  return values;
}

const Json* Json::find(std::string_view key) const {
  if (!is_object()) return nullptr;
  for (const auto& [name, value] : object()) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const Json* value = find(key);
  return value ? *value : absent;
}

void Json::set(const std::string& key, Json value) {
  if (is_null()) value_ = Object();
  if (!is_object()) refuse(*this, "the value", "an object");
  auto& members = std::get<Object>(value_);
  const auto member = std::ranges::find(members, key, &Object::value_type::first);
  if (member == members.end()) {
    members.emplace_back(key, std::move(value));
  } else {
    member->second = std::move(value);
  }
}

void Json::allow_keys(const std::vector<std::string>& keys, std::string_view what) const {
  for (const auto& [key, value] : object(what)) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    throw Error(value.key_location.file ? value.key_location : location,
                fmt::format("{} has no key \"{}\"{}", what, abbreviated(key), suggest(key, keys, "keys")));
  }
}

}  // namespace gibbsflow
