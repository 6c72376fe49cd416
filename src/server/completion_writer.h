#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "chat/reply.h"
#include "generation/job.h"
#include "server/http.h"
#include "server/request_settings.h"
#include "text/tokenizer.h"

namespace trivet {

/// A reply or some more of it, with the tokens that it came from if their log-probabilities are wanted.
struct Output {
  Reply reply;
  std::vector<Choice> choices;

  bool empty() const { return reply == Reply{} && choices.empty(); }
};

/// Puts one reply into OpenAI's objects or events. For the server's own thread.
class CompletionWriter {
 public:
  CompletionWriter(const Tokenizer& tokenizer, std::string model, RequestSettings settings,
                   int prompt_tokens);

  /// Only for a stream.
  void write(Responder& responder, const Output& output);
  /// `output` is all that has not been written.
  void finish(Responder& responder, const Output& output, const JobEnd& end);

 private:
  Json envelope(Json choices, Json used) const;
  Json choice(const Output& output, const Json& finish_reason);
  Json message(const Reply& reply);
  Json usage(const JobEnd& end) const;
  void send_event(Responder& responder, std::string_view data);

  const Tokenizer& tokenizer_;
  std::string model_;
  RequestSettings settings_;
  int prompt_tokens_;
  std::string id_;
  int64_t created_;
  bool has_opened_ = false;
  int calls_ = 0;
  size_t text_offset_ = 0;
};

}  // namespace trivet
