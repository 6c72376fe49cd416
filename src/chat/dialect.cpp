#include "chat/dialect.h"

namespace trivet {

Dialect Dialect::of(std::string_view template_source, bool has_harmony) {
  const auto has = [&](std::string_view text) {
    return template_source.find(text) != std::string_view::npos;
  };
  if (has_harmony) return {CallSyntax::Harmony, true, false};
  Dialect dialect{.template_knows_tools = true, .thinks = has(kThinkOpen) || has(kThinkClose)};
  if (has("DSML") && has("tool_calls>")) {
    dialect.syntax = CallSyntax::Dsml;
  } else if (has(kCallTags.open) && has(kXmlFunction.open)) {
    dialect.syntax = CallSyntax::TaggedXml;
  } else if (has("ipython") && has("parameters")) {
    dialect.syntax = CallSyntax::BareJson;
  } else {
    dialect.template_knows_tools = has(kCallTags.open) && has("tools");
  }
  return dialect;
}

}  // namespace trivet
