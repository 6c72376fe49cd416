// A call is a JSON object that holds the tool's name: {"name": "f", "arguments": {"key": "text"}}
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/dialects/registry.h"
#include "chat/reading/literal_reader.h"

namespace trivet {
namespace {

struct JsonKeys {
  std::string_view name = "name";
  std::string_view arguments = "arguments";
  /// The key of a call's id, if the family writes one. The server ignores it and assigns its own.
  std::string_view id;
};

class JsonCallParser final : public CallParser {
 public:
  JsonCallParser(const CallContext& context, JsonKeys keys) : CallParser(context), keys_(keys) {}

  Parsing step(Cursor& in) override { return (this->*step_)(in); }
  bool is_in_string() const override { return literal_.is_in_string(); }

 private:
  Parsing enter(Parsing (JsonCallParser::*next)(Cursor&)) {
    step_ = next;
    return Parsing::Going;
  }

  /// Qwen2.5's template shows the braces doubled, and its models sometimes follow that.
  Parsing read_open(Cursor& in) {
    return in.skip_repeated("{") ? enter(&JsonCallParser::read_key) : Parsing::Malformed;
  }

  Parsing read_key(Cursor& in) {
    if (in.is_at("}")) return read_close(in);
    const std::optional<std::string_view> written = in.take_name([&] { return in.skip(":"); });
    const int first = in.peek_past_space();
    if (!written || in.is_starved()) return Parsing::Malformed;
    key_ = bare_name(*written);
    // OpenAI's form, {"type": "function", "function": {...}}, has the call one level down.
    if (key_ == "function" && first == '{' && name_.empty()) {
      ++depth_;
      return enter(&JsonCallParser::read_open);
    }
    const bool is_usual = key_ == keys_.arguments || is_name_key() || is_label_key();
    if (!context_.is_announced && name_.empty() && !is_usual) return Parsing::Malformed;
    is_streaming_ = arguments_.empty() && first == '{' && holds_arguments(/*is_object=*/true);
    literal_ = LiteralReader();
    return enter(&JsonCallParser::read_value);
  }

  Parsing read_value(Cursor& in) {
    const Parsing progress = literal_.step(in, is_streaming_ ? arguments_ : value_);
    if (progress != Parsing::Done) return progress;
    std::string value = std::exchange(value_, "");
    if (is_streaming_) {
      arguments_.pop_back();
    } else if (name_.empty() && is_name_key() && value.starts_with('"')) {
      if (!set_name(value)) return Parsing::Malformed;
    } else {
      others_.emplace_back(key_, std::move(value));
    }
    return enter(&JsonCallParser::read_comma);
  }

  Parsing read_comma(Cursor& in) { return in.skip(",") ? enter(&JsonCallParser::read_key) : read_close(in); }

  Parsing read_close(Cursor& in) {
    if (depth_ > 1 && in.skip("}")) {
      --depth_;
      return enter(&JsonCallParser::read_comma);
    }
    const bool is_closed = in.skip_repeated("}");
    const bool is_at_tag = in.is_at("<") || (in.is_at_end() && !in.was_cut_short());
    if (in.is_starved() || name_.empty() || (!is_closed && !is_at_tag)) return Parsing::Malformed;
    // The missing brace may have belonged to an inner object.
    needs_schema_ = !is_closed;
    return place_others() ? Parsing::Done : Parsing::Malformed;
  }

  bool is_name_key() const { return key_ == keys_.name || key_ == "name" || key_ == "function"; }
  bool is_label_key() const { return key_ == "type" || key_ == "id" || key_ == keys_.id; }
  bool is_parameter() const { return !name_.empty() && schema()->lists_member(key_); }

  bool holds_arguments(bool is_object) const {
    constexpr std::array<std::string_view, 5> kOtherKeys{"arguments", "parameters", "args", "params",
                                                         "input"};
    if (key_ == keys_.arguments) return true;
    return std::ranges::count(kOtherKeys, key_) > 0 && !name_.empty() &&
           (!is_parameter() || (is_object && !schema()->member_types(key_).has(JsonType::Object)));
  }

  /// Sorts the object's remaining members: the arguments object, a label such as "type", or a stray argument
  /// that belongs inside the arguments.
  bool place_others() {
    std::vector<std::pair<std::string, std::string>> strays;
    for (auto& [key, value] : others_) {
      key_ = key;
      if (arguments_.empty() && holds_arguments(value.starts_with('{'))) {
        if (!set_arguments(std::move(value))) return false;
      } else if ((keys_.id.empty() || key != keys_.id) && !(key == "type" && value == R"("function")")) {
        strays.emplace_back(key, std::move(value));
      }
    }
    const bool has_arguments = !arguments_.empty();
    if (!has_arguments) arguments_ = "{";
    if (strays.empty()) return true;
    Json given = try_to_parse_json(arguments_ + "}");
    if (!given.is_object()) return false;
    for (const auto& [key, value] : strays) {
      key_ = key;
      if (key == "id" && (!is_parameter() || (has_arguments && given.contains(key)))) continue;
      // Beside the arguments, "id" may be the call's or the tool's, and "args" may hold one argument or all.
      const bool is_ambiguous = has_arguments ? key == "id" : value.starts_with('{') && may_hold_all(value);
      if (!is_parameter() || given.contains(key) || is_ambiguous) return false;
      given[key] = nullptr;
      add_key(key);
      arguments_ += value;
    }
    return true;
  }

