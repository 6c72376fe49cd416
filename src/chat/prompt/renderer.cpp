#include "chat/prompt/renderer.h"

#include <utility>

#include "chat/prompt/message_values.h"
#include "chat/prompt/tool_list.h"
#include "text/jinja/globals.h"
#include "text/jinja/strings.h"

namespace trivet {
namespace {

/// With a word joiner after each "<", a template no longer finds tags in a text. It is taken out again after
/// rendering.
constexpr std::string_view kHiddenTagStart = "<\u2060";

void hide_tags(std::string& text) {
  text = jinja::replace(MarkedText(text), jinja::Value("<"), MarkedText(kHiddenTagStart), -1).bytes();
}

/// Templates that are made for tools alone assume that these variables exist. The last two are
/// Firefunction's.
void define_tool_variables(jinja::Dict& variables) {
  variables.set("tools", jinja::List());
  variables.set("functions", jinja::Value("[]"));
  variables.set("datetime", jinja::format_now(MarkedText("%b %d %Y")));
}

}  // namespace

MarkedText Renderer::render(History history, const RenderSettings& settings, Fixups fixups) const {
  jinja::Dict variables;
  if (fixups.has(Fixup::EmptyToolList)) define_tool_variables(variables);
  if (!settings.tools.empty()) variables.set("tools", tool_values(settings.tools, fixups));
  for (const auto& [name, value] : settings.variables) variables.set(name, value);

  history = apply_fixups(std::move(history), fixups, dialect);
  if (fixups.has(Fixup::HideTags)) {
    for (Message& message : history) {
      hide_tags(message.content);
      hide_tags(message.reasoning);
    }
  }
  const jinja::Value messages = message_values(std::exchange(history, {}), fixups);
  MarkedText text = chat_template.render_values(messages, variables, settings.add_generation_prompt);
  if (!fixups.has(Fixup::HideTags)) return text;
  return jinja::replace(text, jinja::Value(kHiddenTagStart), MarkedText("<", /*quoted=*/true), -1);
}

}  // namespace trivet
