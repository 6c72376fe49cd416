#pragma once

#include <array>
#include <span>
#include <string_view>

#include "text/jinja/dict.h"
#include "text/jinja/value.h"

namespace trivet::jinja {

/// The arguments of one call.
struct Arguments {
  List positional;
  Dict named;

  /// The value of each parameter, by position or by name. Throws for an argument that fits none.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(const Names*... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }

  /// The one parameter's value.
  Value only(const char* name) const { return bind(name)[0]; }

 private:
  void bind_to(std::span<const std::string_view> names, std::span<Value> values) const;
};

/// A filter, a test or a method: a function of its subject.
using Builtin = Value (*)(const Value& subject, const Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

/// Null if the table has no such name.
Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name);

/// The builtin that applies `function` to its subject and takes no arguments.
template <auto function>
Value plain(const Value& subject, const Arguments& arguments) {
  arguments.bind();
  return function(subject);
}

}  // namespace trivet::jinja
