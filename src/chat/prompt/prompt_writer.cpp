#include "chat/prompt/prompt_writer.h"

#include <exception>
#include <utility>

#include "base/error.h"
#include "chat/prompt/continuation.h"
#include "chat/prompt/probes.h"
#include "chat/prompt/template_variables.h"
#include "chat/prompt/tool_list.h"
#include "text/jinja/limits.h"

namespace trivet {
namespace {

/// Reduces any history to alternating plain messages.
constexpr Fixups kPlainestHistory{Fixup::LateSystemAsUser, Fixup::MergeSystems,     Fixup::MergeUsers,
                                  Fixup::MergeReplies,     Fixup::DropEmptyReplies, Fixup::UserFirst,
                                  Fixup::CallsAsText,      Fixup::ResultsAsText,    Fixup::HideTags};

/// Probes cannot foresee what a template makes of one schema or one text. So where it fails, further fixups
/// are tried, the mildest first.
MarkedText render_with_fallbacks(const Renderer& renderer, const History& history,
                                 const RenderSettings& settings, Fixups fixups) {
  std::vector<Fixups> extras{{}};
  if (!settings.tools.empty()) extras.insert(extras.end(), {{Fixup::PlainSchemas}, {Fixup::SchemasAsText}});
  extras.insert(extras.end(), {{Fixup::HideTags},
                               {Fixup::HideTags, Fixup::PlainSchemas},
                               kPlainestHistory,
                               kPlainestHistory | Fixups{Fixup::SchemasAsText}});
  std::exception_ptr first_failure;
  for (const Fixups extra : extras) {
    try {
      return renderer.render(history, settings, fixups | extra);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  std::rethrow_exception(first_failure);
}

void prepend_to_system(History& history, std::string text) {
  if (history.front().role != Role::System) history.insert(history.begin(), {Role::System});
  append_paragraph(text, history.front().content);
  history.front().content = std::move(text);
}

/// A template that knows nothing of tools may print any role, but its model has never seen "tool".
Fixups fixups_for(const Dialect& dialect) {
  if (dialect.writes_calls()) return {};
  return dialect.lists_tools() ? Fixups{Fixup::CallsAsText}
                               : Fixups{Fixup::CallsAsText, Fixup::ResultsAsText};
}

}  // namespace

PromptWriter::PromptWriter(const ChatTemplate& chat_template, const Dialect& dialect)
    : renderer_{chat_template, dialect},
      without_tools_(learn_fixups(renderer_, false, fixups_for(dialect))),
      with_tools_(dialect.lists_tools() ? learn_fixups(renderer_, true, fixups_for(dialect))
                                        : without_tools_) {}

PromptText PromptWriter::write(History history, std::span<const Tool> tools,
                               const ChatRequest& request) const {
  // One budget covers all the attempts.
  const Budget budget("rendering", 2 * jinja::kMaxWork);
  const Fixups fixups = tools.empty() ? without_tools_ : with_tools_;
  if (!tools.empty() && !renderer_.dialect.lists_tools())
    prepend_to_system(history, describe_tools(std::exchange(tools, {}), renderer_.dialect));
  RenderSettings settings{tools, template_variables(request, renderer_, fixups)};
  const auto render = [&](const History& messages, bool add_generation_prompt) {
    settings.add_generation_prompt = add_generation_prompt;
    return render_with_fallbacks(renderer_, messages, settings, fixups);
  };

  const Message& last = history.back();
  if (request.end == PromptEnd::ContinueLast && last.role == Role::Assistant && last.calls.empty())
    return continue_last_message(std::move(history), renderer_.dialect.think_tags(), render);
  return {render(history, request.end != PromptEnd::Closed)};
}

}  // namespace trivet
