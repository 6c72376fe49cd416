#include "chat/prompt/probes.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "text/jinja/limits.h"

namespace trivet {
namespace {

/// A fixup is adopted if the template passes more of the probes with it than without. A probe spells a
/// history with a letter for each message:
///
///     s  system       u  user           n  user with a name
///     a  assistant    e  an empty one   t  the result of the next call   o  a result without a call
///     c  a call       d  two calls      C  a call and text               l  a call with a long id
///     k  a call whose tool's name must show                              r  a call whose reasoning must
///     R  a call, text and reasoning
struct FixupRule {
  std::string_view probes;
  Fixups fixup;
};

/// Later probes rely on earlier fixups.
constexpr FixupRule kFixupRules[] = {
    {"u", {Fixup::EmptyToolList}},
    {"u", {Fixup::ContentParts}},
    {"uau", {Fixup::EmptyReasoning}},
    {"uu", {Fixup::MergeUsers}},
    {"uaau", {Fixup::MergeReplies}},
    {"su suau", {Fixup::SystemAsUser}},
    {"ssu", {Fixup::MergeSystems}},
    {"suasu uasu uaus usu", {Fixup::LateSystemAsUser}},
    {"au sau", {Fixup::UserFirst}},
    {"s sa", {Fixup::UserSomewhere}},
    {"ueu", {Fixup::DropEmptyReplies}},
    {"n", {Fixup::LabelSpeakers}},
    {"uct", {Fixup::ArgumentsAsString}},
    {"uct", {Fixup::NullContent}},
    {"uct", {Fixup::NullContent, Fixup::ArgumentsAsString}},
    {"uct uctau uctct", {Fixup::ResultsAsText}},
    {"uct uctau uctct", {Fixup::CallsAsText}},
    {"uct uctau uctct", {Fixup::CallsAsText, Fixup::ResultsAsText}},
    {"ult", {Fixup::NineCharacterIds}},
    {"ukt", {Fixup::NamedIds}},
    {"sua suct", {Fixup::SystemInLastUser}},
    {"udtt", {Fixup::OneCallPerMessage}},
    {"uctu ucu", {Fixup::ReplyBeforeUser}},
    {"ucu udt ucau uc", {Fixup::FillResults}},
    {"uo uao ucto ou", {Fixup::OrphansAsText}},
    {"uCt", {Fixup::TextBeforeCalls}},
    {"uCta uCtau", {Fixup::TextToAnswer}},
    {"urt", {Fixup::ReasoningAsThinking}},
    {"urt", {Fixup::ReasoningAsReasoning}},
    {"urt", {Fixup::ReasoningAsPart}},
    {"uRt", {Fixup::ReasoningIntoText}},
};

/// A probe's history. Each text is a unique word, so that it can be found in the prompt.
class ProbeHistory {
 public:
  explicit ProbeHistory(std::string_view letters) {
    for (const char letter : letters) history_.push_back(message_for(letter));
  }

  const History& history() const { return history_; }

  bool is_shown_in(std::string_view prompt) const {
    const auto has = [&](std::string_view text) { return prompt.find(text) != std::string_view::npos; };
    // A Python repr in the prompt means that the template expected a string there.
    const bool prints_python = has("{'argued'") || has("{'type': 'text'");
    return std::ranges::all_of(words_, has) && !prints_python && keeps_order(prompt);
  }

 private:
  /// A late system message must not move to the front, nor any text behind the last message.
  bool keeps_order(std::string_view prompt) const {
    if (!late_system_.empty() && prompt.find(late_system_) < prompt.find(first_user_)) return false;
    const std::string& last = history_.back().content;
    return last.empty() || std::ranges::all_of(history_, [&](const Message& message) {
             return message.role == Role::System || prompt.find(message.content) <= prompt.find(last);
           });
  }

  std::string word() { return words_.emplace_back(fmt::format("word{}probe", words_.size())); }

