#include "gibbsflow/graph/format/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <span>

#include "gibbsflow/kernels/scalar.h"

namespace gibbsflow {
namespace {

// Bytes past ASCII count as letters, so that names may be Greek.
bool is_letter(unsigned char c) { return std::isalpha(c) != 0 || c == '_' || c >= 0x80; }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_name_character(unsigned char c) { return is_letter(c) || is_digit(c); }

struct Operator {
  std::string_view symbol;
  const char* op;
};

// Longer symbols come before their prefixes.
constexpr std::array<Operator, 1> disjunction{{{"or", "logical_or"}}};
constexpr std::array<Operator, 1> conjunction{{{"and", "logical_and"}}};
constexpr std::array<Operator, 7> comparisons{{{"<=", "less_equal"},
                                               {">=", "greater_equal"},
                                               {"<", "less"},
                                               {">", "greater"},
                                               {"==", "equal"},
                                               {"!=", "not_equal"},
                                               {"is", "equal"}}};
constexpr std::array<Operator, 2> sums{{{"+", "add"}, {"-", "subtract"}}};
constexpr std::array<Operator, 5> products{
    {{"*", "multiply"}, {"//", "floor_divide"}, {"/", "divide"}, {"%", "mod"}, {"@", "matmul"}}};

// Recursive descent, with Python's precedence.
class Parser {
 public:
  Parser(const Json& source, const std::string& owner)
      : text_(source.string()), start_(source.location), owner_(owner), site_(hash_name(owner)) {}

  Formula parse() {
    Formula formula = expression();
    if (peek() == '^') fail("\"^\" is not an operator; a power is written **");
    if (peek() == '=') fail("a formula cannot assign; a comparison is written ==");
    if (at_ < text_.size()) fail_expecting("an operator or the end of the formula");
    return formula;
  }

 private:
  Location here() {
    peek();
    return {start_.file, start_.line, start_.column + 1 + static_cast<int>(at_)};
  }

  [[noreturn]] void fail(const std::string& cause) { throw Error(here(), owner_ + ": " + cause); }

  [[noreturn]] void fail_expecting(std::string_view wanted) {
    constexpr size_t shown = 20;
    peek();
    if (at_ == text_.size()) fail(fmt::format("expected {}, but the formula ends", wanted));
    fail(fmt::format("expected {}, but found \"{}\"", wanted, text_.substr(at_, shown)));
  }

  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool accept(std::string_view symbol) {
    peek();
    const size_t end = at_ + symbol.size();
    if (!text_.substr(at_).starts_with(symbol)) return false;
    if (is_letter(symbol[0]) && end < text_.size() && is_name_character(text_[end])) return false;
    at_ = end;
    return true;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) fail_expecting(fmt::format("\"{}\"", symbol));
  }

  const Operator* accept(std::span<const Operator> operators) {
    const auto found = std::ranges::find_if(operators, [&](const Operator& each) { return accept(each.symbol); });
    return found == operators.end() ? nullptr : &*found;
  }

  std::string word() {
    if (!is_letter(peek())) fail_expecting("a name");
    const size_t start = at_;
    while (at_ < text_.size() && is_name_character(text_[at_])) ++at_;
    return std::string(text_.substr(start, at_ - start));
  }

  void check_depth(int depth) {
    if (depth <= Formula::max_depth) return;
    fail(fmt::format("the formula nests more than {} deep; split it into several nodes", Formula::max_depth));
  }

  void adopt(Formula& parent, Formula operand) {
    check_depth(parent.depth = std::max(parent.depth, operand.depth + 1));
    parent.operands.push_back(std::move(operand));
  }

  template <class... Operands>
  Formula make(Formula::Kind kind, Location location, std::string text, Operands... operands) {
    Formula formula{kind, std::move(location), std::move(text)};
    (adopt(formula, std::move(operands)), ...);
    return formula;
  }

  Formula nested(Formula (Parser::*rule)()) {
    check_depth(++nesting_);
    Formula formula = (this->*rule)();
    --nesting_;
    return formula;
  }

  Formula left_to_right(std::span<const Operator> operators, Formula (Parser::*operand)()) {
    Formula left = (this->*operand)();
    for (Location location = here(); const Operator* found = accept(operators); location = here()) {
      left = make(Formula::operation, location, found->op, std::move(left), (this->*operand)());
    }
    return left;
  }

  Formula expression() { return nested(&Parser::conditional); }

  Formula conditional() {
    Formula chosen = either();
    const Location location = here();
    if (!accept("if")) return chosen;
    Formula condition = either();
    expect("else");
    return make(Formula::conditional, location, "", std::move(condition), std::move(chosen), expression());
  }

  Formula either() { return left_to_right(disjunction, &Parser::both); }
  Formula both() { return left_to_right(conjunction, &Parser::negation); }

  Formula negation() {
    const Location location = here();
    return accept("not") ? make(Formula::operation, location, "logical_not", nested(&Parser::negation)) : comparison();
  }

  Formula comparison() {
    Formula left = sum();
    const Location location = here();
    const Operator* found = accept(comparisons);
    if (found == nullptr) return left;
    const char* op = found->symbol == "is" && accept("not") ? "not_equal" : found->op;
    Formula result = make(Formula::operation, location, op, std::move(left), sum());
    if (accept(comparisons) != nullptr) fail("comparisons do not chain; write a < b and b < c");
    return result;
  }

  Formula sum() { return left_to_right(sums, &Parser::product); }
  Formula product() { return left_to_right(products, &Parser::unary); }

