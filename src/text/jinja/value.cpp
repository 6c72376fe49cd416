#include "text/jinja/value.h"

#include <algorithm>
#include <utility>

#include "text/jinja/dict.h"
#include "text/jinja/limits.h"
#include "text/jinja/object.h"

namespace trivet::jinja {

namespace {

/// Shares `content`, whose `bytes` count against the Budget until its last owner goes.
template <class Content>
std::shared_ptr<const Content> share(Content content, size_t bytes) {
  const auto leased =
      std::make_shared<const std::pair<Content, Lease>>(std::move(content), Lease(kEntryBytes + bytes));
  return {leased, &leased->first};
}

}  // namespace

void Extent::add(const Value& item) {
  bytes += kItemBytes + item.extent().bytes;
  depth = std::max(depth, item.extent().depth + 1);
  check_size(bytes);
  check_nesting(depth);
}

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(int64_t integer) : data_(integer) {}
Value::Value(double real) : data_(Real{real}) {}
Value::Value(std::string_view text) : Value(MarkedText(text)) {}

Value::Value(MarkedText text) : extent_{.bytes = text.size()} {
  check_size(text.size());
  spend_on_bytes(text.size());
  // Each byte has a mark.
  data_ = Text{share(std::move(text), 2 * extent_.bytes), false};
}

Value::Value(List items, ListKind kind) {
  spend(items.size());
  for (const Value& item : items) extent_.add(item);
  const size_t bytes = items.capacity() * sizeof(Value);
  data_ = Items{share(std::move(items), bytes), kind};
}

Value::Value(Dict entries) {
  spend(entries.size());
  for (const auto& [key, value] : entries) {
    extent_.add(key);
    extent_.add(value);
  }
  data_ = share(std::move(entries), 0);  // Its entries have their own lease.
}

Value::Value(std::shared_ptr<Object> object) {
  extent_.add(object->held());
  data_ = std::move(object);
}

Value Value::undefined(std::string reason) {
  Value value;
  const size_t bytes = reason.size();
  value.data_ = Undefined{share(std::move(reason), bytes)};
  return value;
}

Value Value::none() {
  Value value;
  value.data_ = None{};
  return value;
}

Value Value::markup(MarkedText text) {
  Value value(std::move(text));
  std::get<Text>(value.data_).is_markup = true;
  return value;
}

Value Value::long_number(double nearest, std::string digits) {
  Value value;
  value.extent_.bytes = digits.size();
  value.data_ = Real{nearest, share(std::move(digits), value.extent_.bytes)};
  return value;
}

bool Value::is_given() const { return !is_undefined() || std::get<Undefined>(data_).reason != nullptr; }

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (is_text()) return !text().empty();
  if (is_list()) return !list().empty() || is_list(ListKind::Iterator);
  if (is_dict()) return dict().size() != 0;
  return is_object();
}

int64_t Value::integer() const {
  if (!is_integer()) reject("an integer");
  return is_bool() ? static_cast<int64_t>(std::get<bool>(data_)) : std::get<int64_t>(data_);
}

double Value::number() const {
  if (!is_number()) reject("a number");
  return is_real() ? std::get<Real>(data_).number : static_cast<double>(integer());
}

const MarkedText& Value::text() const {
  if (!is_text()) reject("a string");
  return *std::get<Text>(data_).text;
}

const List& Value::list() const {
  if (!is_list()) reject("a list");
  return *std::get<Items>(data_).items;
}

const Dict& Value::dict() const {
  if (!is_dict()) reject("a dictionary");
  return *std::get<std::shared_ptr<const Dict>>(data_);
}

Object& Value::object() const {
  if (!is_object()) reject("a function");
  return *std::get<std::shared_ptr<Object>>(data_);
}

Value Value::given_or(const Value& fallback) const { return is_given() && !is_none() ? *this : fallback; }

std::string_view Value::type_name() const {
  if (is_none()) return "None";
  if (is_bool()) return "a boolean";
  if (is_integer()) return "an integer";
  if (is_real()) return "a float";
  if (is_text()) return "a string";
  if (is_list()) return is_list(ListKind::Tuple) ? "a tuple" : "a list";
  if (is_dict()) return "a dictionary";
  return is_object() ? object().type_name() : "nothing";
}

void Value::reject(std::string_view wanted) const {
  if (is_undefined() && is_given()) throw Error(*std::get<Undefined>(data_).reason);
  fail("expected {}, but got {}", wanted, type_name());
}

}  // namespace trivet::jinja
