#include "server/completion.h"

#include <utility>

namespace trivet {

Completion::Completion(const Tokenizer& tokenizer, const RequestSettings& settings,
                       std::unique_ptr<ReplyReader> reader, std::shared_ptr<CompletionWriter> writer,
                       std::shared_ptr<Exchange> exchange)
    : tokenizer_(tokenizer),
      settings_(settings),
      reader_(std::move(reader)),
      writer_(std::move(writer)),
      exchange_(std::move(exchange)),
      stop_strings_(settings.stop) {}

void Completion::take(const std::vector<ReplyEvent>& events) {
  Reply more;
  for (const ReplyEvent& event : events) more.add(event);
  if (stop_strings_.has_stopped()) return;
  Reply& reply = unwritten_.reply;
  reply.reasoning += more.reasoning;
  reply.answer += stop_strings_.push(more.answer);
  reply.calls.insert(reply.calls.end(), more.calls.begin(), more.calls.end());
}

bool Completion::on_token(const Choice& choice) {
  // Some models have more logits than tokens, to round up the size of the output matrix.
  const bool is_known = choice.token < tokenizer_.size();
  if (is_known && tokenizer_.ends_reply(choice.token) && !settings_.ignores_end) return false;
  std::vector<ReplyEvent> more;
  if (is_known) reader_->push(choice.token, more);
  take(more);
  if (settings_.top_logprobs) unwritten_.choices.push_back(choice);
  if (settings_.streams && !unwritten_.empty()) {
    exchange_->post([writer = writer_, output = std::exchange(unwritten_, {})](Responder& responder) {
      writer->write(responder, output);
    });
  }
  return !stop_strings_.has_stopped();
}

void Completion::on_end(const JobEnd& job_end) noexcept {
  JobEnd end = job_end;
  try {
    std::vector<ReplyEvent> rest;
    reader_->finish(end.stop == StopReason::EndOfReply ? ReplyEnd::Finished : ReplyEnd::CutShort, rest);
    take(rest);
  } catch (const std::exception& error) {
    end.error = error.what();
  }
  // A stop string may have lain in what the reader held back.
  if (stop_strings_.has_stopped()) end.stop = StopReason::EndOfReply;
  unwritten_.reply.answer += stop_strings_.flush();
  exchange_->post([writer = writer_, output = std::move(unwritten_), end](Responder& responder) {
    writer->finish(responder, output, end);
  });
}

}  // namespace trivet
