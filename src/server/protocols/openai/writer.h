#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/route.h"
#include "text/json/fields.h"

namespace trivet {

/// What the replies to chat and text completions have in common: one object, or a stream of such objects,
/// with one choice. A subclass supplies what is in the choice.
class OpenAiWriter : public ReplyWriter {
 public:
  void start(Responder& responder) final;
  void write(Responder& responder, const JobOutput& output) final;
  void finish(Responder& responder, const JobEnd& end) final;

 protected:
  struct Names {
    std::string_view id_prefix;
    /// The values of "object".
    std::string_view whole;
    std::string_view chunk;
  };

  /// Reads `stream` and `stream_options` from the body.
  OpenAiWriter(Names names, const Fields& body, const ServedModel& model, const Job& job);

  bool streams() const { return streams_; }
  /// Random, and the same for the whole reply.
  const std::string& id() const { return id_; }

 private:
  /// Buffers an event until the next `take_text`. Returns whether there is now something to send.
  virtual bool add(const ReplyEvent& event) = 0;
  /// Moves what has been added into a choice.
  virtual void take_text(Json& choice) = 0;
  virtual Json logprobs(std::span<const Choice> tokens) = 0;
  /// The `finish_reason` of a reply that the model or a stop string ended.
  virtual const char* end_reason() const { return "stop"; }

  Json take_choices(const Json& finish_reason);
  Json envelope(Json choices, Json usage) const;
  Json usage(const JobEnd& end) const;

  Names names_;
  std::string model_;
  std::string id_;
  int64_t created_;
  size_t prompt_tokens_;
  bool streams_;
  bool streams_usage_;
  bool has_logprobs_;
  std::vector<Choice> unwritten_tokens_;
};

}  // namespace trivet
