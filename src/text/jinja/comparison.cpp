#include "text/jinja/comparison.h"

#include <algorithm>

#include "base/work_budget.h"
#include "text/jinja/dict.h"
#include "text/jinja/strings.h"

namespace trivet::jinja {
namespace {

bool are_like_lists(const Value& left, const Value& right) {
  return left.is_list() && right.is_list(left.list_kind());
}

int order_of(const std::string& left, const std::string& right) {
  spend_on_bytes(std::min(left.size(), right.size()));
  return left.compare(right);
}

bool equal_dicts(const Dict& left, const Dict& right) {
  return left.size() == right.size() && std::all_of(left.begin(), left.end(), [&](const auto& entry) {
           const Value* other = right.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

bool less_lists(const List& left, const List& right) {
  const auto [a, b] = std::mismatch(left.begin(), left.end(), right.begin(), right.end(), equal);
  return b != right.end() && (a == left.end() || less(*a, *b));
}

}  // namespace

bool equal(const Value& left, const Value& right) {
  spend(1);
  if (left.is_text() && right.is_text()) return order_of(left.bytes(), right.bytes()) == 0;
  if (left.is_integer() && right.is_integer()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (are_like_lists(left, right)) {
    return std::equal(left.list().begin(), left.list().end(), right.list().begin(), right.list().end(),
                      equal);
  }
  if (left.is_dict() && right.is_dict()) return equal_dicts(left.dict(), right.dict());
  if (left.is_object() && right.is_object()) return &left.object() == &right.object();
  return (left.is_none() && right.is_none()) || (left.is_undefined() && right.is_undefined());
}

bool less(const Value& left, const Value& right) {
  if (left.is_integer() && right.is_integer()) return left.integer() < right.integer();
  if (left.is_number()) return left.number() < right.number();
  if (left.is_text()) return order_of(left.bytes(), right.bytes()) < 0;
  if (!left.is_list()) left.reject("a number, a string or a list to compare");
  if (!are_like_lists(left, right)) right.reject(left.type_name());
  return less_lists(left.list(), right.list());
}

bool contains(const Value& container, const Value& item) {
  if (container.is_undefined()) return false;
  if (container.is_text()) return find_part(container.bytes(), item.bytes(), Side::Left) != std::string::npos;
  if (container.is_dict()) return container.dict().find(item) != nullptr;
  const List& items = container.list();
  return std::any_of(items.begin(), items.end(), [&](const Value& other) { return equal(item, other); });
}

bool compare(std::string_view operation, const Value& left, const Value& right) {
  if (operation == "==") return equal(left, right);
  if (operation == "!=") return !equal(left, right);
  if (operation == "in") return contains(right, left);
  if (operation == "not in") return !contains(right, left);
  const bool strictly = operation.front() == '<' ? less(left, right) : less(right, left);
  return strictly || (operation.back() == '=' && equal(left, right));
}

}  // namespace trivet::jinja