  Message message_for(char letter) {
    Message message{.role = letter == 's' ? Role::System : Role::Assistant};
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (is_one_of("sunatoCR")) message.content = word();
    if (is_one_of("un")) message.role = Role::User;
    if (is_one_of("un") && first_user_.empty()) first_user_ = message.content;
    if (letter == 's' && !first_user_.empty()) late_system_ = message.content;
    if (letter == 'n') message.name = word();
    if (is_one_of("rR")) message.reasoning = letter == 'r' ? word() : "Hm.";
    for (int count = letter == 'd' ? 2 : is_one_of("cClkrR") ? 1 : 0; count > 0; --count) {
      open_ids_.push_back(fmt::format("{}probe{:04}", letter == 'l' ? "call_" : "", words_.size()));
      message.calls.push_back(
          {open_ids_.back(), letter == 'k' ? word() : "look", R"({"argued": ")" + word() + "\"}"});
    }
    if (is_one_of("to")) message.role = Role::Tool;
    if (letter == 'o') message.call_id = "probelost";
    if (letter == 't') {
      message.call_id = open_ids_.front();
      open_ids_.pop_front();
    }
    return message;
  }

  History history_;
  std::vector<std::string> words_;
  std::deque<std::string> open_ids_;
  std::string first_user_;
  std::string late_system_;
};

class FixupLearner {
 public:
  FixupLearner(const Renderer& renderer, bool offers_tools) : renderer_(renderer) {
    if (offers_tools) tools_.push_back(probe_tool(R"({"type": "string", "description": "A word."})"));
  }

  Fixups learn(Fixups fixups) {
    for (const auto& [probes, fixup] : kFixupRules) {
      const int failures = count_failures(probes, fixups);
      if (failures > 0 && count_failures(probes, fixups | fixup) < failures) fixups = fixups | fixup;
    }
    if (writes_empty_turn_after_calls(fixups)) fixups = fixups | Fixups{Fixup::NullContent};
    const Fixups inlining = fixups | Fixups{Fixup::InlineReferences};
    return !tools_.empty() && !shows_references(fixups) && shows_references(inlining) ? inlining : fixups;
  }

 private:
  static constexpr std::string_view kToolWord = "toolprobe";

  static Tool probe_tool(std::string_view member, std::string_view more_keywords = "") {
    const Json schema = parse_json(fmt::format(
        R"({{"type": "object", "properties": {{"probed": {}}}, "required": []{}}})", member, more_keywords));
    return {.name = "look",
            .parameters = std::make_shared<const Json>(schema),
            .description = std::string(kToolWord)};
  }

  std::optional<std::string> try_render(const History& history, std::span<const Tool> tools,
                                        Fixups fixups) const {
    try {
      return renderer_.render(history, {.tools = tools}, fixups).bytes();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool passes(std::string_view letters, Fixups fixups) {
    const ProbeHistory probe(letters);
    const std::optional<std::string> prompt = try_render(probe.history(), tools_, fixups);
    if (!prompt || !probe.is_shown_in(*prompt)) return false;
    // Once a template has shown its tools, it must do so with every history.
    const bool shows_tools = prompt->find(kToolWord) != std::string::npos;
    if (has_shown_tools_ && !shows_tools) return false;
    has_shown_tools_ = shows_tools;
    if (letters != "au") return true;
    // Llama 3 takes the first message for the user's, whoever wrote it.
    History as_user = probe.history();
    as_user.front().role = Role::User;
    return try_render(as_user, tools_, fixups) != prompt;
  }

  int count_failures(std::string_view probes, Fixups fixups) {
    int failures = 0;
    std::istringstream words{std::string(probes)};
    for (std::string letters; words >> letters;) failures += passes(letters, fixups) ? 0 : 1;
    return failures;
  }

  bool writes_empty_turn_after_calls(Fixups fixups) const {
    const ProbeHistory probe("uct");
    const auto with_empty = try_render(probe.history(), tools_, fixups);
    const auto with_null = try_render(probe.history(), tools_, fixups | Fixups{Fixup::NullContent});
    return with_empty && with_null && probe.is_shown_in(*with_null) && with_null->size() < with_empty->size();
  }

  bool shows_references(Fixups fixups) const {
    const Tool tool = probe_tool(R"({"$ref": "#/$defs/Target"})", R"(, "$defs": {"Target": {"type": "object",
        "properties": {"referenced": {"type": "string", "description": "A word."}}}})");
    return try_render({{Role::User, "Hi"}}, {&tool, 1}, fixups).value_or("").find("referenced") !=
           std::string::npos;
  }

  const Renderer& renderer_;
  std::vector<Tool> tools_;
  bool has_shown_tools_ = false;
};

}  // namespace

Fixups learn_fixups(const Renderer& renderer, bool offers_tools, Fixups given) {
  // All the probes together may cost what one rendering may.
  const Budget budget("probing the chat template", jinja::kMaxWork);
  return FixupLearner(renderer, offers_tools).learn(given);
}

}  // namespace trivet
