#include "text/grammar/schema/compiler.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/error.h"
#include "text/grammar/json/json_rules.h"
#include "text/grammar/json/look_back.h"
#include "text/grammar/json/string_automaton.h"
#include "text/grammar/json/values.h"
#include "text/grammar/schema/satisfiability.h"

namespace trivet {
namespace {

using json_schema::Conjunction;
using json_schema::ObjectShape;
using json_schema::Shape;
using json_schema::StringShape;

/// A model that has not seen the schema would make up members without end, and never come to the required
/// ones. So only this many others may come before those, and none if the schema does not speak of others.
constexpr int kMaxEarlyOthers = 16;

constexpr JsonTypes kOnlyObjects{JsonType::Object};
constexpr JsonTypes kOnlyStrings{JsonType::String};

std::vector<const Json*> values_of_types(std::vector<const Json*> values, JsonTypes types) {
  std::erase_if(values, [&](const Json* value) { return !types.has(type_of(*value)); });
  return values;
}

/// For the end of a number that must not be whole, as under a 'oneOf' of "integer" and "number".
Guard fraction_guard(const std::string& path) {
  const auto fault = [path](std::string_view text, size_t) -> std::optional<std::string> {
    spend(16);
    if (type_of(parse_json(last_json_value(text))) == JsonType::Fraction) return std::nullopt;
    return fmt::format("what the model wrote does not meet {}: a whole number breaks 'oneOf' or 'not'", path);
  };
  return {fault, /*masks_tokens=*/true};
}

}  // namespace

class SchemaCompiler::Builder {
 public:
  Builder(Grammar& grammar, std::shared_ptr<const Schema> schema)
      : grammar_(grammar), schema_(std::move(schema)), root_{&schema_->root()} {}

  Rule checked_value() { return checked(value(possible_root(JsonTypes::all()), JsonTypes::all())); }

  Rule checked_arguments() {
    std::vector<Rule> forms;
    for (const Shape* shape : possible_shapes(possible_root(kOnlyObjects), kOnlyObjects))
      forms.push_back(takes_no_arguments(*shape) ? json_.object({}) : of_shape(*shape, kOnlyObjects));
    return checked(grammar_.choice(std::move(forms)));
  }

  Rule tagged_arguments(const TaggedSyntax& syntax) {
    std::vector<Rule> forms;
    for (const Shape* shape : possible_shapes(possible_root(kOnlyObjects), kOnlyObjects)) {
      if (shape->values)
        refuse_keyword(*root_.front(), "enum", "cannot list whole sets of arguments for this model");
      forms.push_back(takes_no_arguments(*shape) ? grammar_.nothing()
                                                 : tagged_members(shape->object, syntax));
    }
    build_pending();
    return grammar_.choice(std::move(forms));
  }

 private:
  /// Both give the rule for a whole member.
  using ListedMember = std::function<Rule(const std::string& name, const Conjunction& value)>;
  using OtherMember = std::function<Rule(const ObjectShape::Others& others)>;

  const Conjunction& possible_root(JsonTypes types) {
    if (const auto obstacle = satisfiability_.obstacle(root_, types)) throw Error(*obstacle);
    return root_;
  }

  /// An empty 'properties' is how a function without parameters is declared.
  bool takes_no_arguments(const Shape& shape) const {
    const ObjectShape& object = shape.object;
    return schema_->root().lists_no_properties && !shape.values && object.members.empty() &&
           !object.expects_others && object.count.least == 0;
  }

  Rule checked(Rule rule) {
    build_pending();
    const auto check = [schema = schema_](std::string_view text, size_t) -> std::optional<std::string> {
      try {
        schema->check(last_json_value(text));
        return std::nullopt;
      } catch (const Error& error) {
        return error.what();
      }
    };
    return grammar_.sequence({rule, grammar_.guard({check})});
  }

  std::vector<const Shape*> possible_shapes(const Conjunction& subschemas, JsonTypes types) {
    std::vector<const Shape*> found = shapes_.of(subschemas);
    std::erase_if(found,
                  [&](const Shape* shape) { return satisfiability_.possible_types(*shape, types).empty(); });
    return found;
  }

