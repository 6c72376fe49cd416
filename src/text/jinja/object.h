#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/dict.h"
#include "text/jinja/limits.h"
#include "text/jinja/value.h"

namespace trivet::jinja {

/// A value that is not plain data: a function, a namespace or a loop.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  /// A value that is not given if there is no such attribute.
  virtual Value attribute(const std::string& /*name*/) const { return {}; }
  virtual bool is_callable() const { return false; }
  virtual Value call(const Arguments& arguments) const;
  /// The value that the object keeps alive, which counts against the limits.
  virtual Value held() const { return {}; }

 private:
  Lease lease_{kEntryBytes};
};

Value make_function(std::function<Value(const Arguments&)> function);
Value make_method(const Value& subject, Builtin method);

/// The one thing that a template can change in place.
class Namespace final : public Object {
 public:
  std::string_view type_name() const override { return "a namespace"; }
  Value attribute(const std::string& name) const override;

  Dict attributes;
};

/// The variable `loop`.
class Loop final : public Object {
 public:
  explicit Loop(Value items) : items_(std::move(items)) {}

  std::string_view type_name() const override { return "a loop"; }
  Value attribute(const std::string& name) const override;
  Value held() const override { return items_; }

  void advance() { ++index_; }

 private:
  Value items_;
  int64_t index_ = 0;
};

}  // namespace trivet::jinja
