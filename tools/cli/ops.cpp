// gibbsflow ops
#include <fmt/format.h>

#include <algorithm>

#include "commands.h"
#include "reference.h"
#include "terminal.h"

namespace gibbsflow::cli {
namespace {

using Entries = std::vector<ReferenceEntry>;

// Calls `visit` with each family's name and its entries.
template <class Visit>
void for_each_family(const Entries& entries, const Visit& visit) {
  for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
    last = std::find_if(first, entries.end(), [&](const ReferenceEntry& each) { return each.family != first->family; });
    visit(first->family, std::span(first, last));
  }
}

// Empty if the usage says all that there is to say.
std::string meaning_of(const Attribute& attribute) {
  if (attribute.choices.empty()) return attribute.doc;
  return fmt::format("{}{}One of: {}.", attribute.doc, attribute.doc.empty() ? "" : " ",
                     fmt::join(attribute.choices, ", "));
}

void print_list(const Entries& entries) {
  for_each_family(entries, [](const std::string& family, std::span<const ReferenceEntry> members) {
    say(family + "\n" + wrapped(fmt::to_string(fmt::join(names_of(members), " ")), "  "));
  });
  say("\n`gibbsflow ops NAME` describes one.");
}

void print_one(const Entries& entries, const std::string& name) {
  if (find_named(entries, name) == nullptr) {
    throw Error(fmt::format("there is no op \"{}\"{} (`gibbsflow ops` lists them)", name,
                            suggest(name, names_of(entries), "ops")));
  }
  for (const ReferenceEntry& entry : entries) {
    if (entry.name != name) continue;  // an op and a shipped graph may share it
    say(entry.usage + "\n" + wrapped(entry.doc, "  "));
    for (const Attribute& attribute : entry.attributes) {
      if (!meaning_of(attribute).empty()) say(wrapped(attribute.name + ": " + meaning_of(attribute), "    "));
    }
    for (const std::string& note : entry.notes) say(wrapped(note, "  "));
  }
}

// Docs are plain text, with formulas in them.
std::string escaped(const std::string& text) {
  std::string result;
  for (const char c : text) {
    if (c == '*' || c == '|' || c == '<' || c == '\\') result += '\\';
    result += c;
  }
  return result;
}

void print_markdown(const Entries& entries) {
  say("# Ops\n\n"
      "This page is made by `gibbsflow ops --markdown > docs/ops.md`; `gibbsflow ops NAME` prints one entry.\n\n"
      "Each op is shown as a formula calls it: inputs first, then attributes with their defaults. Its output is `y`\n"
      "unless others are named. [The graph file](format.md) describes formulas and nodes.");
  for_each_family(entries, [](const std::string& family, std::span<const ReferenceEntry> members) {
    say(fmt::format("\n## {}\n\n| Use | Meaning |\n| --- | --- |", family));
    for (const ReferenceEntry& entry : members) {
      std::string meaning = escaped(entry.doc);
      for (const Attribute& attribute : entry.attributes) {
        if (meaning_of(attribute).empty()) continue;
        meaning += fmt::format("<br>`{}`: {}", attribute.name, escaped(meaning_of(attribute)));
      }
      for (const std::string& note : entry.notes) meaning += "<br>" + escaped(note);
      say(fmt::format("| `{}` | {} |", entry.usage, meaning));
    }
  });
}

}  // namespace

int ops_command(const Flags& flags) {
  const Entries entries = reference(standard_registry());
  if (flags.markdown) {
    print_markdown(entries);
  } else if (flags.op.empty()) {
    print_list(entries);
  } else {
    print_one(entries, flags.op);
  }
  return 0;
}

}  // namespace gibbsflow::cli
