#include "gibbsflow/graph/core/json.h"

#include <doctest/doctest.h>

#include <cmath>

#include "tests/support/error_message.h"

namespace gibbsflow {
namespace {

Json parse(std::string_view text) { return Json::parse(text, "g.json"); }

TEST_CASE("json: values and keys know their line and column") {
  const Json json = parse(
      "\xEF\xBB\xBF{ // a \"comment\", [\r\n"
      "  \"é\\\"\": [1,-2.5e3/* ] */,true , null],\r\n"
      "  /* two\n lines */ \"b\":{\"c\":\"x\\\\\",\"d\":[]}}");
  CHECK(json.location.prefix() == "g.json:1:1: ");
  const Json& list = json["é\""];
  CHECK(list.key_location.prefix() == "g.json:2:3: ");
  CHECK(list.location.prefix() == "g.json:2:10: ");
  const int columns[] = {11, 13, 27, 34};
  for (int i = 0; i < 4; ++i) CHECK(list.array()[i].location.column == columns[i]);
  CHECK(json["b"].key_location.prefix() == "g.json:4:11: ");
  CHECK(json["b"]["c"].location.prefix() == "g.json:4:20: ");
  CHECK(json["b"]["d"].location.prefix() == "g.json:4:30: ");
}

TEST_CASE("json: bad syntax is described in plain words") {
  const std::pair<std::string, std::string> cases[] = {
      {"", "1:1: there is no JSON value here: the text is empty"},
      {"{\"a\": 1,\n}", "2:1: remove the comma before this }"},
      {"{\"a\": 1\n \"b\": 2}", "2:2: expected a comma or }, not \"b\""},
      {"{\"a\" 1}", "1:6: expected a colon, not 1"},
      {"{a: 1}", "1:2: expected a key, not a; put text in double quotes"},
      {"{\"a\": 'x'}", "1:7: expected a value, not 'x'; put text in double quotes"},
      {"[tanh]", "1:2: expected a value, not tanh; put text in double quotes"},
      {"[1,,2]", "1:4: expected a value, not ,"},
      {"[1}", "1:3: expected a comma or ], not }"},
      {"{\"a\":\n[1,", "2:4: the text ends, but the [ on line 2 is not closed"},
      {"[\"abc,\n1]", "1:2: this string is not closed on its line; add the closing \""},
      {"\"C:\\data\"", "1:5: invalid string: forbidden character after backslash; write \\\\ for a backslash"},
      {"\"\xFF\"", "1:2: invalid string: ill-formed UTF-8 byte; save the file as UTF-8"},
      {"[1.]", "1:2: invalid number; expected digit after '.'"},
      {"[1e999]", "1:2: the number 1e999 is too large"},
      {"[1] /* x", "1:5: invalid comment; missing closing '*/'"},
      {"{} x", "1:4: expected the end of the text, not x"},
      {std::string("{} \0x", 5), "1:4: expected the end of the text, not the byte 0x00"},
      {"{\"a\": 1,\n\"a\": 2}", "2:1: the key \"a\" was already given on line 1"},
      {std::string(100000, '['), "1:65: brackets may nest only 64 deep"},
  };
  for (const auto& entry : cases) CHECK_ERROR(parse(entry.first), "g.json:" + entry.second);
}

TEST_CASE("json: a value of the wrong kind is an error at its place") {
  const Json json = parse(R"({"a": "abc", "b": 1e3, "c": [2, 0.5], "epoch": 1e19})");
  CHECK(json["b"].integer() == 1000);
  CHECK(json["b"].integers() == std::vector<int64_t>{1000});
  CHECK(json["absent"]["deeper"].is_null());
  CHECK_ERROR(json["a"].number("rate"), "g.json:1:7: rate must be a number, not \"abc\"");
  CHECK_ERROR(json["c"].integers("size"), "g.json:1:33: each entry of size must be a whole number, not 0.5");
  CHECK_ERROR(json["epoch"].integer(), "fits in 64 bits");
  CHECK_ERROR(json.allow_keys({"a", "b", "c", "epochs"}, "a stage"),
              "g.json:1:39: a stage has no key \"epoch\"; did you mean \"epochs\"?");
}

TEST_CASE("json: dump keeps the order of keys and the bits of numbers") {
  Json json;
  json.set("z", 0);
  json.set("a", Json::Array{1.0, NAN, true, Json(), "\n\xFF"});
  json.set("z", Json::Object{{"e", Json::Object{}}});
  CHECK(json.dump() == "{\"z\": {\"e\": {}}, \"a\": [1.0, null, true, null, \"\\n\xEF\xBF\xBD\"]}");
  CHECK(parse(R"({"z":[{"e":[]}],"a":[1,2]})").dump(1) ==
        "{\n \"z\": [\n  {\n   \"e\": []\n  }\n ],\n \"a\": [1, 2]\n}");
  const Json numbers = Json::Array{0.1, 1. / 3, 5e-324, 1.7976931348623157e308, 1e22, 3.0, INT64_MIN, INT64_MAX};
  CHECK(parse(numbers.dump()) == numbers);
  CHECK(parse("18446744073709551615").number() == 0x1p64);
}

TEST_CASE("json: a large object on one line parses in linear time") {
  std::string text = "{";
  for (int i = 0; i < 100000; ++i) text += "\"" + std::to_string(i) + "\":0,";
  text.back() = '}';
  CHECK(parse(text).object().size() == 100000);
}

}  // namespace
}  // namespace gibbsflow
