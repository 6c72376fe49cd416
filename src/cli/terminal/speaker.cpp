#include "cli/terminal/speaker.h"

#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/terminal.h"
#include "chat/reply_parser.h"

namespace trivet {
namespace {

void write_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0) fail("could not write to standard output");
}

/// Shows the answer on standard output, and reasoning and tool calls on standard error.
class ReplyView {
 public:
  void show(const ReplyPart& part) {
    if (part.text.empty()) return;
    const bool is_new = std::exchange(message_, part.message) != part.message;
    if (is_new) end_aside();
    if (part.kind == ReplyPart::Kind::Answer) {
      const std::string text = (is_new && !answer_.empty() ? "\n\n" : "") + part.text;
      write_now(text);
      answer_ += text;
      return;
    }
    if (is_new && part.kind == ReplyPart::Kind::Reasoning) write_aside("[thinking] ");
    if (is_new && part.kind == ReplyPart::Kind::ToolCall)
      write_aside("[calls " + part.recipient + ", which trivet run does not offer] ");
    write_aside(part.text);
  }

  /// Ends the lines, and gives the answer.
  std::string close() {
    end_aside();
    write_now("\n");
    return std::move(answer_);
  }

 private:
  void write_aside(const std::string& text) {
    const std::string shown = dims_ ? "\x1b[2m" + text + "\x1b[0m" : text;
    std::fwrite(shown.data(), 1, shown.size(), stderr);
    is_aside_ = true;
  }

  void end_aside() {
    if (std::exchange(is_aside_, false)) std::fputs("\n\n", stderr);
  }

  bool dims_ = is_terminal(stderr);
  bool is_aside_ = false;
  int message_ = -1;
  std::string answer_;
};

void log_report(const GenerationReport& report, int tokens, int context) {
  if (report.stop == StopReason::ContextFull) {
    log_warning(
        fmt::format("the reply was cut off because the context of {} tokens is full; raise -c", context));
  }
  const auto rate = [](int count, double seconds) {
    return count > 0 ? fmt::format(" at {:.1f} t/s", count / seconds) : "";
  };
  const auto [guesses, right] = report.guesses;
  log_info(fmt::format("[prompt: {} tokens{}{}; reply: {} tokens{}{}{}]", report.prompt_tokens,
                       rate(report.prompt_tokens, report.prompt_seconds),
                       report.reused_tokens > 0 ? fmt::format(", {} reused", report.reused_tokens) : "",
                       tokens, rate(report.later_tokens, report.later_seconds),
                       guesses > 0 ? fmt::format(", {} of {} guesses right", right, guesses) : "",
                       report.stop == StopReason::Cancelled ? ", stopped" : ""));
}

}  // namespace

std::string Speaker::speak(std::span<const Token> prompt, std::function<bool()> is_cancelled) {
  ReplyParser parser = mode_ == Mode::Reply ? ReplyParser(tokenizer_, prompt) : ReplyParser(tokenizer_);
  ReplyView view;
  int tokens = 0;
  const auto on_token = [&](Token token) {
    ++tokens;
    // Some models have more logits than tokens, to round up the size of the output matrix.
    if (token >= tokenizer_.size()) return true;
    if (tokenizer_.ends_reply(token)) return false;
    view.show(parser.push(token));
    return true;
  };
  const GenerationReport report =
      generator_.generate({prompt, max_tokens_, on_token, std::move(is_cancelled)});
  view.show(parser.finish());
  std::string answer = view.close();
  log_report(report, tokens, context());
  return answer;
}

}  // namespace trivet