  /// Whether an object names parameters of the tool, and nothing else.
  bool may_hold_all(const std::string& json) const {
    const Json object = try_to_parse_json(json);
    for (auto member = object.begin(); object.is_object() && member != object.end(); ++member) {
      if (!schema()->lists_member(member.key())) return false;
    }
    return true;
  }

  JsonKeys keys_;
  Parsing (JsonCallParser::*step_)(Cursor&) = &JsonCallParser::read_open;
  int depth_ = 1;
  std::string key_;
  LiteralReader literal_;
  /// Whether the value is the object of arguments. Any other goes to `value_`.
  bool is_streaming_ = false;
  std::string value_;
  std::vector<std::pair<std::string, std::string>> others_;
};

class JsonCall final : public CallSyntax {
 public:
  JsonCall(const CallFrame& frame, JsonKeys keys) : CallSyntax(frame), keys_(keys) {}

  bool is_json() const override { return true; }

  bool is_at_call(Cursor& in) const override {
    const std::array<std::string_view, 5> first_keys{keys_.name, keys_.arguments, keys_.id, "type",
                                                     "function"};
    return in.is_at("{") && std::ranges::any_of(first_keys, [&](std::string_view key) {
             return in.is_at(fmt::format("{{ \"{}\"", key));
           });
  }

  bool is_at_example(Cursor& in) const override {
    const bool is_list = in.skip("[");
    return is_list == (frame().grouping == CallFrame::Grouping::List) && in.skip("{");
  }

  std::unique_ptr<CallParser> parser(const CallContext& context) const override {
    return std::make_unique<JsonCallParser>(context, keys_);
  }

  Grammar::Rule grammar(MarkupGrammar& rules, const std::string& name,
                        SchemaCompiler& schema) const override {
    const auto member = [&](std::string_view key, Grammar::Rule value) {
      return rules.sequence({rules.literal(json_string(key)), rules.punctuation(":"), value});
    };
    const Grammar::Rule comma = rules.punctuation(",");
    const Grammar::Rule id = member(keys_.id, rules.tag("\"*\""));
    const auto if_it_has_id = [&](Grammar::Rule first, Grammar::Rule second) {
      return keys_.id.empty() ? rules.nothing() : rules.optional(rules.sequence({first, second}));
    };
    return rules.sequence({rules.punctuation("{"), if_it_has_id(id, comma),
                           member(keys_.name, rules.literal(json_string(name))), comma,
                           member(keys_.arguments, schema.arguments()), if_it_has_id(comma, id),
                           rules.white_space(), rules.literal("}")});
  }

  std::string write_call(const std::string& name, const Json& arguments) const override {
    return fmt::format(R"({{"{}": {}, "{}": {}}})", keys_.name, json_string(name), keys_.arguments,
                       verbatim_json_text(arguments));
  }

 private:
  JsonKeys keys_;
};

}  // namespace

void add_json_calls(CallSyntaxes& all) {
  using enum CallFrame::Grouping;
  const auto add = [&](const CallFrame& frame, JsonKeys keys = {}) {
    all.push_back(std::make_unique<JsonCall>(frame, keys));
  };
  add({BlockPerCall, "<tool_call>\n", "\n</tool_call>"});  // Hermes, Qwen 2.5 and 3, Granite 4
  add({WholeReply}, {.arguments = "parameters"});          // Llama 3
  add({WholeReply});
  add({List, "[TOOL_CALLS]"}, {.id = "id"});                                        // Mistral up to Nemo
  add({.grouping = List, .block_open = "<|tool_call|>", .is_known_by_tag = true});  // Granite 3
  add({List, "<TOOLCALL>", "</TOOLCALL>"});                                         // Nemotron 2
  add({List, "<tool_calls>", "</tool_calls>"});                                     // Apriel
  add({OneBlock, "functools[", "]"});                                               // Firefunction
  add({OneBlock, "<tool_calls>\n", "\n</tool_calls>"});                             // MiniMax-M1
  add({BlockPerCall, "<|function_call|>"});                                         // GigaChat 3.1
  add({List, "<|START_ACTION|>", "<|END_ACTION|>"},
      {"tool_name", "parameters", "tool_call_id"});  // Command R7B
}

}  // namespace trivet
