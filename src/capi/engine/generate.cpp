#include <climits>
#include <string>
#include <utility>

#include "capi/engine/arguments.h"
#include "capi/engine/model.h"
#include "capi/engine/sampling.h"
#include "generation/generate.h"

namespace trivet::api {
namespace {

/// Reserves a model for one reply. A second call fails rather than waits, since it may come from the first
/// one's callback.
class GenerationLock {
 public:
  explicit GenerationLock(trivet_model& model) : model_(model) {
    if (model.is_generating.exchange(true))
      refuse(TRIVET_BAD_VALUE, "the model is generating another reply; wait for it, or cancel it");
  }
  GenerationLock(const GenerationLock&) = delete;
  GenerationLock& operator=(const GenerationLock&) = delete;
  ~GenerationLock() { model_.is_generating = false; }

 private:
  trivet_model& model_;
};

int32_t stop_code(StopReason reason) {
  switch (reason) {
    case StopReason::EndOfReply:
      return TRIVET_STOP_END;
    case StopReason::TokenLimit:
      return TRIVET_STOP_MAX_TOKENS;
    case StopReason::ContextFull:
      return TRIVET_STOP_CONTEXT_FULL;
    case StopReason::Cancelled:
      break;
  }
  return TRIVET_STOP_CANCELLED;
}

/// Gives a reply's events to the callback as pieces, until the caller cancels.
class PieceSender {
 public:
  explicit PieceSender(const trivet_generate_args& args) : args_(args) {}

  void send(const ReplyEvent& event) {
    using Kind = ReplyEvent::Kind;
    if (event.kind == Kind::CallStart) recipient_ = event.text;
    if (event.kind == Kind::CallStart || event.text.empty() || is_cancelled()) return;
    trivet_piece piece{
        .text = {event.text.c_str(), event.text.size()}, .recipient = "", .kind = TRIVET_ANSWER};
    if (event.kind == Kind::Reasoning) piece.kind = TRIVET_REASONING;
    if (event.kind == Kind::CallArguments) {
      piece.kind = TRIVET_TOOL_CALL;
      piece.recipient = recipient_.c_str();
    }
    was_cancelled_ = args_.on_piece(args_.user, &piece) != 0;
  }

  bool is_cancelled() { return was_cancelled_ = was_cancelled_ || is_requested(args_.cancellation); }
  bool was_cancelled() const { return was_cancelled_; }

 private:
  const trivet_generate_args& args_;
  std::string recipient_;
  bool was_cancelled_ = false;
};

trivet_report generate_reply(trivet_model& model, const trivet_generate_args& args) {
  const std::span<const Token> prompt = array(args.prompt.data, args.prompt.count, "prompt");
  if (prompt.empty()) refuse(TRIVET_BAD_VALUE, "the prompt has no tokens");
  failing_as(TRIVET_BAD_VALUE, [&] { model.engine.check_tokens(prompt); });
  required(args.on_piece, "on_piece");
  const int max_tokens = in_range(args.max_tokens, 0, INT_MAX, "max_tokens");
  Job job{.prompt = {prompt.begin(), prompt.end()},
          .max_tokens = max_tokens > 0 ? max_tokens : -1,
          .sampling = read_sampling(args.sampling, model.metadata()),
          .tokenizer = &model.tokenizer,
          .reader =
              args.chat != 0 ? model.chat_format().dialect().reader(prompt) : plain_reader(model.tokenizer)};

  const GenerationLock lock(model);
  PieceSender sender(args);
  const auto on_output = [&](const JobOutput& output) {
    for (const ReplyEvent& event : output.events) sender.send(event);
  };
  const JobEnd end =
      generate(model.batcher, std::move(job), on_output, [&] { return sender.is_cancelled(); });
  return {.stop = stop_code(sender.was_cancelled() ? StopReason::Cancelled : end.stop),
          .reused_tokens = end.cached_tokens,
          .prompt_tokens = end.prompt_tokens,
          .reply_tokens = end.generated_tokens};
}

}  // namespace
}  // namespace trivet::api

trivet_status trivet_generate(trivet_model* model, const trivet_generate_args* args, trivet_report* report) {
  using namespace trivet::api;
  return call("generate", [&] {
    if (report != nullptr) write_struct({}, report, "report");
    const trivet_report outcome = generate_reply(required(model, "model"), read_struct(args, "args"));
    if (report != nullptr) write_struct(outcome, report, "report");
  });
}