  Rule value(const Conjunction& subschemas, JsonTypes types = JsonTypes::all()) {
    if (const auto known = values_.find({subschemas, types}); known != values_.end()) return known->second;
    std::vector<Rule> forms;
    for (const Shape* shape : possible_shapes(subschemas, types)) forms.push_back(of_shape(*shape, types));
    return values_[{subschemas, types}] =
               forms.size() == 1 ? forms.front() : grammar_.choice(std::move(forms));
  }

  /// The rule gets its alternatives in build_pending(), so that recursion in the schema needs none here.
  Rule of_shape(const Shape& shape, JsonTypes types) {
    const auto [entry, is_new] = shape_rules_.try_emplace({&shape, types});
    if (is_new) pending_.emplace_back(entry->second = grammar_.open_choice(), &shape, types);
    return entry->second;
  }

  void build_pending() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto [rule, shape, types] = pending_.front();
      for (const Rule form : forms_of(*shape, satisfiability_.possible_types(*shape, types)))
        grammar_.add_alternative(rule, form);
    }
  }

  std::vector<Rule> forms_of(const Shape& shape, JsonTypes types) {
    std::vector<Rule> forms{json_.one_of(values_of_types(shape.values.value_or(shape.words), types))};
    if (shape.values) return forms;
    for (const auto& numbers : shape.numbers) {
      if ((types & JsonTypes::numbers()).empty()) break;
      const Rule after =
          shape.types.has(JsonType::Integer) ? nothing_ : grammar_.guard(fraction_guard(shape.path));
      forms.push_back(grammar_.sequence({grammar_.automaton(numbers), after}));
    }
    if (types.has(JsonType::String))
      forms.push_back(json_.quoted(characters(shape.string, Quoting::Escaped)));
    if (types.has(JsonType::Array)) forms.push_back(array(shape));
    if (types.has(JsonType::Object)) forms.push_back(object(shape.object));
    return forms;
  }

  Rule characters(const StringShape& string, Quoting quoting) {
    const auto [entry, is_new] = strings_.try_emplace({string, quoting});
    if (is_new)
      entry->second =
          grammar_.automaton(string_automaton(shapes_.automaton(string.conditions), string.length, quoting));
    return entry->second;
  }

  Rule array(const Shape& shape) {
    const json_schema::ArrayShape& items = shape.array;
    if (const std::optional<std::vector<Json>> values = satisfiability_.few_values(items)) {
      Grammar::AnyOrder set{.count = items.count};
      for (const Json& one : *values) set.members.push_back(json_.one_of({&one}));
      return json_.array_in_any_order(std::move(set));
    }
    const Rule after_item =
        items.is_unique
            ? grammar_.guard(new_item_guard(fmt::format(
                  "what the model wrote does not meet {}: an item repeats, which breaks 'uniqueItems'",
                  shape.path)))
            : grammar_.nothing();
    const Count count = satisfiability_.possible_count(items);
    std::vector<Rule> first;
    for (const Conjunction& item : items.first) {
      if (std::ssize(first) < count.most) first.push_back(grammar_.sequence({value(item), after_item}));
    }
    const bool has_rest = count.most > std::ssize(first);
    return json_.array(
        first, has_rest ? std::optional(grammar_.sequence({value(items.rest), after_item})) : std::nullopt,
        count);
  }

  Grammar::AnyOrder members(const ObjectShape& shape, const ListedMember& listed, const OtherMember& other) {
    Grammar::AnyOrder entries{.early_others = shape.expects_others ? kMaxEarlyOthers : 0,
                              .count = shape.count};
    for (const bool is_required : {true, false}) {
      for (const auto& [name, member] : shape.members) {
        if (member.is_required == is_required && satisfiability_.is_possible(member))
          entries.members.push_back(listed(name, member.value));
      }
      if (is_required) entries.required = static_cast<int>(entries.members.size());
    }
    std::vector<Rule> others;
    for (const ObjectShape::Others& kind : shape.others) {
      if (!satisfiability_.obstacle(kind.value)) others.push_back(other(kind));
    }
    if (!others.empty()) entries.other = grammar_.choice(std::move(others));
    return entries;
  }

  Rule object(const ObjectShape& shape) {
    const auto listed = [&](const std::string& name, const Conjunction& own) {
      return json_.member(json_.characters(name), value(own), nothing_);
    };
    const auto other = [&](const ObjectShape::Others& kind) {
      return json_.member(characters(kind.name, Quoting::Escaped), value(kind.value), after_other_key_);
    };
    return json_.object(members(shape, listed, other));
  }

  Rule tagged_members(const ObjectShape& shape, const TaggedSyntax& syntax) {
    const auto listed = [&](const std::string& name, const Conjunction& own) {
      return tagged_argument(grammar_.literal(name), own, syntax);
    };
    const auto other = [&](const ObjectShape::Others& kind) {
      StringShape name = kind.name;
      // With no quotes around it, a name that the schema does not list must be short and look like a word.
      name.conditions.push_back(
          {regex::Pattern::read(R"(^(?:\w|[^\x00-\x7f])[^\x00-\x20<>"'=:,{}]{0,59}$)")});
      return tagged_argument(bare_text(name, syntax.name_end), kind.value, syntax);
    };
    Grammar::AnyOrder entries = members(shape, listed, other);
    entries.before_first = nothing_;
    entries.separator = syntax.separator;
    return grammar_.any_order(std::move(entries));
  }

  Rule tagged_argument(Rule name, const Conjunction& own, const TaggedSyntax& syntax) {
    const JsonTypes bare = syntax.text_end.empty() ? JsonTypes{} : kOnlyStrings;
    std::vector<Rule> forms;
    if (!possible_shapes(own, ~bare).empty())
      forms.push_back(syntax.argument(name, value(own, ~bare), false));
    std::vector<Rule> texts;
    for (const Shape* shape : possible_shapes(own, bare)) {
      if (shape->values) {
        for (const Json* text : values_of_types(*shape->values, bare))
          texts.push_back(grammar_.literal(text->get<std::string>()));
      } else if (syntax.any_text && shape->string == StringShape{}) {
        forms.push_back(syntax.argument(name, *syntax.any_text, true));
      } else {
        texts.push_back(bare_text(shape->string, syntax.text_end));
      }
    }
    if (!texts.empty()) forms.push_back(syntax.argument(name, grammar_.choice(std::move(texts)), true));
    return grammar_.choice(std::move(forms));
  }

  Rule bare_text(StringShape string, const std::string& end) {
    if (!end.empty()) {
      std::shared_ptr<const regex::Pattern>& mention = mentions_[end];
      if (!mention) mention = regex::Pattern::containing(end);
      string.conditions.push_back({mention, /*is_negated=*/true});
    }
    return shapes_.has_strings(string) ? characters(string, Quoting::Bare) : grammar_.choice({});
  }

  Grammar& grammar_;
  std::shared_ptr<const Schema> schema_;
  Conjunction root_;
  JsonRules json_{grammar_};
  Rule nothing_ = grammar_.nothing();
  Rule after_other_key_ = grammar_.guard(new_key_guard());
  json_schema::Shapes shapes_{schema_->size()};
  json_schema::Satisfiability satisfiability_{shapes_};
  std::map<std::pair<Conjunction, JsonTypes>, Rule> values_;
  std::map<std::pair<const Shape*, JsonTypes>, Rule> shape_rules_;
  std::map<std::pair<StringShape, Quoting>, Rule> strings_;
  std::map<std::string, std::shared_ptr<const regex::Pattern>> mentions_;
  std::deque<std::tuple<Rule, const Shape*, JsonTypes>> pending_;
};

SchemaCompiler::SchemaCompiler(Grammar& grammar, std::shared_ptr<const Schema> schema)
    : builder_(std::make_unique<Builder>(grammar, std::move(schema))) {}

SchemaCompiler::~SchemaCompiler() = default;

SchemaCompiler::Rule SchemaCompiler::value() { return builder_->checked_value(); }

SchemaCompiler::Rule SchemaCompiler::arguments() { return builder_->checked_arguments(); }

SchemaCompiler::Rule SchemaCompiler::tagged_arguments(const TaggedSyntax& syntax) {
  return builder_->tagged_arguments(syntax);
}

}  // namespace trivet
