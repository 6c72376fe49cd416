#include <climits>

#include "api/arguments.h"
#include "api/model.h"
#include "api/sampling.h"
#include "chat/reply_parser.h"

namespace trivet::api {
namespace {

/// Holds a model for one reply. A second is refused and does not wait, since it may come from the callback.
class Turn {
 public:
  explicit Turn(trivet_model& model) : model_(model) {
    if (model.is_generating.exchange(true))
      refuse(TRIVET_BAD_VALUE, "the model is generating another reply; wait for it, or cancel it");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { model_.is_generating = false; }

 private:
  trivet_model& model_;
};

int32_t piece_kind(ReplyPart::Kind kind) {
  if (kind == ReplyPart::Kind::Reasoning) return TRIVET_REASONING;
  return kind == ReplyPart::Kind::ToolCall ? TRIVET_TOOL_CALL : TRIVET_ANSWER;
}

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

/// Turns tokens into pieces for the callback, until the caller cancels.
class Reply {
 public:
  Reply(const Tokenizer& tokenizer, std::span<const Token> prompt, const trivet_generate_args& args)
      : tokenizer_(tokenizer),
        args_(args),
        parser_(args.chat != 0 ? ReplyParser(tokenizer, prompt) : ReplyParser(tokenizer)) {}

  /// Returns false if the reply ends here.
  bool push(Token token) {
    if (is_cancelled()) return false;
    ++tokens_;
    // Some models have more logits than tokens.
    if (token >= tokenizer_.size()) return true;
    if (tokenizer_.ends_reply(token)) return false;
    deliver(parser_.push(token));
    return true;
  }

  void finish() {
    if (!was_cancelled_) deliver(parser_.finish());
  }

  bool is_cancelled() { return was_cancelled_ = was_cancelled_ || is_requested(args_.cancellation); }
  bool was_cancelled() const { return was_cancelled_; }
  int tokens() const { return tokens_; }

 private:
  void deliver(const ReplyPart& part) {
    if (part.text.empty()) return;
    const trivet_piece piece{.text = {part.text.c_str(), part.text.size()},
                             .recipient = part.recipient.c_str(),
                             .kind = piece_kind(part.kind)};
    was_cancelled_ = args_.on_piece(args_.user, &piece) != 0;
  }

  const Tokenizer& tokenizer_;
  const trivet_generate_args& args_;
  ReplyParser parser_;
  int tokens_ = 0;
  bool was_cancelled_ = false;
};

trivet_report generate(trivet_model& model, const trivet_generate_args& args) {
  const std::span<const Token> prompt = array(args.prompt.data, args.prompt.count, "prompt");
  if (prompt.empty()) refuse(TRIVET_BAD_VALUE, "the prompt has no tokens");
  failing_as(TRIVET_BAD_VALUE, [&] { model.engine.check_tokens(prompt); });
  required(args.on_piece, "on_piece");
  const int max_tokens = in_range(args.max_tokens, 0, INT_MAX, "max_tokens");
  const SamplerSettings sampling = read_sampling(args.sampling, model.metadata());

  const Turn turn(model);
  model.generator.set_sampling(sampling);
  Reply reply(model.tokenizer, prompt, args);
  const GenerationReport report =
      model.generator.generate({.prompt = prompt,
                                .max_tokens = max_tokens > 0 ? max_tokens : -1,
                                .on_token = [&](Token token) { return reply.push(token); },
                                .is_cancelled = [&] { return reply.is_cancelled(); }});
  reply.finish();
  return {.stop = stop_code(reply.was_cancelled() ? StopReason::Cancelled : report.stop),
          .reused_tokens = report.reused_tokens,
          .prompt_tokens = report.prompt_tokens,
          .reply_tokens = reply.tokens()};
}

}  // namespace
}  // namespace trivet::api

trivet_status trivet_generate(trivet_model* model, const trivet_generate_args* args, trivet_report* report) {
  using namespace trivet::api;
  return call("generate", [&] {
    if (report != nullptr) write_struct({}, report, "report");
    const trivet_report outcome = generate(required(model, "model"), read_struct(args, "args"));
    if (report != nullptr) write_struct(outcome, report, "report");
  });
}
