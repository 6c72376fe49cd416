#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/strings/marked_text.h"

namespace trivet::jinja {

class Dict;
class Object;
class Value;
using List = std::vector<Value>;

/// An iterator is what filters such as `select` give: it is true even when it is empty.
enum class ListKind : uint8_t { Plain, Tuple, Iterator };

/// What a value counts against the limits.
struct Extent {
  size_t bytes = 0;
  int depth = 0;

  /// Throws if the item takes this over a limit.
  void add(const Value& item);
};

/// A Python value. Copies are cheap, as only an Object ever changes.
class Value {
 public:
  /// An argument that was left out. It is undefined.
  Value();
  /// `reason` becomes the error if the value is used for more than a test, a loop or output.
  static Value undefined(std::string reason);
  static Value none();
  /// What `safe` and `escape` give. Text that is added to it gets escaped for HTML.
  static Value markup(MarkedText text);
  /// A number with more digits than a double holds. It computes as `nearest`, and is printed as `digits`.
  static Value long_number(double nearest, std::string digits);

  // Implicit conversions from the matching C++ types.
  template <std::same_as<bool> Bool>  // Not a pointer.
  Value(Bool flag) : data_(flag) {}
  Value(int64_t integer);
  Value(double real);
  Value(MarkedText text);
  Value(List items, ListKind kind = ListKind::Plain);
  Value(Dict entries);
  Value(std::shared_ptr<Object> object);
  explicit Value(std::string_view text);
  explicit Value(const char* text) : Value(std::string_view(text)) {}

  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool is_undefined() const { return holds<Undefined>(); }
  bool is_none() const { return holds<None>(); }
  bool is_bool() const { return holds<bool>(); }
  /// As in Python, True and False are integers.
  bool is_integer() const { return holds<int64_t>() || is_bool(); }
  bool is_real() const { return holds<Real>(); }
  bool is_number() const { return is_integer() || is_real(); }
  bool is_text() const { return holds<Text>(); }
  bool is_markup() const { return is_text() && std::get<Text>(data_).is_markup; }
  bool is_list() const { return holds<Items>(); }
  bool is_list(ListKind kind) const { return is_list() && list_kind() == kind; }
  bool is_dict() const { return holds<std::shared_ptr<const Dict>>(); }
  bool is_object() const { return holds<std::shared_ptr<Object>>(); }
  /// False for an argument that was left out.
  bool is_given() const;
  /// Python's truthiness.
  bool is_true() const;

  // Each throws if the value is of another type.
  int64_t integer() const;
  double number() const;
  const MarkedText& text() const;
  const std::string& bytes() const { return text().bytes(); }
  const List& list() const;
  const Dict& dict() const;
  Object& object() const;

  /// Null unless this is a `long_number`.
  const std::string* digits() const { return is_real() ? std::get<Real>(data_).digits.get() : nullptr; }
  ListKind list_kind() const { return std::get<Items>(data_).kind; }
  /// For an optional argument: `fallback` if this was left out or is None.
  Value given_or(const Value& fallback) const;
  Extent extent() const { return extent_; }

  std::string_view type_name() const;
  /// Throws that `wanted` was expected here, or else why the value is undefined.
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  struct Undefined {
    std::shared_ptr<const std::string> reason;
  };
  struct None {};
  struct Real {
    double number;
    std::shared_ptr<const std::string> digits;
  };
  struct Text {
    std::shared_ptr<const MarkedText> text;
    bool is_markup;
  };
  struct Items {
    std::shared_ptr<const List> items;
    ListKind kind;
  };

  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(data_);
  }

  std::variant<Undefined, None, bool, int64_t, Real, Text, Items, std::shared_ptr<const Dict>,
               std::shared_ptr<Object>>
      data_;
  Extent extent_;
};

}  // namespace trivet::jinja
