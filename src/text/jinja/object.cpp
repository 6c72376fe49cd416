#include "text/jinja/object.h"

#include <utility>

#include "base/fail.h"

namespace trivet::jinja {
namespace {

class Function final : public Object {
 public:
  Function(std::function<Value(const Arguments&)> function, Value held)
      : function_(std::move(function)), held_(std::move(held)) {}

  std::string_view type_name() const override { return "a function"; }
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) const override { return function_(arguments); }
  Value held() const override { return held_; }

 private:
  std::function<Value(const Arguments&)> function_;
  Value held_;
};

Value cycle(const Value& index, const Arguments& arguments) {
  if (arguments.positional.empty()) fail("loop.cycle needs items");
  return arguments.positional[index.integer() % arguments.positional.size()];
}

}  // namespace

Value Object::call(const Arguments& /*arguments*/) const { fail("{} cannot be called", type_name()); }

Value make_function(std::function<Value(const Arguments&)> function) {
  return {std::make_shared<Function>(std::move(function), Value())};
}

Value make_method(const Value& subject, Builtin method) {
  const auto bound = [subject, method](const Arguments& arguments) { return method(subject, arguments); };
  return {std::make_shared<Function>(bound, subject)};
}

Value Namespace::attribute(const std::string& name) const {
  const Value* value = attributes.find(name);
  return value != nullptr ? *value : Value();
}

Value Loop::attribute(const std::string& name) const {
  const List& items = items_.list();
  const int64_t count = std::ssize(items);
  if (name == "index0") return index_;
  if (name == "index") return index_ + 1;
  if (name == "first") return index_ == 0;
  if (name == "last") return index_ == count - 1;
  if (name == "length") return count;
  if (name == "revindex0") return count - index_ - 1;
  if (name == "revindex") return count - index_;
  if (name == "previtem" && index_ > 0) return items[index_ - 1];
  if (name == "nextitem" && index_ + 1 < count) return items[index_ + 1];
  if (name == "depth0") return int64_t{0};
  if (name == "depth") return int64_t{1};
  if (name == "cycle") return make_method(index_, cycle);
  return {};
}

}  // namespace trivet::jinja
