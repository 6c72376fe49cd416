#include "text/grammar/json/json_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "base/ascii.h"
#include "text/grammar/json/numbers.h"
#include "text/grammar/regex/code_points.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

constexpr int kMaxSpaces = 4;
constexpr int kMaxLineBreaks = 2;
constexpr int kMaxIndent = 80;

Grammar::Rule json_space(Grammar& grammar) {
  const Grammar::Rule blank = grammar.byte(bytes_in(" \t"));
  const Grammar::Rule line_break = grammar.choice({grammar.literal("\n"), grammar.literal("\r\n")});
  return grammar.choice(
      {grammar.repeat(blank, 0, kMaxSpaces), grammar.sequence({grammar.optional(grammar.literal(" ")),
                                                               grammar.repeat(line_break, 1, kMaxLineBreaks),
                                                               grammar.repeat(blank, 0, kMaxIndent)})});
}

Grammar::Rule json_mark(Grammar& grammar, std::string_view mark, Grammar::Rule space) {
  return grammar.sequence({grammar.optional(grammar.literal(" ")), grammar.literal(mark), space});
}

std::string unicode_escape(char32_t code) {
  const auto unit = [](uint32_t value) { return fmt::format("\\u{:04x}", value); };
  if (code < 0x10000) return unit(code);
  return unit(regex::kFirstSurrogate + ((code - 0x10000) >> 10)) +
         unit(regex::kFirstLowSurrogate + code % 0x400);
}

}  // namespace

JsonRules::JsonRules(Grammar& grammar)
    : grammar_(grammar),
      space_(json_space(grammar)),
      comma_(json_mark(grammar, ",", space_)),
      colon_(json_mark(grammar, ":", space_)) {}

JsonRules::Rule JsonRules::quoted(Rule characters) {
  return grammar_.sequence({grammar_.literal("\""), characters, grammar_.literal("\"")});
}

JsonRules::Rule JsonRules::character(char32_t code) {
  if (const auto known = characters_.find(code); known != characters_.end()) return known->second;
  std::string plain;
  append_utf8(code, plain);
  const std::string printed = json_text(plain);
  const std::string escape = unicode_escape(code);
  std::vector<Rule> escape_bytes;
  for (const char c : escape) {
    const std::string_view one(&c, 1);
    const bool has_cases = c >= 'a' && c <= 'f';
    escape_bytes.push_back(has_cases ? grammar_.byte(bytes_in(one) | bytes_in(ascii_upper(one)))
                                     : grammar_.literal(one));
  }
  std::vector<Rule> forms{grammar_.literal(printed.substr(1, printed.size() - 2)),
                          grammar_.sequence(escape_bytes)};
  if (code == '/') forms.push_back(grammar_.literal("\\/"));
  return characters_[code] = grammar_.choice(std::move(forms));
}

JsonRules::Rule JsonRules::characters(std::string_view text) {
  spend(text.size());
  std::vector<Rule> parts;
  while (!text.empty()) {
    const Utf8Character first = first_character(text);
    parts.push_back(character(first.code));
    text.remove_prefix(first.size);
  }
  return grammar_.sequence(std::move(parts));
}

/// Built as a trie, so that a long list leaves few alternatives open at a time.
JsonRules::Rule JsonRules::any_string_of(std::vector<std::string_view> texts) {
  std::ranges::sort(texts);
  const Rule root = grammar_.open_choice();
  // Each branch holds the suffixes of the texts that share a prefix.
  std::vector<std::pair<Rule, std::span<std::string_view>>> branches{{root, texts}};
  while (!branches.empty()) {
    auto [branch, rests] = branches.back();
    branches.pop_back();
    spend(rests.size());
    while (!rests.empty()) {
      const std::string_view first = rests.front();
      const std::string_view start = first.substr(0, first.empty() ? 0 : first_character(first).size);
      const auto differs = [&](std::string_view rest) { return start.empty() || !rest.starts_with(start); };
      const std::span<std::string_view> alike(rests.begin(),
                                              std::find_if(rests.begin() + 1, rests.end(), differs));
      rests = rests.subspan(alike.size());
      if (alike.size() == 1) {
        grammar_.add_alternative(branch, characters(first));
        continue;
      }
      for (std::string_view& rest : alike) rest.remove_prefix(start.size());
      branches.emplace_back(grammar_.open_choice(), alike);
      grammar_.add_alternative(
          branch, grammar_.sequence({character(first_character(start).code), branches.back().first}));
    }
  }
  return quoted(root);
}

