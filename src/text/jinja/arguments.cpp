#include "text/jinja/arguments.h"

#include <algorithm>

#include "base/fail.h"

namespace trivet::jinja {

void Arguments::bind_to(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size()) {
    fail("expected at most {} arguments, but got {}", names.size(), positional.size());
  }
  std::copy(positional.begin(), positional.end(), values.begin());
  const auto open = names.subspan(positional.size());
  for (const auto& [name, value] : named) {
    const auto found = std::find(open.begin(), open.end(), name.bytes());
    if (found == open.end()) fail("unexpected argument '{}'", name.bytes());
    values[positional.size() + (found - open.begin())] = value;
  }
}

Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  for (const NamedBuiltin& entry : table) {
    if (entry.name == name) return entry.function;
  }
  return nullptr;
}

}  // namespace trivet::jinja
