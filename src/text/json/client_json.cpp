#include "text/json/client_json.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "files/json/limits.h"
#include "text/strings/utf8.h"

namespace trivet {
namespace {

/// The limit on values allows a prompt of two million token ids.
constexpr JsonLimits kBodyLimits{.nesting = kMaxJsonNesting, .keys = kMaxJsonKeys, .values = 1 << 21};

/// Empties containers from the inside out, after which their destructors need no list of what is left.
void dismantle(Json& value) noexcept {
  if (!value.is_structured()) return;
  for (Json& item : value) dismantle(item);
  value.clear();
}

constexpr size_t kEscapeSize = 6;

/// The code unit of the "\uXXXX" that starts a text, or 0.
unsigned escaped_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < kEscapeSize || !text.starts_with("\\u")) return 0;
  const char* const end = text.data() + kEscapeSize;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? unit : 0;
}

/// The library's own builder looks for each key among all before it, and copies an object's members whenever
/// it grows. This one collects them, and builds the object at its end.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit DocumentBuilder(std::string_view verbatim_key) : verbatim_key_(verbatim_key) {}
  DocumentBuilder(const DocumentBuilder&) = delete;
  DocumentBuilder& operator=(const DocumentBuilder&) = delete;

  ~DocumentBuilder() override {
    for (Container& container : open_) {
      for (Json& value : container.values) dismantle(value);
    }
  }

  Json& result() { return open_.front().values.front(); }

  bool null() override { return add(nullptr); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override { return add(number); }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool number_float(double number, const std::string& text) override {
    const bool is_verbatim = !verbatim_key_.empty() && open_.size() > 1 && !open_[1].keys.empty() &&
                             open_[1].keys.back() == verbatim_key_;
    return add(is_verbatim ? Json::binary({text.begin(), text.end()}) : Json(number));
  }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool start_object(size_t count) override { return start_array(count); }

  bool start_array(size_t /*count*/) override {
    open_.emplace_back();
    return true;
  }

  bool end_array() override {
    place_in_parent(Json::array()).get_ref<Json::array_t&>() = std::move(open_.back().values);
    open_.pop_back();
    return true;
  }

  bool end_object() override {
    Json::object_t& members = place_in_parent(Json::object()).get_ref<Json::object_t&>();
    Container& done = open_.back();
    members.reserve(done.keys.size());
    // If a key is repeated, the last value wins.
    std::map<std::string_view, Json*> places;
    for (size_t i = 0; i < done.keys.size(); ++i) {
      Json*& place = places[done.keys[i]];
      if (place == nullptr) place = &members.emplace_back(done.keys[i], nullptr).second;
      dismantle(*place);
      *place = std::move(done.values[i]);
    }
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& error) override {
    constexpr size_t kLongestQuote = 200;
    const std::string_view what = error.what();
    fail("the JSON is not valid: {}", what.substr(what.find(']') + 2, kLongestQuote));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    std::vector<Json> values;
  };

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  Json& place_in_parent(Json empty) { return open_[open_.size() - 2].values.emplace_back(std::move(empty)); }

  std::string_view verbatim_key_;
  /// The first stands for the document, and gets one value.
  std::vector<Container> open_{1};
};

void append_verbatim(const Json& value, std::string& text) {
  if (value.is_binary()) {
    text.append(value.get_binary().begin(), value.get_binary().end());
  } else if (value.is_structured()) {
    text += value.is_object() ? '{' : '[';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) text += ", ";
      if (value.is_object()) text += json_text(item.key()) + ": ";
      append_verbatim(*item, text);
    }
    text += value.is_object() ? '}' : ']';
  } else {
    text += json_text(value);
  }
}

}  // namespace

SharedJson share_json(Json value) {
  struct Owner {
    Json json;
    ~Owner() { dismantle(json); }
  };
  const auto owner = std::make_shared<Owner>();
  owner->json = std::move(value);
  return {owner, &owner->json};
}

std::string sanitize_json_text(std::string_view text) {
  const auto is_high = [](unsigned unit) { return unit >= 0xD800 && unit < 0xDC00; };
  const auto is_low = [](unsigned unit) { return unit >= 0xDC00 && unit < 0xE000; };
  std::string sanitized;
  sanitized.reserve(text.size());
  while (!text.empty()) {
    const auto is_plain = [](char c) { return c != '\\' && static_cast<unsigned char>(c) < 0x80; };
    size_t size = std::ranges::find_if_not(text, is_plain) - text.begin();
    bool is_broken = false;
    if (const unsigned unit = escaped_unit(text); is_high(unit) || is_low(unit)) {
      is_broken = is_low(unit) || !is_low(escaped_unit(text.substr(kEscapeSize)));
      size = is_broken ? kEscapeSize : 2 * kEscapeSize;
    } else if (size == 0) {
      const Utf8Character character = first_character(text);
      is_broken = !character.whole();
      size = text.starts_with("\\\\") ? 2 : character.size;
    }
    sanitized += is_broken ? "\uFFFD" : text.substr(0, size);
    text.remove_prefix(size);
  }
  return sanitized;
}

SharedJson parse_client_json(std::string_view text, std::string_view verbatim_key) {
  check_json_limits(text, "the JSON", kBodyLimits);
  DocumentBuilder builder(verbatim_key);
  Json::sax_parse(sanitize_json_text(text), &builder);
  return share_json(std::move(builder.result()));
}

std::string verbatim_json_text(const Json& value) {
  std::string text;
  append_verbatim(value, text);
  return text;
}

}  // namespace trivet
