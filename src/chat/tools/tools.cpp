#include "chat/tools/tools.h"

#include <algorithm>

namespace trivet {

const Tool* ToolOffer::find(std::string_view name) const {
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found != tools.end() ? &*found : nullptr;
}

}  // namespace trivet
