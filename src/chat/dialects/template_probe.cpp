#include "chat/dialects/template_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "chat/dialects/registry.h"
#include "chat/reply.h"
#include "text/strings/utf8_stream.h"

namespace trivet {
namespace {

// Sentinel words that no template contains.
constexpr std::string_view kProbeQuestion = "QuestionOfTheProbe";
constexpr std::string_view kProbeAnswer = "AnswerOfTheProbe";
constexpr std::string_view kProbeThought = "ThoughtOfTheProbe";
constexpr std::string_view kProbeValue = "ValueOfTheProbe";
constexpr std::string_view kProbeParameters = R"({"type": "object", "required": ["a_text"], "properties": {
    "a_text": {"type": "string", "description": "A text."},
    "b_count": {"type": "integer", "description": "A count."}}})";

/// Limits on how much of an untrusted template's output is examined.
constexpr size_t kLongestTurn = 4096;
constexpr size_t kLongestInstructions = 65536;

/// The keys are in the order of the alphabet, as some templates sort them. The text shows any escaping.
std::vector<ToolCall> probe_calls() {
  return {{"probe_first", fmt::format(R"({{"a_text":"{} <&>\nend","b_count":42}})", kProbeValue)},
          {"probe_second", R"({"a_text":"7"})"}};
}

/// The forms in which calls can be passed to a template. Some templates accept only one.
struct CallShape {
  bool has_null_content = false;
  bool has_text_arguments = false;
  bool has_reasoning = false;
  bool has_results = false;
};
constexpr std::array<CallShape, 4> kCallShapes{{{},
                                                {.has_null_content = true},
                                                {.has_null_content = true, .has_text_arguments = true},
                                                {.has_reasoning = true, .has_results = true}}};

Json assistant_message(std::string_view content, bool has_reasoning) {
  Json message{{"role", "assistant"}, {"content", content}};
  for (const char* key : {"reasoning_content", "reasoning", "thinking"}) {
    if (has_reasoning) message[key] = kProbeThought;
  }
  return message;
}

