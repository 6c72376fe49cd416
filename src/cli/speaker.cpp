#include "cli/speaker.h"

#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "text/utf8_stream.h"

namespace trivet {
namespace {

void write_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0) fail("could not write to standard output");
}

void log_report(const GenerationReport& report, int tokens, int context) {
  if (report.stop == StopReason::ContextFull) {
    log_warning(
        fmt::format("the reply was cut off because the context of {} tokens is full; raise -c", context));
  }
  const auto rate = [](int count, double seconds) {
    return count > 0 ? fmt::format(" at {:.1f} t/s", count / seconds) : "";
  };
  log_info(fmt::format("[prompt: {} tokens{}{}; reply: {} tokens{}{}]", report.prompt_tokens,
                       rate(report.prompt_tokens, report.prompt_seconds),
                       report.reused_tokens > 0 ? fmt::format(", {} reused", report.reused_tokens) : "",
                       tokens, rate(report.steps, report.step_seconds),
                       report.stop == StopReason::Cancelled ? ", stopped" : ""));
}

}  // namespace

Speaker::Speaker(Engine& engine, const Tokenizer& tokenizer, const SamplerSettings& settings, int max_tokens,
                 Mode mode)
    : generator_(engine, settings),
      tokenizer_(tokenizer),
      context_(engine.context()),
      max_tokens_(max_tokens),
      mode_(mode) {}

std::string Speaker::speak(std::span<const Token> prompt, std::function<bool()> is_cancelled) {
  std::string text;
  const auto say = [&](const std::string& characters) {
    write_now(characters);
    text += characters;
  };
  Utf8Stream stream;
  int tokens = 0;
  bool is_first = mode_ == Mode::Reply;
  const auto on_token = [&](Token token) {
    ++tokens;
    // Some models have more logits than tokens, to round up the size of the output matrix.
    if (token >= tokenizer_.size()) return true;
    if (tokenizer_.ends_reply(token)) return false;
    say(stream.push(is_first ? tokenizer_.first_piece(token) : tokenizer_.piece(token)));
    is_first = is_first && tokenizer_.piece(token).empty();
    return true;
  };
  const GenerationReport report =
      generator_.generate({prompt, max_tokens_, on_token, std::move(is_cancelled)});
  say(stream.flush());
  write_now("\n");
  log_report(report, tokens, context_);
  return text;
}

}  // namespace trivet
