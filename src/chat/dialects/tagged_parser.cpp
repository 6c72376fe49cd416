#include "chat/dialects/tagged_parser.h"

#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "chat/reading/literal_reader.h"

namespace trivet {
namespace {

/// What a value can be, since tags do not say whether 42 is a number or a text.
class ValueTypes {
 public:
  /// `is_string` is what the value's tag says, if it says anything. Otherwise the tool's schema tells.
  ValueTypes(std::shared_ptr<const Schema> schema, const std::string& key, std::optional<bool> is_string)
      : schema_(std::move(schema)), key_(key), types_(schema_->member_types(key)), is_string_(is_string) {}

  bool has(JsonType type) const {
    return is_string_ ? *is_string_ == (type == JsonType::String) : types_.has(type);
  }

  /// Whether a value that starts with `start`, and is longer than any constant, can only be a string.
  bool is_surely_string(std::string_view start) const {
    const char first = without_space(start).empty() ? ' ' : without_space(start).front();
    const bool may_be_number =
        is_among(first, "-0123456789") && (has(JsonType::Integer) || has(JsonType::Fraction));
    return has(JsonType::String) && !may_be_number && !(first == '[' && has(JsonType::Array)) &&
           !(first == '{' && has(JsonType::Object));
  }

  /// A text that does not parse as the right type is passed on as a string, for the client to judge.
  std::string json_of(std::string_view text) const {
    const std::optional<std::string> json = literal_as_json(text);
    if (!json || !has(JsonType::String)) return json.value_or(json_string(text));
    // Where a string would do, a list or an object counts only in proper JSON.
    const bool is_proper = !is_among(json->front(), "[{") || Json::accept(text);
    if (!is_proper || type_of_json(*json) == JsonType::String || !has(type_of_json(*json)))
      return json_string(text);
    const bool only_string_fits =
        !schema_->admits_member(key_, *json) && schema_->admits_member(key_, json_string(text));
    return only_string_fits ? json_string(text) : *json;
  }

 private:
  static JsonType type_of_json(std::string_view json) {
    if (json.starts_with('"')) return JsonType::String;
    if (json.starts_with('[')) return JsonType::Array;
    if (json.starts_with('{')) return JsonType::Object;
    if (json == "null") return JsonType::Null;
    if (json == "true" || json == "false") return JsonType::Boolean;
    return json.find_first_of(".eE") == std::string_view::npos ? JsonType::Integer : JsonType::Fraction;
  }

  std::shared_ptr<const Schema> schema_;
  std::string key_;
  JsonTypes types_;
  std::optional<bool> is_string_;
};

class TaggedCallParser final : public CallParser {
 public:
  TaggedCallParser(const CallContext& context, const ArgumentTags& tags) : CallParser(context), tags_(tags) {}

  Parsing step(Cursor& in) override { return (this->*step_)(in); }
  bool is_in_string() const override {
    return step_ == &TaggedCallParser::read_text || step_ == &TaggedCallParser::read_cdata ||
           literal_.is_in_string();
  }

 private:
  Parsing enter(Parsing (TaggedCallParser::*next)(Cursor&)) {
    step_ = next;
    return Parsing::Going;
  }

  Parsing read_name(Cursor& in) {
    const std::optional<std::string_view> written = tags_.take_name(in);
    const size_t end = in.position();
    const bool is_doubled = !tags_.frame.call_open.empty() && tags_.take_name(in) == written;
    if (!is_doubled) in.seek(end);
    if (!written || in.is_starved() || !set_name(*written)) return Parsing::Malformed;
    arguments_ = "{";
    return enter(&TaggedCallParser::read_argument);
  }

  Parsing read_argument(Cursor& in) {
    const std::optional<std::string_view> key = tags_.take_key(in);
    if (!key) {
      const ClosingTags closing = ClosingTags::take(in, tags_);
      in.seek(closing.end);
      return closing.closes_call ? Parsing::Done : Parsing::Malformed;
    }
    const size_t key_end = in.position();
    if (context_.is_exact || tags_.take_key(in) != key) in.seek(key_end);
    std::optional<bool> is_string;
    if (!take_value_open(in, is_string)) return Parsing::Malformed;
    if (tags_.is_padded && in.peek() == '\n') in.advance();
    const bool has_cdata = tags_.has_cdata && in.skip(kCdataOpen);
    const bool has_bracket = is_among(in.peek_past_space(), "[{");
    if (in.is_starved()) return Parsing::Going;

    key_ = *key;
    types_.emplace(schema(), key_, is_string);
    if (!given_.contains(key_)) add_key(key_);
    value_start_ = target().size();
    literal_ = LiteralReader();
    if (has_cdata) {
      target() += '"';
      return enter(&TaggedCallParser::read_cdata);
    }
    if (has_bracket && !types_->has(JsonType::String)) return enter(&TaggedCallParser::read_json);
    is_streaming_ = false;
    text_start_ = in.position();
    scanner_.emplace(tags_, key_, text_start_, context_.is_exact, std::exchange(was_left_open_, false),
                     [this](std::string_view next) {
                       return next != key_ && !given_.contains(next) && schema()->lists_member(next);
                     });
    return enter(&TaggedCallParser::read_text);
  }