  Formula unary() {
    Location location = here();
    if (accept("+")) return nested(&Parser::unary);
    if (accept("-")) return make(Formula::operation, location, "negative", nested(&Parser::unary));
    Formula base = postfix();
    location = here();
    if (!accept("**")) return base;
    return make(Formula::operation, location, "power", std::move(base), nested(&Parser::unary));
  }

  Formula postfix() {
    Formula formula = atom();
    while (true) {
      const Location start = formula.location;
      if (accept("(")) {
        formula = make(Formula::call, start, "", std::move(formula));
        formula.site = kernels::scalar::mix(site_, calls_++);
        items(")", [&] { argument(formula); });
      } else if (accept("[")) {
        formula = make(Formula::subscript, start, "", std::move(formula));
        items("]", [&] { adopt(formula, index()); });
      } else if (accept(".")) {
        formula = make(Formula::member, start, word(), std::move(formula));
      } else {
        return formula;
      }
    }
  }

  template <class Item>
  void items(std::string_view closing, const Item& item) {
    while (!accept(closing)) {
      item();
      if (!accept(",")) return expect(closing);
    }
  }

  void argument(Formula& call) {
    const size_t start = at_;
    std::string keyword = is_letter(peek()) ? word() : "";
    if (!keyword.empty() && !accept("==") && accept("=")) {
      call.keywords.push_back(std::move(keyword));
    } else {
      at_ = start;
      if (!call.keywords.empty()) fail("an argument without a name cannot follow one with a name");
    }
    adopt(call, expression());
  }

  Formula index() {
    const Location location = here();
    if (accept("...")) return make(Formula::ellipsis, location, "");
    const auto bound = [&] {
      return peek() == ':' || peek() == ',' || peek() == ']' ? make(Formula::constant, here(), "") : expression();
    };
    Formula first = peek() == ':' ? bound() : expression();
    if (!accept(":")) return first;
    Formula last = bound();
    Formula step = accept(":") ? bound() : make(Formula::constant, here(), "");
    return make(Formula::slice, location, "", std::move(first), std::move(last), std::move(step));
  }

  Formula atom() {
    Formula formula{Formula::constant, here()};
    const char first = peek();
    if (accept("$")) return make(Formula::param, formula.location, word());
    if (accept("[") || accept("(")) return group(first == '[' ? "]" : ")", formula.location);
    if (first == '\'' || first == '"') {
      const size_t end = text_.find(first, at_ + 1);
      if (end == std::string_view::npos) fail("the string has no closing quote");
      formula.value = std::string(text_.substr(at_ + 1, end - at_ - 1));
      at_ = end + 1;
    } else if (is_digit(first) || first == '.') {
      formula.value = number();
    } else if (accept("true") || accept("True") || accept("false") || accept("False")) {
      formula.value = first == 't' || first == 'T';
    } else if (!accept("null") && !accept("None")) {
      const size_t start = at_;
      if (is_letter(first)) formula = make(Formula::name, formula.location, word());
      if (formula.kind != Formula::name || is_keyword(formula.text)) {
        at_ = start;
        fail_expecting("a value");
      }
    }
    return formula;
  }

  // A list, a tuple, or one formula in parentheses.
  Formula group(std::string_view closing, const Location& location) {
    Formula list{Formula::list, location};
    bool has_comma = false;
    items(closing, [&] {
      adopt(list, expression());
      has_comma |= peek() == ',';
    });
    if (closing == ")" && list.operands.size() == 1 && !has_comma) return std::move(list.operands[0]);
    return list;
  }

  Json number() {
    const char *first = text_.data() + at_, *last = text_.data() + text_.size();
    double real = 0;
    int64_t whole = 0;
    const auto as_real = std::from_chars(first, last, real), as_whole = std::from_chars(first, last, whole);
    if (as_real.ec == std::errc::result_out_of_range) fail("the number is out of range");
    if (as_real.ec != std::errc()) fail_expecting("a number");
    at_ = as_real.ptr - text_.data();
    return as_whole.ec == std::errc() && as_whole.ptr == as_real.ptr ? Json(whole) : Json(real);
  }

  std::string_view text_;
  Location start_;
  const std::string& owner_;
  uint64_t site_;
  uint64_t calls_ = 0;
  size_t at_ = 0;
  int nesting_ = 0;
};

void renumber_sites(Formula& formula, uint64_t position) {
  formula.site = kernels::scalar::mix(formula.site, position);
  for (Formula& operand : formula.operands) renumber_sites(operand, position);
}

}  // namespace

Formula Formula::parse(const Json& source, const std::string& owner) {
  if (source.is_string()) return Parser(source, owner).parse();
  if (!source.is_array()) return {.location = source.location, .value = source};
  Formula formula{list, source.location};
  for (const Json& item : source.array()) {
    formula.operands.push_back(parse(item, owner));
    renumber_sites(formula.operands.back(), formula.operands.size());
  }
  return formula;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && is_letter(text[0]) && std::ranges::all_of(text, is_name_character);
}

bool is_keyword(std::string_view text) {
  constexpr std::array keywords{"if",   "else", "and",  "or",    "not",  "is",
                                "null", "None", "true", "false", "True", "False"};
  return std::ranges::find(keywords, text) != keywords.end();
}

std::string param_reference(const Json& value) {
  const bool is_reference =
      value.is_string() && value.string().starts_with('$') && is_identifier(std::string_view(value.string()).substr(1));
  return is_reference ? value.string().substr(1) : "";
}

uint64_t hash_name(std::string_view text) {
  uint64_t hash = 0;
  for (const unsigned char byte : text) hash = kernels::scalar::mix(hash, byte);
  return hash;
}

}  // namespace gibbsflow
