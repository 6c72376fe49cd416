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

/// A cure is adopted if the template passes more of the probes with it than without. A probe spells a history
/// with a letter for each message:
///
///     s  system       u  user           n  user with a name
///     a  assistant    e  an empty one   t  the result of the next call   o  a result without a call
///     c  a call       d  two calls      C  a call and text               l  a call with a long id
///     k  a call whose tool's name must show                              r  a call whose reasoning must
///     R  a call, text and reasoning
struct Remedy {
  std::string_view probes;
  Mends cure;
};

/// Later probes rely on earlier cures.
constexpr Remedy kRemedies[] = {
    {"u", {Mend::EmptyToolList}},
    {"u", {Mend::ContentParts}},
    {"uau", {Mend::EmptyReasoning}},
    {"uu", {Mend::MergeUsers}},
    {"uaau", {Mend::MergeReplies}},
    {"su suau", {Mend::SystemAsUser}},
    {"ssu", {Mend::MergeSystems}},
    {"suasu uasu uaus usu", {Mend::LateSystemAsUser}},
    {"au sau", {Mend::UserFirst}},
    {"s sa", {Mend::UserSomewhere}},
    {"ueu", {Mend::DropEmptyReplies}},
    {"n", {Mend::LabelSpeakers}},
    {"uct", {Mend::ArgumentsAsString}},
    {"uct", {Mend::NullContent}},
    {"uct", {Mend::NullContent, Mend::ArgumentsAsString}},
    {"uct uctau uctct", {Mend::ResultsAsText}},
    {"uct uctau uctct", {Mend::CallsAsText}},
    {"uct uctau uctct", {Mend::CallsAsText, Mend::ResultsAsText}},
    {"ult", {Mend::NineCharacterIds}},
    {"ukt", {Mend::NamedIds}},
    {"sua suct", {Mend::SystemInLastUser}},
    {"udtt", {Mend::OneCallPerMessage}},
    {"uctu ucu", {Mend::ReplyBeforeUser}},
    {"ucu udt ucau uc", {Mend::FillResults}},
    {"uo uao ucto ou", {Mend::OrphansAsText}},
    {"uCt", {Mend::TextBeforeCalls}},
    {"uCta uCtau", {Mend::TextToAnswer}},
    {"urt", {Mend::ReasoningAsThinking}},
    {"urt", {Mend::ReasoningAsReasoning}},
    {"urt", {Mend::ReasoningAsPart}},
    {"uRt", {Mend::ReasoningIntoText}},
};

/// A history, each of whose texts is a word of its own.
class ProbeHistory {
 public:
  explicit ProbeHistory(std::string_view letters) {
    for (const char letter : letters) history_.push_back(message_for(letter));
  }

  const History& history() const { return history_; }

  bool is_shown_in(std::string_view prompt) const {
    const auto has = [&](std::string_view text) { return prompt.find(text) != std::string_view::npos; };
    // So a template prints arguments or parts where it expects a string.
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

class MendLearner {
 public:
  MendLearner(const Renderer& renderer, bool offers_tools) : renderer_(renderer) {
    if (offers_tools) tools_.push_back(probe_tool(R"({"type": "string", "description": "A word."})"));
  }

  Mends learn(Mends mends) {
    for (const auto& [probes, cure] : kRemedies) {
      const int failures = count_failures(probes, mends);
      if (failures > 0 && count_failures(probes, mends | cure) < failures) mends = mends | cure;
    }
    if (writes_empty_turn_after_calls(mends)) mends = mends | Mends{Mend::NullContent};
    const Mends inlining = mends | Mends{Mend::InlineReferences};
    return !tools_.empty() && !shows_references(mends) && shows_references(inlining) ? inlining : mends;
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
                                        Mends mends) const {
    try {
      return renderer_.render(history, {.tools = tools}, mends).bytes();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool passes(std::string_view letters, Mends mends) {
    const ProbeHistory probe(letters);
    const std::optional<std::string> prompt = try_render(probe.history(), tools_, mends);
    if (!prompt || !probe.is_shown_in(*prompt)) return false;
    // Once a template has shown its tools, it must do so with every history.
    const bool shows_tools = prompt->find(kToolWord) != std::string::npos;
    if (has_shown_tools_ && !shows_tools) return false;
    has_shown_tools_ = shows_tools;
    if (letters != "au") return true;
    // Llama 3 takes the first message for the user's, whoever wrote it.
    History as_user = probe.history();
    as_user.front().role = Role::User;
    return try_render(as_user, tools_, mends) != prompt;
  }

  int count_failures(std::string_view probes, Mends mends) {
    int failures = 0;
    std::istringstream words{std::string(probes)};
    for (std::string letters; words >> letters;) failures += passes(letters, mends) ? 0 : 1;
    return failures;
  }

  bool writes_empty_turn_after_calls(Mends mends) const {
    const ProbeHistory probe("uct");
    const auto with_empty = try_render(probe.history(), tools_, mends);
    const auto with_null = try_render(probe.history(), tools_, mends | Mends{Mend::NullContent});
    return with_empty && with_null && probe.is_shown_in(*with_null) && with_null->size() < with_empty->size();
  }

  bool shows_references(Mends mends) const {
    const Tool tool = probe_tool(R"({"$ref": "#/$defs/Target"})", R"(, "$defs": {"Target": {"type": "object",
        "properties": {"referenced": {"type": "string", "description": "A word."}}}})");
    return try_render({{Role::User, "Hi"}}, {&tool, 1}, mends).value_or("").find("referenced") !=
           std::string::npos;
  }

  const Renderer& renderer_;
  std::vector<Tool> tools_;
  bool has_shown_tools_ = false;
};

}  // namespace

Mends learn_mends(const Renderer& renderer, bool offers_tools, Mends given) {
  // All the probes together may cost what one rendering may.
  const Budget budget("probing the chat template", jinja::kMaxWork);
  return MendLearner(renderer, offers_tools).learn(given);
}

}  // namespace trivet