  bool take_value_open(Cursor& in, std::optional<bool>& is_string) const {
    if (tags_.json_value_open.empty()) {
      if (context_.is_exact || tags_.value_open.empty()) return in.expect(tags_.value_open);
      return in.skip_repeated(tags_.value_open) || !in.is_at("<");
    }
    if (in.skip(tags_.value_open)) is_string = true;
    if (!is_string && in.skip(tags_.json_value_open)) is_string = false;
    return is_string || in.skip(">");
  }

  Parsing read_json(Cursor& in) {
    const Parsing progress = literal_.step(in, target());
    return progress == Parsing::Done ? enter(&TaggedCallParser::read_json_close) : progress;
  }

  Parsing read_json_close(Cursor& in) {
    in.skip_repeated(tags_.value_close);
    const bool has_finished = in.is_at_end() && !in.was_cut_short();
    if (in.is_starved()) return Parsing::Going;
    needs_schema_ = needs_schema_ || has_finished;
    return end_value(has_finished);
  }

  Parsing read_cdata(Cursor& in) {
    const size_t start = in.position();
    const int byte = in.peek();
    const bool ends = byte == kCdataClose.front() && in.skip(kCdataClose) && in.skip(tags_.value_close);
    if (in.is_starved() || byte == Cursor::kEnd) return Parsing::Malformed;
    if (ends) {
      target() += '"';
      return end_value(/*ends_call=*/false);
    }
    in.seek(start + 1);
    append_escaped(in.between(start, start + 1), target());
    return Parsing::Going;
  }

  Parsing read_text(Cursor& in) {
    constexpr size_t kLongerThanConstants = 16;
    const Parsing progress = scanner_->step(in);
    if (progress == Parsing::Malformed || in.is_starved()) return progress;
    std::string_view text = in.between(text_start_, scanner_->end());
    if (tags_.is_padded && text.ends_with('\n')) text.remove_suffix(1);
    if (!is_streaming_ && text.size() >= kLongerThanConstants &&
        types_->is_surely_string(text.substr(0, kLongerThanConstants))) {
      is_streaming_ = true;
      target() += '"';
    }
    if (is_streaming_) {
      append_escaped(text, target());
      text_start_ += text.size();
    }
    if (progress == Parsing::Going) return progress;
    target() += is_streaming_ ? "\"" : types_->json_of(text);
    was_left_open_ = scanner_->is_repaired();
    needs_schema_ = needs_schema_ || (scanner_->is_repaired() && scanner_->ends_call());
    return end_value(scanner_->ends_call());
  }

  /// Where the value's JSON goes. A key may come again only with the same value.
  std::string& target() { return given_.contains(key_) ? repeated_value_ : arguments_; }

  Parsing end_value(bool ends_call) {
    const std::string value = target().substr(value_start_);
    repeated_value_.clear();
    if (given_.emplace(key_, value).first->second != value) return Parsing::Malformed;
    return ends_call ? Parsing::Done : enter(&TaggedCallParser::read_argument);
  }

  const ArgumentTags& tags_;
  Parsing (TaggedCallParser::*step_)(Cursor&) = &TaggedCallParser::read_name;
  std::map<std::string, std::string, std::less<>> given_;
  bool was_left_open_ = false;

  // The state of the current argument.
  std::string key_;
  std::optional<ValueTypes> types_;
  size_t value_start_ = 0;
  std::string repeated_value_;
  LiteralReader literal_;
  std::optional<ValueScanner> scanner_;
  /// Whether the value is known to be a string. Its text up to `text_start_` has then been written.
  bool is_streaming_ = false;
  size_t text_start_ = 0;
};

}  // namespace

std::unique_ptr<CallParser> tagged_call_parser(const CallContext& context, const ArgumentTags& tags) {
  return std::make_unique<TaggedCallParser>(context, tags);
}

}  // namespace trivet
