#include "chat/prompt/template_variables.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "text/jinja/json_reader.h"

namespace trivet {
namespace {

struct Effort {
  std::string_view name;
  int level;
};

/// Of two that are equally near, the first is taken.
constexpr std::array<Effort, 8> kEfforts{{{"max", 6},
                                          {"xhigh", 5},
                                          {"high", 4},
                                          {"medium", 3},
                                          {"low", 2},
                                          {"minimal", 1},
                                          {"none", 0},
                                          {"no_think", 0}}};
constexpr int kLowEffort = 2;
const std::string kEffortVariable = "reasoning_effort";

/// Tries efforts on a template, beside the request's other variables.
class EffortTrial {
 public:
  EffortTrial(const Renderer& renderer, Fixups fixups, const jinja::Dict& variables)
      : renderer_(renderer), fixups_(fixups), settings_{.variables = variables} {}

  bool accepts(std::string_view effort) { return prompt_for(effort).has_value(); }

  /// Whether the template treats this effort specially, rather than just printing it.
  bool knows(std::string_view effort) {
    constexpr std::string_view kNonsense = "effortprobe";
    const std::optional<std::string> prompt = prompt_for(effort);
    std::optional<std::string> other = prompt_for(kNonsense);
    for (size_t at = 0; other && (at = other->find(kNonsense, at)) != std::string::npos;)
      other->replace(at, kNonsense.size(), effort);
    return prompt && prompt != other;
  }

 private:
  std::optional<std::string> prompt_for(std::string_view effort) {
    settings_.variables.set(kEffortVariable, jinja::input_text(effort));
    try {
      return renderer_.render({{Role::User, "Hi"}}, settings_, fixups_).bytes();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const Renderer& renderer_;
  Fixups fixups_;
  RenderSettings settings_;
};

/// The closest effort that the template accepts, or empty if there is none.
std::string_view nearest_effort(const std::string& wanted, EffortTrial& trial) {
  const auto known = std::ranges::find(kEfforts, ascii_lower(wanted), &Effort::name);
  if (known == kEfforts.end()) return trial.accepts(wanted) ? wanted : std::string_view();
  std::array efforts = kEfforts;
  std::ranges::stable_sort(efforts, {},
                           [&](const Effort& effort) { return std::abs(effort.level - known->level); });
  for (const auto& [name, level] : efforts) {
    // Models that are merely told the word, as gpt-oss is, were trained on none below "low".
    if (level < kLowEffort ? trial.knows(name) : trial.accepts(name)) return name;
  }
  return {};
}

/// Many templates drop the reasoning of earlier turns. An agent's whole last turn, with all its tools'
/// results, would then differ from what is in the cache. These are the switches of the templates that can
/// keep it.
void keep_agents_reasoning(const ChatRequest& request, jinja::Dict& variables) {
  const auto has_reasoning = [](const Message& message) { return !message.reasoning.empty(); };
  if (request.offer.tools.empty() || std::ranges::none_of(request.messages, has_reasoning)) return;
  variables.set("preserve_thinking", true);
  for (const char* name : {"clear_thinking", "drop_thinking", "truncate_history_thinking"})
    variables.set(name, false);
}

}  // namespace

jinja::Dict template_variables(const ChatRequest& request, const Renderer& renderer, Fixups fixups) {
  jinja::Dict variables;
  keep_agents_reasoning(request, variables);
  std::string effort = request.reasoning_effort;
  if (!effort.empty()) variables.set("enable_thinking", ascii_lower(effort) != "none");
  const jinja::Value given = request.variables.empty() ? jinja::Dict() : jinja::from_json(request.variables);
  for (const auto& [name, value] : given.dict()) {
    const bool is_effort = name.bytes() == kEffortVariable;
    if (is_effort) effort = value.is_text() ? value.bytes() : "";
    if (!is_effort || !value.is_text()) variables.set(name, value);
  }
  if (effort.empty()) return variables;

  EffortTrial trial(renderer, fixups, variables);
  const bool is_verbatim = given.dict().find(kEffortVariable) != nullptr && trial.accepts(effort);
  const std::string_view nearest = is_verbatim ? effort : nearest_effort(effort, trial);
  if (!nearest.empty()) variables.set(kEffortVariable, jinja::input_text(nearest));
  return variables;
}

}  // namespace trivet