JsonRules::Rule JsonRules::one_of(const std::vector<const Json*>& values) {
  std::vector<Rule> forms;
  std::vector<std::string_view> texts;
  for (const Json* value : values) {
    if (value->is_string()) {
      texts.emplace_back(value->get_ref<const std::string&>());
    } else {
      forms.push_back(exactly(*value));
    }
  }
  if (!texts.empty()) forms.push_back(any_string_of(std::move(texts)));
  return grammar_.choice(std::move(forms));
}

JsonRules::Rule JsonRules::exactly(const Json& value) {
  if (value.is_string()) return quoted(characters(value.get_ref<const std::string&>()));
  if (value.is_number_float()) {
    const std::array ends{NumberLimit{NumberLimit::Kind::Minimum, decimal_text(value)},
                          NumberLimit{NumberLimit::Kind::Maximum, decimal_text(value)}};
    if (auto spellings = NumberAutomaton::of(ends, /*is_integer=*/false))
      return grammar_.automaton(spellings);
  }
  if (value.is_primitive()) return grammar_.literal(json_text(value));
  const auto size = static_cast<int>(value.size());
  std::vector<Rule> parts;
  for (auto part = value.begin(); part != value.end(); ++part) {
    parts.push_back(value.is_array() ? exactly(*part)
                                     : member(characters(part.key()), exactly(*part), grammar_.nothing()));
  }
  return value.is_array() ? array(parts, std::nullopt, {size, size})
                          : object({.members = parts, .required = size});
}

JsonRules::Rule JsonRules::member(Rule key_characters, Rule value, Rule after_key) {
  return grammar_.sequence({key_characters, grammar_.literal("\""), after_key, colon_, value});
}

JsonRules::Rule JsonRules::enclosed(std::string_view open, Rule inside, std::string_view close) {
  return grammar_.sequence({grammar_.literal(open), inside, space_, grammar_.literal(close)});
}

JsonRules::Rule JsonRules::object(Grammar::AnyOrder entries) {
  // With the quote in the separators, the matcher lists the members once, and not after each space.
  entries.before_first = grammar_.sequence({space_, grammar_.literal("\"")});
  entries.separator = grammar_.sequence({comma_, grammar_.literal("\"")});
  return enclosed("{", grammar_.any_order(std::move(entries)), "}");
}

JsonRules::Rule JsonRules::array_in_any_order(Grammar::AnyOrder entries) {
  entries.before_first = space_;
  entries.separator = comma_;
  return enclosed("[", grammar_.any_order(std::move(entries)), "]");
}

JsonRules::Rule JsonRules::array(const std::vector<Rule>& first, std::optional<Rule> rest, Count count) {
  // The first item has no comma before it, so it is spelled out even if it is like the rest.
  const int spelled = std::min(std::max(static_cast<int>(first.size()), 1), count.most);
  Rule items = grammar_.nothing();
  if (count.most > spelled) {
    items = grammar_.repeat(grammar_.sequence({comma_, rest.value()}), std::max(count.least - spelled, 0),
                            count.most == Count::kUnlimited ? count.most : count.most - spelled);
  }
  for (int i = spelled - 1; i >= 0; --i) {
    items =
        grammar_.sequence({i > 0 ? comma_ : space_, i < std::ssize(first) ? first[i] : rest.value(), items});
    if (i >= count.least) items = grammar_.optional(items);
  }
  return enclosed("[", items, "]");
}

}  // namespace trivet
