#include "text/jinja/json_reader.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "text/jinja/dict.h"
#include "text/jinja/limits.h"

namespace trivet::jinja {
namespace {

/// Builds values straight from the parser's events, which keeps the order of keys and needs no recursion.
class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Value result() const { return open_.front().items.front(); }

  bool null() override { return add(Value::none()); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override {
    if (number > std::numeric_limits<int64_t>::max())
      return add(Value::long_number(static_cast<double>(number), std::to_string(number)));
    return add(static_cast<int64_t>(number));
  }
  bool number_float(double number, const std::string& text) override {
    const bool may_lose_digits = text.size() > std::numeric_limits<double>::digits10;
    return add(may_lose_digits ? Value::long_number(number, text) : number);
  }
  bool string(std::string& text) override { return add(input_text(text, open_.back().key)); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_array(size_t /*count*/) override { return start(false); }
  bool start_object(size_t /*count*/) override { return start(true); }
  bool end_array() override { return finish(); }
  bool end_object() override { return finish(); }
  bool key(std::string& name) override {
    open_.back().key = std::move(name);
    return true;
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view message = error.what();
    throw Error(std::string(message.substr(message.find(' ') + 1)));  // Without "[json.exception...]".
  }

 private:
  struct Container {
    bool is_dict = false;
    List items;
    Dict entries;
    std::string key;
  };

  bool add(Value value) {
    spend(1);
    lease_.grow(kItemBytes);
    Container& container = open_.back();
    if (container.is_dict) {
      container.entries.set(input_text(container.key), std::move(value));
    } else {
      container.items.push_back(std::move(value));
    }
    return true;
  }

  bool start(bool is_dict) {
    check_nesting(static_cast<int>(open_.size()));
    open_.push_back({.is_dict = is_dict});
    return true;
  }

  bool finish() {
    Container done = std::move(open_.back());
    open_.pop_back();
    return add(done.is_dict ? Value(std::move(done.entries)) : Value(std::move(done.items)));
  }

  /// The first stands for the document, and gets one item.
  std::vector<Container> open_{1};
  /// For the items of lists that are not finished.
  Lease lease_;
};

}  // namespace

Value input_text(std::string_view text, std::string_view key) {
  const auto is_plain = [](char byte) { return (byte >= 'a' && byte <= 'z') || byte == '_'; };
  const bool is_name = (key == "role" || key == "type") && std::all_of(text.begin(), text.end(), is_plain);
  return MarkedText(text, !is_name);
}

Value from_json(std::string_view json) {
  spend_on_characters(json.size());
  Builder builder;
  nlohmann::json::sax_parse(json, &builder);
  return builder.result();
}

}  // namespace trivet::jinja
