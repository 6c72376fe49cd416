#include "cli/chat/reply_printer.h"

#include <fmt/format.h>

#include <cstdio>
#include <optional>

#include "base/fail.h"
#include "base/log.h"
#include "base/os/environment.h"
#include "base/os/terminal.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/sampling_flags.h"
#include "cli/terminal/progress_bar.h"
#include "cli/terminal/safe_text.h"
#include "generation/generate.h"

namespace trivet {
namespace {

void write_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0) fail("could not write to standard output");
}

/// Shows the answer on standard output, and reasoning and tool calls on standard error.
class ReplyView {
 public:
  void show(const ReplyEvent& event) {
    using Kind = ReplyEvent::Kind;
    const bool is_new = std::exchange(last_kind_, event.kind) != event.kind;
    if (is_new && event.kind != Kind::CallArguments) end_aside();
    if (event.kind == Kind::Answer || event.kind == Kind::CallAbandoned) {
      write_now(answers_on_terminal_ ? safe_for_terminal(event.text) : event.text);
    } else if (event.kind == Kind::CallStart) {
      write_aside("[calls " + event.text + ", which trivet run does not offer] ");
    } else if (event.kind != Kind::CallEnd) {
      write_aside((is_new && event.kind == Kind::Reasoning ? "[thinking] " : "") + event.text);
    }
  }

  void end_lines() {
    end_aside();
    write_now("\n");
  }

 private:
  void write_aside(const std::string& text) {
    const std::string shown =
        dims_ ? "\x1b[2m" + safe_for_terminal(text) + "\x1b[0m" : safe_for_terminal(text);
    std::fwrite(shown.data(), 1, shown.size(), stderr);
    is_aside_ = true;
  }

  void end_aside() {
    if (std::exchange(is_aside_, false)) std::fputs("\n\n", stderr);
  }

  bool answers_on_terminal_ = is_terminal(stdout);
  bool dims_ =
      is_terminal(stderr) && environment_variable("TERM") != "dumb" && !environment_variable("NO_COLOR");
  bool is_aside_ = false;
  ReplyEvent::Kind last_kind_ = ReplyEvent::Kind::Answer;
};

std::string describe_experts(const ExpertCounts& counts) {
  if (counts.total() == 0) return "";
  const auto percent = [&](uint64_t count) {
    return 100 * static_cast<double>(count) / static_cast<double>(counts.total());
  };
  return fmt::format("; experts: {:.0f}% cached, {:.0f}% copied, {:.0f}% on the CPU", percent(counts.hits),
                     percent(counts.copied), percent(counts.on_cpu));
}

void log_job_end(const JobEnd& end, const ExpertCounts& experts, int context) {
  if (end.stop == StopReason::ContextFull) {
    log_warning(
        fmt::format("the reply was cut off because the context of {} tokens is full; raise -c", context));
  }
  const auto rate = [](int count, double seconds) {
    return count > 0 && seconds > 0 ? fmt::format(" at {:.1f} t/s", count / seconds) : "";
  };
  const auto [drafted, accepted] = end.drafts;
  // The first token of a reply comes with the prompt's last step.
  log_info(fmt::format("[prompt: {} tokens{}{}; reply: {} tokens{}{}{}{}]", end.prompt_tokens,
                       rate(end.prompt_tokens, end.prompt_seconds),
                       end.cached_tokens > 0 ? fmt::format(", {} reused", end.cached_tokens) : "",
                       end.generated_tokens, rate(end.generated_tokens - 1, end.decode_seconds),
                       drafted > 0 ? fmt::format(", {} of {} draft tokens accepted", accepted, drafted) : "",
                       end.stop == StopReason::Cancelled ? ", stopped" : "", describe_experts(experts)));
}

}  // namespace

Reply ReplyPrinter::print_reply(PreparedChat prepared, const std::function<bool()>& is_cancelled) {
  const bool has_schema = prepared.filter != nullptr;
  Job job{.prompt = std::move(prepared.prompt),
          .tiles = std::move(prepared.tiles),
          .max_tokens = settings_.max_tokens,
          .sampling = settings_.sampling,
          .tokenizer = &tokenizer_,
          .reader = std::move(prepared.reader),
          .filter = std::move(prepared.filter),
          .stop_strings = settings_.stop_strings,
          .reasoning_budget = settings_.allows_reasoning ? settings_.reasoning_budget : 0};
  if (is_verbose()) {
    log_info(fmt::format("[the prompt]\n{}\n[sampling: {}]",
                         tokenizer_.decode(job.prompt, {.spell_special = true}),
                         describe_sampling(job.sampling)));
  }
  if (!settings_.is_chat) job.cache_scope = std::nullopt;
  ++settings_.sampling.seed;  // A question that is asked again gets another reply.

  Reply reply;
  ReplyView view;
  const auto on_output = [&](const JobOutput& output) {
    for (const ReplyEvent& event : output.events) {
      view.show(event);
      reply.add(event);
    }
  };
  const ExpertCounts earlier = batcher_.engine().expert_counts();
  Progress bar = token_progress_bar();
  const auto on_progress = [&](const PromptProgress& prompt) {
    bar("reading the prompt", prompt.evaluated, prompt.total - prompt.cached);
  };
  const JobEnd end = generate(batcher_, std::move(job), on_output, is_cancelled, on_progress);
  bar = nullptr;  // This wipes it, if the prompt was not read to its end.
  view.end_lines();
  if (has_schema && end.stop == StopReason::TokenLimit)
    log_warning("the reply was cut off by -n, so its JSON is incomplete");
  log_job_end(end, batcher_.engine().expert_counts().since(earlier), context());
  return reply;
}

}  // namespace trivet