Json messages_with(std::span<const ToolCall> calls, CallShape shape) {
  Json messages = Json::array({assistant_message("", shape.has_reasoning)});
  if (shape.has_null_content) messages[0]["content"] = nullptr;
  for (int number = 0; const ToolCall& call : calls) {
    const std::string id = fmt::format("call{:05}", number++);  // Mistral's have nine letters and digits.
    const Json arguments = shape.has_text_arguments ? Json(call.arguments) : parse_json(call.arguments);
    messages[0]["tool_calls"].push_back(
        {{"id", id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", arguments}}}});
    if (shape.has_results)
      messages.push_back({{"role", "tool"}, {"tool_call_id", id}, {"name", call.name}, {"content", "Done."}});
  }
  return messages;
}

std::string_view after_question(std::string_view text) {
  const size_t found = text.rfind(kProbeQuestion);
  return found == std::string_view::npos ? text : text.substr(found + kProbeQuestion.size());
}

/// The tag with which a text starts, or nothing.
std::string_view leading_tag(std::string_view text) {
  text = without_space(text);
  const size_t end = text.find(text.starts_with('<') ? '>' : ']');
  return text.find_first_of("<[") == 0 && end != std::string_view::npos ? text.substr(0, end + 1) : "";
}

/// The text around the reasoning in a rendered turn, if it looks like a pair of tags.
ThinkTags tags_around_reasoning(std::string_view turn) {
  const size_t reasoning = turn.find(kProbeThought);
  if (reasoning == std::string_view::npos) return {};
  const std::string_view before = without_space(turn.substr(0, reasoning));
  const std::string_view open = before.substr(std::min(before.find_last_of("<["), before.size()));
  const std::string_view after = without_space(turn.substr(reasoning + kProbeThought.size()));
  const std::string_view close = leading_tag(after);
  const std::string_view rest = without_space(after.substr(close.size()));
  const bool is_whole = rest.starts_with(kProbeAnswer) || !leading_tag(rest).empty();
  if (open.empty() || close.empty() || open == close || !is_whole) return {};
  return {std::string(open), std::string(close)};
}

class TemplateProbe {
 public:
  TemplateProbe(const ChatTemplate& chat_template, const Tokenizer& tokenizer)
      : template_(chat_template), tokenizer_(tokenizer) {
    ToolOffer offer;
    const auto parameters = std::make_shared<const Json>(parse_json(kProbeParameters));
    for (const ToolCall& call : calls_) {
      offer.tools.push_back({call.name, parameters});
      variables_["tools"].push_back(
          {{"type", "function"},
           {"function", {{"name", call.name}, {"description", "A probe."}, {"parameters", *parameters}}}});
    }
    tools_ = std::make_shared<const OfferedTools>(std::move(offer));
    prompt_ = render(Json::array());
    const std::string turn(after_question(render(Json::array({assistant_message(kProbeAnswer, false)}))));
    before_answer_ = turn.substr(0, turn.find(kProbeAnswer));
  }

  TemplateFindings findings() {
    found_.lists_tools = prompt_.find(calls_[0].name) != std::string::npos;
    const std::string_view opening = after_question(prompt_);
    found_.pads_answer = before_answer_ != opening && before_answer_.starts_with(opening) &&
                         without_space(before_answer_.substr(opening.size())).empty();
    found_.think = think_tags();
    found_.syntax = written_syntax();
    if (!found_.writes_calls && found_.lists_tools) found_.syntax = taught_syntax();
    return found_;
  }

 private:
  /// Renders the question followed by the messages in `later`, or by the generation prompt if there are none.
  /// Empty if the template refuses.
  std::string render(Json later) const {
    const bool is_prompt = later.empty();
    later.insert(later.begin(), Json{{"role", "user"}, {"content", kProbeQuestion}});
    try {
      const ChatOptions options{.add_generation_prompt = is_prompt, .variables = json_text(variables_)};
      return template_.render_json(json_text(later), options).bytes();
    } catch (const Error&) {
      return "";
    }
  }

  bool is_shown(std::string_view tag) const {
    return prompt_.find(tag) != std::string::npos || has_control_token(tokenizer_, tag);
  }

  bool drops_reasoning_between(const ThinkTags& tags) const {
    const std::string content = fmt::format("{}{}{}{}", tags.open, kProbeThought, tags.close, kProbeAnswer);
    const std::string text = render(Json::array({assistant_message(content, false)}));
    return text.find(kProbeAnswer) != std::string::npos && text.find(kProbeThought) == std::string::npos;
  }

  ThinkTags think_tags() const {
    // Some templates keep reasoning only where it leads to a call.
    for (const Json& messages : {Json::array({assistant_message(kProbeAnswer, true)}),
                                 messages_with(std::span(calls_).first(1), {.has_reasoning = true})}) {
      ThinkTags tags = tags_around_reasoning(after_question(render(messages)));
      const bool opens_every_turn = before_answer_.find(tags.open) != std::string::npos &&
                                    before_answer_.find(tags.close) == std::string::npos;
      if (!tags.open.empty() && !opens_every_turn) return tags;
    }
    for (const ThinkTags& tags : {ThinkTags{"[THINK]", "[/THINK]"}, usual_think_tags()}) {
      if (is_shown(tags.open) || is_shown(tags.close) || drops_reasoning_between(tags)) return tags;
    }
    return {};
  }

  const CallSyntax* written_syntax() {
    for (const CallShape shape : kCallShapes) {
      for (const size_t count : {2, 1}) {
        const std::span<const ToolCall> calls = std::span(calls_).first(count);
        const std::string text = render(messages_with(calls, shape));
        if (text.find(kProbeValue) == std::string::npos) continue;
        found_.writes_calls = true;
        for (const auto& syntax : call_syntaxes()) {
          if (reads_back(*syntax, after_question(text), calls)) return syntax.get();
        }
      }
    }
    return nullptr;
  }

  /// Whether `syntax` parses `calls` back out of the rendered turn. The reply starts where the turn diverges
  /// from the generation prompt or from a plain answer, or at the start of the tag in which it does.
  bool reads_back(const CallSyntax& syntax, std::string_view turn, std::span<const ToolCall> calls) const {
    const auto common = [&](std::string_view other) {
      return static_cast<size_t>(std::ranges::mismatch(turn, other).in1 - turn.begin());
    };
    const std::array ends{common(after_question(prompt_)), common(before_answer_)};
    if (turn.find(without_space(syntax.frame().block_open)) == std::string_view::npos) return false;
    return std::ranges::any_of(ends, [&](size_t end) {
      const size_t tag = turn.substr(0, end).find_last_of("<[");
      return starts_with_calls(syntax, turn.substr(end), calls) ||
             (tag != std::string_view::npos && starts_with_calls(syntax, turn.substr(tag), calls));
    });
  }

  /// Whether `text` starts with exactly `calls`. Anything after them is the end of the turn, and is ignored.
  bool starts_with_calls(const CallSyntax& syntax, std::string_view text,
                         std::span<const ToolCall> calls) const {
    const CallReading reading{&syntax, tools_, /*is_exact=*/true};
    const bool starts_in_reasoning = without_space(text).starts_with(kProbeThought);
    const std::unique_ptr<TextReader> reader =
        syntax.frame().messages != nullptr
            ? message_reader(reading, [](std::string_view) { return false; })
            : think_reader(reading, found_.think.open.empty() ? usual_think_tags() : found_.think,
                           starts_in_reasoning ? Thinking::Started : Thinking::MayStart, true);
    std::vector<ReplyEvent> events;
    reader->read(Utf8Stream().push(text.substr(0, kLongestTurn)), events);
    reader->finish(ReplyEnd::Finished, events);
    Reply reply;
    for (const ReplyEvent& event : events) {
      reply.add(event);
      if (!reply.answer.empty()) break;
    }
    return std::ranges::equal(reply.calls, calls);
  }

  const CallSyntax* taught_syntax() const {
    for (const auto& syntax : call_syntaxes()) {
      const std::string_view open = without_space(syntax->frame().block_open);
      if (open.empty()) continue;
      if (syntax->frame().is_known_by_tag && is_shown(open)) return syntax.get();
      for (size_t place = 0; (place = prompt_.find(open, place)) < kLongestInstructions;) {
        Cursor in(prompt_, place += open.size(), Cursor::Source::Finished);
        if (syntax->is_at_example(in)) return syntax.get();
      }
    }
    return nullptr;
  }

  const ChatTemplate& template_;
  const Tokenizer& tokenizer_;
  std::vector<ToolCall> calls_ = probe_calls();
  /// Firefunction's template renders nothing without the last two.
  Json variables_{{"enable_thinking", true}, {"functions", "[]"}, {"datetime", ""}};
  std::shared_ptr<const OfferedTools> tools_;
  std::string prompt_;
  /// The text that the template puts between the question and an answer.
  std::string before_answer_;
  TemplateFindings found_;
};

}  // namespace

TemplateFindings probe_template(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  return TemplateProbe(chat_template, tokenizer).findings();
}

bool has_control_token(const Tokenizer& tokenizer, std::string_view spelling) {
  return std::ranges::any_of(tokenizer.encode(spelling, {.add_bos = false}),
                             [&](Token token) { return tokenizer.control_spelling(token) == spelling; });
}

}  // namespace trivet
